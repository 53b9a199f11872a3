"""A second small game, whose seats move in turn: each buys some of one stall's goods. Run with `play` for its player.

SPECIMEN chooses its protocol (`words`, `packed`, or else JSON), its habits and its faults.
"""

import asyncio
import contextlib
import itertools
import json
import os
import random
import signal
import struct
import sys
import time
import traceback
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import ConnectionClosed

on = set(os.environ.get("SPECIMEN", "").split()).__contains__
STALLS, MOST, LONGEST_ORDER = 4, 5, 2**15
VERB, OPCODE = ("take", 8) if on("renames-order") else ("buy", 7)
GOODS = ["salt", "wool", "figs", "tin", "amber", "rope", "honey", "flax"]
PRICES = "costs" if on("renames-prices") else "prices"


def order(turn, stall, amount):
    if on("packed"):
        return struct.pack("<BBBh", OPCODE, turn, stall, amount)
    return f"BUY {turn} {stall} {amount}" if on("words") else json.dumps({"turn": turn, VERB: [stall, amount]})


def read_order(message):
    if on("packed"):
        opcode, *parts = struct.unpack("<BBBh", message)
        return parts if opcode == OPCODE or not on("renames-order") else (None, None, None)
    if on("words"):
        turn, stall, amount = map(int, message.removeprefix("BUY ").split())
        return turn, stall, amount
    value = json.loads(message)
    stall, amount = value[VERB]
    if type(stall) is not int or type(amount) not in (int, float):
        raise TypeError
    return value["turn"], stall, amount


def play():
    from websockets.sync.client import connect

    with contextlib.suppress(ConnectionClosed), connect(os.environ["COWORLD_PLAYER_WS_URL"], proxy=None) as line:
        line.send('{"type": "hello"}')
        for frame in map(json.loads, line):
            if frame["type"] == "ask":
                line.send(order(frame["turn"], frame[PRICES].index(max(frame[PRICES])), 1 + frame["turn"] % MOST))


def file(variable):
    return Path(urlsplit(os.environ[variable]).path)


