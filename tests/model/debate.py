"""A small game that uses a language model: each turn, every seat backs one of three motions and says why.

Run with `play` for its player. SPECIMEN says who asks the model, and chooses habits and faults:
`players-ask`, `game-asks` (for each seat), or `narrator` (for nobody).
"""

import asyncio
import contextlib
import http.client
import json
import os
import random
import re
import select
import signal
import sys
import traceback
import urllib.request
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import ConnectionClosed

on = set(os.environ.get("SPECIMEN", "").split()).__contains__
MOTIONS = 3
MOVE = {
    "type": "object",
    "required": ["motion", "say"],
    "properties": {"motion": {"enum": list(range(MOTIONS))}, "say": {"type": "string"}},
}
RULES = 'Back a motion. Reply with JSON such as {"motion": 0, "say": "why"}.'


class Connection(http.client.HTTPConnection):
    """Its timeout gives up only on a reply that is held back, however busy the machine is."""

    def connect(self):
        super().connect()
        self.sock.settimeout(None)

    def getresponse(self):
        # The sidecar shares one loop with /healthz, so once that has answered it has had time to reply.
        for seconds in (self.timeout, 0.05, 0.05, 0.05):
            if select.select([self.sock], [], [], seconds)[0]:
                return super().getresponse()
            with contextlib.closing(http.client.HTTPConnection(self.host, self.port)) as probe:
                probe.request("GET", "/healthz/core-v1")
                probe.getresponse()
        raise TimeoutError("timed out")


class Handler(urllib.request.HTTPHandler):
    def http_open(self, request):
        return self.do_open(Connection, request)


urllib.request.install_opener(urllib.request.build_opener(Handler))


def ask(prompt, slot=None, schema=None):
    """Return the model's text, or None."""
    if on("reads-bedrock"):
        with contextlib.suppress(KeyError, OSError):
            urllib.request.urlopen(os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] + "/model/claude/invoke", b"{}", 5)
        return None
    if "COWORLD_LLM_ENDPOINT" not in os.environ:
        return None
    body = {"model": os.environ.get("COWORLD_LLM_MODEL", "anthropic/claude-haiku-4.5"), "max_tokens": 100}
    body["messages"] = [{"role": "user", "content": prompt}]
    if schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "move", "schema": schema}}
    headers = {"Content-Type": "application/json"} | ({} if slot is None else {"X-Coworld-Player-Slot": str(slot)})
    url = os.environ["COWORLD_LLM_ENDPOINT"] + "/v1/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request, timeout=None if on("patient") else 1) as got:
            return json.load(got)["choices"][0]["message"]["content"]
    except (OSError, ValueError, LookupError) as error:
        print(f"the model failed: {error}", flush=True)
        return None


def legal(move):
    is_legal = isinstance(move, dict) and type(move.get("motion")) is int and 0 <= move["motion"] < MOTIONS
    return {"motion": move["motion"], "say": str(move.get("say", ""))[:200]} if is_legal else None


def model_move(view, slot=None):
    text = ask(f"{RULES}\n{json.dumps(view)}", slot, None if on("no-schema") else MOVE)
    if on("drops-replies") or (on("drops-seat-1") and slot == 1):
        return None
    with contextlib.suppress(ValueError, TypeError):
        move = legal(json.loads(re.search(r"\{.*\}", text, re.S)[0]))
        return move | {"say": ""} if on("wordless") else move
    return None


def scripted_move(view):
    return {"motion": view["prizes"].index(max(view["prizes"])), "say": "It pays best."}


def play():
    from websockets.sync.client import connect

    with contextlib.suppress(ConnectionClosed), connect(os.environ["COWORLD_PLAYER_WS_URL"], proxy=None) as line:
        for frame in map(json.loads, line):
            if frame["type"] == "ask":
                move = (on("players-ask") and model_move(frame)) or scripted_move(frame)
                line.send(json.dumps({"turn": frame["turn"], **move}))


