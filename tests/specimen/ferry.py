"""A second small game, whose actions count only with the token and the ticket of this very episode.

Run as `ferry.py game|player FORM [FAULT]...`, where FORM is json, words or bytes. Its baseline plays at random.
"""

import asyncio
import contextlib
import json
import os
import random
import secrets
import sys
from urllib.parse import parse_qs, urlsplit

PART, FORM, *FAULTS = sys.argv[1:]


def pack(word, ticket, number):
    if FORM == "json":
        return json.dumps({"say": word, "offer": {"stub": ticket.hex()}, "number": number})
    return f"{word} t1{ticket.hex()} {number}" if FORM == "words" else word[:1].encode() + ticket + bytes([number])


def unpack(message):
    if FORM == "json":
        fields = json.loads(message)
        return bytes.fromhex(fields["offer"]["stub"]), fields["number"]
    if FORM == "words":
        return bytes.fromhex(message.split()[1][2:]), int(message.split()[2])
    return message[1:-1], message[-1]


def play():
    from client import Client

    url = os.environ["COWORLD_PLAYER_WS_URL"]
    with Client(f"{url}&boat=Ada") as socket:
        socket.send(json.dumps({"type": "hello", "token": parse_qs(urlsplit(url).query)["token"][0]}))
        for message in socket:
            if "clock" not in FAULTS:
                socket.send(pack("board", unpack(message)[0], random.randrange(200)))
            elif random.random() < 0.5:
                socket.send(pack("board", bytes(4), random.randrange(200)))


class Ferry:
    def __init__(self, config):
        self.config, self.dice = config, random.Random(config.get("seed"))
        self.seats, self.aboard = {}, asyncio.Event()
        self.scores, self.tides = [0] * len(config["tokens"]), []

    async def sit(self, socket):
        query = parse_qs(urlsplit(socket.request.path).query)
        if "slot" in query and query.get("boat") == ["Ada"]:
            slot = int(query["slot"][0])
            if json.loads(await socket.recv())["token"] == self.config["tokens"][slot]:
                self.seats[slot] = socket
                if len(self.seats) == len(self.scores):
                    self.aboard.set()
        await socket.wait_closed()

    async def ask(self, slot, tide):
        ticket = secrets.token_bytes(4)
        while len(set(ticket) - {0}) < 4 or ticket.hex().isalpha():
            ticket = secrets.token_bytes(4)
        await self.seats[slot].send(pack("tide", ticket, tide))
        with contextlib.suppress(TimeoutError):
            shown, number = unpack(await asyncio.wait_for(self.seats[slot].recv(), 2))
            self.scores[slot] += (number + tide) % 50 if shown == ticket else -1000

    async def tick(self, dice):
        """Each frame shows the sum of all that the seats have sent, so an action's tick matters."""
        waves = [dice.randrange(200) for _ in range(8)]
        for slot, socket in self.seats.items():
            await socket.send(json.dumps({"waves": waves, "points": self.scores}))
            with contextlib.suppress(TimeoutError):
                self.scores[slot] += unpack(await asyncio.wait_for(socket.recv(), 0.0001))[1] * len(self.tides)
        await asyncio.sleep(0.06)

    async def play(self):
        await self.aboard.wait()
        for turn in range(self.config["turns"] * (4 if "clock" in FAULTS else 1)):
            dice = random.Random() if "loose-dice" in FAULTS and turn > 3 else self.dice
            self.tides.append(dice.randrange(200))
            if "clock" in FAULTS:
                await self.tick(dice)
            else:
                await asyncio.gather(*(self.ask(slot, self.tides[-1]) for slot in sorted(self.seats)))


async def serve_the_game():
    import artifacts
    from websockets.asyncio.server import serve

    ferry = Ferry(json.loads(artifacts.read(os.environ["COGAME_CONFIG_URI"])))

    def route(connection, request):
        return connection.respond(200, "ok") if request.path == "/healthz" else None

    address = os.environ["COGAME_HOST"], int(os.environ["COGAME_PORT"])
    async with serve(ferry.sit, *address, process_request=route, close_timeout=0.2):
        await ferry.play()
        artifacts.write(os.environ["COGAME_SAVE_REPLAY_URI"], json.dumps({"tides": ferry.tides}).encode())
        artifacts.write(os.environ["COGAME_RESULTS_URI"], json.dumps({"scores": ferry.scores}).encode())


play() if PART == "player" else asyncio.run(serve_the_game())
