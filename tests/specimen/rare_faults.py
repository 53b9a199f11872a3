"""The specimen game, with faults that only some seeds, variants and configs reach."""

import asyncio
import random
import sys

import game
from switches import on

CONFIG, TABLE = game.CONFIG, game.TABLE
IS_RARE = random.Random(CONFIG.get("seed", 0)).random() < 0.18
usual_view, usual_turn = TABLE.view, game.play_turn
kept = []


def view(slot, kind="turn"):
    return usual_view(slot, kind) | ({"season": 2} if CONFIG.get("mode") == "second-season" else {})


async def play_turn():
    if on("rare-late-crash") and IS_RARE and TABLE.turn == CONFIG["turns"] - 1:
        raise IndexError(f"no tile at {TABLE.board[0]}")
    if on("rare-hang") and IS_RARE and TABLE.turn == 2:
        await asyncio.Event().wait()
    if on("long-games-crash") and TABLE.turn == 20:
        raise OverflowError("the history is full")
    if on("wide-boards-crash") and CONFIG.get("width", 0) > 37 and TABLE.turn == 2:
        raise IndexError("the row is too short")
    if on("leaks-memory"):
        kept.append(b"x" * 2**19)
    await usual_turn()


TABLE.view, game.play_turn = view, play_turn
if on("rare-boot-crash") and IS_RARE:
    sys.exit("no room for the last marker")
sys.exit(asyncio.run(game.main()))
