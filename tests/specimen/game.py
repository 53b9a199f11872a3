"""One small game server with switchable faults. `hosted_seats.py` is its game-hosted half."""

import asyncio
import contextlib
import itertools
import json
import math
import os
import signal
import sys
import time
import traceback
from urllib.parse import parse_qs, urlsplit

import artifacts
import hosted_seats
import pages
import wire
from switches import on
from table import Table
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

REPLAY_URI = os.environ.get("COGAME_LOAD_REPLAY_URI")
CONFIG = {"tokens": []} if REPLAY_URI else json.loads(artifacts.read(os.environ["COGAME_CONFIG_URI"]))
TOKENS = CONFIG["tokens"]
TABLE = Table(CONFIG)

seats, viewers, picks, given_up = {}, set(), {}, set()
changed = asyncio.Event()
begun = asyncio.Event()


def claimed_slot(path):
    query = parse_qs(urlsplit(path).query)
    slot, token = int(query.get("slot", ["-1"])[0]), query.get("token", [""])[0]
    if on("token-decides") and token in TOKENS:
        return TOKENS.index(token)
    if on("wraps-slots") and token in TOKENS and slot >= len(TOKENS):
        return slot % len(TOKENS)
    if on("negative-slots") and slot < 0:
        slot += len(TOKENS)
    if not 0 <= slot < len(TOKENS) or (on("strict-order") and slot != len(seats)):
        return None
    return slot if token == TOKENS[slot] or on("any-token") or (on("shared-tokens") and token in TOKENS) else None


def route(connection, request):
    path = urlsplit(request.path).path
    if on("access-log"):
        print("GET", request.path, flush=True)
    if path == "/healthz":
        time.sleep(1.2 if on("slow-health") else 0)
        route.green_at = getattr(route, "green_at", time.monotonic())
        return connection.respond(503 if on("unhealthy") else 200, "ok")
    if path.startswith("/client/"):
        response = connection.respond(*pages.page(path))
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html"
        return response
    if path == "/player" and claimed_slot(request.path) is None:
        return connection.respond(403, "no")
    if path == "/player" and on("green-too-soon") and time.monotonic() - route.green_at < 2:
        return connection.respond(503, "loading")
    if path == "/player" and on("off-by-one") and claimed_slot(request.path) == len(TOKENS) - 1:
        return connection.respond(403, "no")
    return None


async def send(socket, message):
    with contextlib.suppress(ConnectionClosed):
        await socket.send(message)


def public_frame():
    extra = {"tokens": TOKENS} if on("token-on-global") else {"seed": CONFIG.get("seed")} if on("shows-seed") else {}
    return json.dumps({**TABLE.public_view(), **extra, **({"pad": "x" * 1_200_000} if on("big-frame") else {})})


async def watch(socket):
    if on("deaf-global"):
        socket.transport.pause_reading()
    if on("quiet-lobby"):
        await begun.wait()
    if on("empty-greeting"):
        await send(socket, "")
    if not on("mute-global"):
        viewers.add(socket)
        await send(socket, public_frame())
    await socket.wait_closed()


async def sit(socket):
    slot = claimed_slot(socket.request.path)
    if on("no-player-pong"):
        socket.protocol.send_frame = without_pongs(socket.protocol.send_frame)
    if on("reconnects") and slot in seats:
        await send(socket, wire.encode_frame(TABLE.view(slot)))
    seats[slot] = socket
    changed.set()
    with contextlib.suppress(ConnectionClosed):
        async for message in socket:
            try:
                turn, picks_now = wire.decode_action(message)
            except (ValueError, LookupError, TypeError, RecursionError, OverflowError):
                if on("trusts-input"):
                    traceback.print_exc()
                    os._exit(1)
                continue
            if turn == TABLE.turn or on("wall-clock"):
                picks[slot] = picks_now
                changed.set()
    if on("dies-on-drop") and TABLE.turn < CONFIG["turns"] and begun.is_set():
        sys.stderr.write("panic: send on closed channel\n\ngoroutine 1 [running]:\n")
        os._exit(2)
    if seats[slot] is socket:
        given_up.add(slot)
    changed.set()


def without_pongs(send_frame):
    return lambda frame: None if frame.opcode == 10 else send_frame(frame)


async def handle(socket):
    path = urlsplit(socket.request.path).path
    if path == "/replay" and not on("mute-replay"):
        await socket.send(artifacts.read(REPLAY_URI))
    elif path == "/global":
        await watch(socket)
    elif path == "/player":
        await sit(socket)


async def until(condition, seconds):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                changed.clear()
                await changed.wait()