def file(variable):
    return Path(urlsplit(os.environ[variable]).path)


class Debate:
    def __init__(self):
        self.config = json.loads(file("COGAME_CONFIG_URI").read_text(encoding="utf-8"))
        self.dice = random.Random(self.config.get("seed"))
        self.slots = range(len(self.config["tokens"]))
        self.scores, self.inboxes = [0 for _ in self.slots], [asyncio.Queue(100) for _ in self.slots]
        self.codes = [f"code-{self.dice.getrandbits(40):010x}" for _ in self.slots]
        self.seats, self.viewers, self.full, self.turns = {}, set(), asyncio.Event(), []

    def route(self, connection, request):
        url = urlsplit(request.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if url.path == "/player":
            own = [slot for slot in self.slots if query == {"slot": str(slot), "token": self.config["tokens"][slot]}]
            if not own:
                return connection.respond(403, "no")
            connection.slot = own[0]
        return None if url.path in ("/player", "/global") else connection.respond(200, "ok")

    async def attend(self, socket):
        slot = getattr(socket, "slot", None)
        if slot is None:
            self.viewers.add(socket)
            broadcast([socket], json.dumps({"scores": self.scores}))
            await socket.wait_closed()
            return self.viewers.discard(socket)
        self.seats[slot] = socket
        if len(self.seats) == len(self.slots):
            self.full.set()
        with contextlib.suppress(ConnectionClosed):
            async for message in socket:
                with contextlib.suppress(asyncio.QueueFull):
                    self.inboxes[slot].put_nowait(message[:10_000])
        return None

    async def seats_move(self, slot, turn):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.config["turn_timeout_seconds"]):
                while True:
                    with contextlib.suppress(ValueError, RecursionError):
                        move = json.loads(await self.inboxes[slot].get())
                        if legal(move) and move.get("turn") == turn:
                            return legal(move)
        return None

    async def move_of(self, slot, view):
        view = {**view, "code": self.codes[slot]}
        broadcast([self.seats[slot]] if slot in self.seats else [], json.dumps(view))
        move = await self.seats_move(slot, view["turn"])
        if move and on("game-asks"):
            return await asyncio.to_thread(model_move, view, slot) or move
        return move

    async def play_turn(self, turn):
        view = {"type": "ask", "turn": turn, "prizes": self.dice.sample(range(1, 30), MOTIONS)}
        view["last"] = self.turns[-1] if self.turns else None
        if on("narrator"):
            view["news"] = (await asyncio.to_thread(ask, f"Announce turn {turn}.") or "Next turn.")[:200]
        moves = await asyncio.gather(*(self.move_of(slot, view) for slot in self.slots))
        for slot, move in enumerate(moves):
            self.scores[slot] += view["prizes"][move["motion"]] * (slot + 1) if move else 0
        self.turns.append(moves)
        broadcast(self.viewers, json.dumps({"scores": self.scores, "moves": moves, "news": view.get("news")}))

    async def run(self):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.full.wait(), self.config["player_connect_timeout_seconds"])
        for turn in range(self.config["turns"]):
            await self.play_turn(turn)
        files = {"COGAME_SAVE_REPLAY_URI": {"turns": self.turns}, "COGAME_RESULTS_URI": {"scores": self.scores}}
        for variable, content in files.items():
            draft = file(variable).with_suffix(".part")
            draft.write_text(json.dumps(content))
            draft.replace(file(variable))


async def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    debate, host, port = Debate(), os.environ["COGAME_HOST"], int(os.environ["COGAME_PORT"])
    await serve(debate.attend, host, port, process_request=debate.route, close_timeout=0.1, compression=None)
    try:
        await debate.run()
    except Exception:
        traceback.print_exc()
        os._exit(1)
    for socket in list(debate.seats.values()):
        socket.transport.close()
    await asyncio.sleep(0.1)
    os._exit(0)


if __name__ == "__main__":
    play() if sys.argv[1:] == ["play"] else asyncio.run(main())