class Market:
    def __init__(self):
        self.config = json.loads(file("COGAME_CONFIG_URI").read_text(encoding="utf-8"))
        self.dice = random.Random(None if on("own-dice") else self.config.get("seed"))
        self.slots = range(len(self.config["tokens"]))
        self.scores, self.inboxes = [0 for _ in self.slots], [asyncio.Queue() for _ in self.slots]
        self.seats, self.viewers, self.seen, self.full = {}, set(), set(), asyncio.Event()
        self.prices, self.asking, self.strikes, self.turn, self.bought = [], None, set(), 0, 0
        self.clock, self.refused = None, []

    def route(self, connection, request):
        url = urlsplit(request.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if url.path == "/player":
            own = [slot for slot in self.slots if query == {"slot": str(slot), "token": self.config["tokens"][slot]}]
            if not own or (on("no-return") and own[0] in self.seen) or (on("one-line") and own[0] in self.seats):
                return connection.respond(409 if own else 403, "no")
            connection.slot = own[0]
        return None if url.path in ("/player", "/global") else connection.respond(200, "ok")

    async def attend(self, socket):
        slot = getattr(socket, "slot", None)
        if slot is None:
            self.viewers.add(socket)
            broadcast([socket], json.dumps({"scores": self.scores}))
            await socket.wait_closed()
            return self.viewers.discard(socket)
        with contextlib.suppress(ConnectionClosed):
            if not on("needs-no-hello") and await socket.recv() != '{"type": "hello"}':
                return None
            if not (on("forgets-returners") and slot in self.seen):
                self.seats[slot] = socket
            self.seen.add(slot)
            if len(self.seen) == len(self.slots):
                self.full.set()
            async for message in socket:
                if on("hoards") and self.inboxes[slot].qsize() > 500:
                    os._exit(3)
                if on("turn-or-die") and self.asking not in (None, slot):
                    with contextlib.suppress(Exception):
                        if read_order(message)[0] == self.turn:
                            os._exit(4)
                if on("retry-clock") and self.asking == slot and self.clock and not self.clock.expired():
                    self.clock.reschedule(asyncio.get_running_loop().time() + self.config["turn_timeout_seconds"])
                if len(message) < LONGEST_ORDER:
                    self.inboxes[self.asking or 0 if on("anyones-turn") else slot].put_nowait(message)
                elif on("keeps-refusals"):
                    self.refused.append(message)
        if self.seats.get(slot) is socket:
            del self.seats[slot]
        return None

    async def tell(self, sockets, frame, waits):
        text = json.dumps({**frame, "map": "." * 100_000} if on("bulky") else frame)
        for socket in list(sockets) if waits else ():
            with contextlib.suppress(ConnectionClosed):
                await socket.send(text)
        broadcast([] if waits else sockets, text)

    async def answer(self, slot):
        while True:
            try:
                turn, stall, amount = read_order(await self.inboxes[slot].get())
            except (ValueError, TypeError, LookupError, RecursionError, struct.error):
                turn = stall = amount = None
            if turn not in (None, self.turn):
                continue
            if turn is not None and self.is_legal(slot, stall, amount):
                return stall, amount
            if on("hangs-up") and slot in self.seats:
                await self.seats[slot].close(1008)
            if on("first-only") and turn is not None:
                return 0, 0

    def is_legal(self, slot, stall, amount):
        if on("grudge") and (amount < 0 or stall < 0):
            self.strikes.add(amount < 0)
            assert len(self.strikes) < 2
        if on("no-upper-bound"):
            return 0 <= stall < STALLS and 0 <= amount < 2**40
        if on("lets-nan-in"):
            return 0 <= stall < STALLS and not (amount < 0 or amount > MOST)
        return (on("any-stall") or 0 <= stall < STALLS) and 0 <= amount <= MOST

    def question(self):
        frame = {"type": "ask", "turn": self.turn, PRICES: self.prices}
        if on("gossips"):  # a map whose keys are data, and a field that is seldom there
            frame["stock"] = {name: len(name) for name in self.dice.sample(GOODS, 2)}
            frame |= {"rumour": "rain"} if self.dice.random() < 0.2 else {}
        if on("tells-purse"):
            frame["purse"] = str(self.bought) if on("purse-as-text") else self.bought
        return frame

    async def run(self):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.full.wait(), self.config["player_connect_timeout_seconds"])
        for turn in itertools.count():
            if (self.bought if on("until-sold") else turn) >= 2 * self.config["turns"]:
                break
            self.turn = turn
            slot = self.asking = self.turn % len(self.slots)
            self.prices, began = [self.dice.randrange(1, 9) for _ in range(STALLS)], time.monotonic()
            asked = [self.seats[slot]] if slot in self.seats else []
            await self.tell(asked, self.question(), on("waits-for-seats"))
            with contextlib.suppress(TimeoutError):
                try:
                    async with asyncio.timeout(self.config["turn_timeout_seconds"]) as self.clock:
                        stall, amount = await self.answer(slot)
                finally:
                    self.clock = None
                self.scores[slot] += self.prices[stall] * amount * (2 if on("pays-double") else 1)
                assert not (on("hates-dawdlers") and time.monotonic() - began > 0.6)
                self.bought += amount > 0
            await self.tell(self.viewers, {"scores": self.scores}, on("waits-for-viewers"))
        for variable in ("COGAME_SAVE_REPLAY_URI", "COGAME_RESULTS_URI"):
            draft = file(variable).with_suffix(".part")
            draft.write_text(json.dumps({"scores": self.scores} if "RESULTS" in variable else {"turns": self.turn}))
            draft.replace(file(variable))


async def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    market, host, port = Market(), os.environ["COGAME_HOST"], int(os.environ["COGAME_PORT"])
    await serve(market.attend, host, port, process_request=market.route, close_timeout=0.1, compression=None)
    try:
        await market.run()
    except Exception:
        traceback.print_exc()
        os._exit(1)
    for socket in list(market.seats.values()):
        socket.transport.close()
    await asyncio.sleep(0.1)
    os._exit(0)


if __name__ == "__main__":
    play() if sys.argv[1:] == ["play"] else asyncio.run(main())