async def play_turn():
    picks.clear()
    for slot, socket in list(seats.items()):
        await send(socket, wire.encode_frame(TABLE.view(slot)))
    if on("wall-clock"):
        await asyncio.sleep(CONFIG.get("tick_seconds", 0.15))
    else:
        deadline = "player_connect_timeout_seconds" if on("one-deadline") else "turn_timeout_seconds"
        patience = None if on("waits-for-ever") else CONFIG[deadline]
        await until(lambda: set(seats) - given_up <= set(picks), patience)
        if not on("never-gives-up"):
            given_up.update(set(seats) - set(picks))
    if on("logs-fallbacks"):
        print(f"seat 0 timed out on turn {TABLE.turn}; falling back", flush=True)
    TABLE.step(picks)
    for viewer in list(viewers):
        await (viewer.send(public_frame()) if on("needs-its-viewers") else send(viewer, public_frame()))


def ask_the_model():
    from urllib.request import urlopen

    body = {"model": "anthropic/claude-haiku-4.5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    while "COWORLD_LLM_ENDPOINT" in os.environ:
        try:
            urlopen(os.environ["COWORLD_LLM_ENDPOINT"] + "/v1/messages", json.dumps(body).encode())
            return
        except OSError:
            if on("needs-model"):
                raise
            if not on("retries-for-ever"):
                return
            print("throttled; trying again", flush=True)
            time.sleep(0.3)


async def count_the_wait():
    for tick in itertools.count():
        for viewer in list(viewers):
            await send(viewer, json.dumps({"tick": tick}))
        await asyncio.sleep(0.3)


async def play():
    counting = asyncio.create_task(count_the_wait() if on("counts-ticks") else asyncio.sleep(0))
    window = 0.2 if on("short-window") else None if on("endless-lobby") else CONFIG["player_connect_timeout_seconds"]
    await until(lambda: seats, None if on("short-window") else window)
    await until(lambda: len(seats) == len(TOKENS), window)
    if on("declares-absence") and (absent := set(range(len(TOKENS))) - set(seats)):
        return artifacts.declare_failure(min(absent))
    counting.cancel()
    begun.set()
    if on("calls-model") or on("needs-model") or on("retries-for-ever"):
        await asyncio.to_thread(ask_the_model)
    closes_at = time.monotonic() + CONFIG.get("game_clock_seconds", math.inf)
    while (TABLE.turn < CONFIG["turns"] or CONFIG.get("mode") == "endless") and time.monotonic() < closes_at:
        if on("crashes") or (on("league-crashes") and TABLE.turn > 8):
            raise RuntimeError("the deck ran out")
        if on("hangs"):
            await asyncio.Event().wait()
        await play_turn()
    if on("logs-traceback"):
        try:
            raise KeyError("move")
        except KeyError:
            traceback.print_exc()
    await artifacts.finish(TABLE, CONFIG, list(seats))
    for slot, socket in seats.items():
        await send(socket, wire.encode_frame(TABLE.view(slot, "final")))
        await socket.close()
    return None


def before_serving():
    if on("dies-at-start") or (on("two-seats-only") and len(TOKENS) > 2) or CONFIG.get("mode") == "broken":
        raise ValueError("this config is not supported")
    if on("insists-on-waits") and CONFIG["turn_timeout_seconds"] < 5:
        raise ValueError("turn_timeout_seconds must be at least 5")
    if on("ascii-names"):
        for player in CONFIG["players"]:
            player["name"].encode("ascii")
    if on("eats-memory"):
        before_serving.ballast = b"x" * (200 * 2**20)
    if on("logs-secret"):
        print("using", os.environ["SIGNING_KEY_URI"], flush=True)
    if on("shows-environment"):
        print(json.dumps({name: value for name, value in os.environ.items() if name.startswith(("COWORLD", "SIGN"))}))
    for _ in range(int(os.environ["SPECIMEN_BYTES"]) // 2**20 if on("floods-log") else 0):
        sys.stdout.write(("x" * 127 + "\n") * 8192)


async def main():
    before_serving()
    signal.signal(signal.SIGTERM, signal.SIG_IGN if on("ignores-sigterm") else lambda *_: os._exit(0))
    if on("instant"):
        return await hosted_seats.play(TABLE, CONFIG)
    host, port = os.environ["COGAME_HOST"], int(os.environ["COGAME_PORT"])
    async with serve(handle, host, port, process_request=route, close_timeout=0.2):
        print("listening", flush=True)
        if "COGAME_PLAYER_SEATS_URI" in os.environ:
            await hosted_seats.play(TABLE, CONFIG)
        elif not REPLAY_URI:
            await play()
        if REPLAY_URI or on("serves-on") or "COGAME_PLAYER_SEATS_URI" in os.environ:
            await asyncio.Event().wait()
    return 3 if on("exits-badly") else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
