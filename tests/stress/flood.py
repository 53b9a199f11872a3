"""The specimen, flooding every socket before its first turn. Given to `python -c`, so that it needs no image."""

import asyncio
import contextlib
import json
import os

import game

play_turn = game.play_turn


async def read_so_far(socket):
    with contextlib.suppress(game.ConnectionClosed):
        await (await socket.ping())


async def flood_then_play():
    for number in range(0 if game.TABLE.turn else int(os.environ["FLOOD_FRAMES"])):
        # Most are small, which costs time; a few are large, which costs memory.
        pad = "" if number % 250 else os.urandom(200_000).hex()
        for slot, socket in game.seats.items():
            await game.send(socket, game.wire.encode_frame({**game.TABLE.view(slot), "turn": -1, "pad": pad}))
        for viewer in list(game.viewers):
            await game.send(viewer, json.dumps({"number": number, "pad": pad}))
        if pad:  # No faster than the far ends can read, or their keepalives would time out behind the backlog.
            await asyncio.gather(*map(read_so_far, (*game.seats.values(), *game.viewers)))
    await play_turn()


game.play_turn = flood_then_play
asyncio.run(game.main())
