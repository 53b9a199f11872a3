"""The specimen, telling the world of each move as it comes in. `Moves` says how much each switch tells."""

import asyncio
import json
import sys

import game
from switches import on


class Moves(dict):
    def __setitem__(self, slot, pick):
        super().__setitem__(slot, pick)
        if on("logs-moves"):
            print(f"seat {slot} picks {pick}", flush=True)
        news = {"type": "moved", "waiting_for": game.TABLE.seats - len(self)}
        if on("shows-moves"):
            news["pick"] = pick
        if on("shows-pot"):
            news["pot"] = 1000 + 3 * sum(self.values())
        for viewer in list(game.viewers):
            asyncio.ensure_future(game.send(viewer, json.dumps(news)))  # noqa: RUF006


game.picks = Moves()
sys.exit(asyncio.run(game.main()))
