"""The pipe to a game-hosted seat that stops reading for a while."""

import subprocess
import sys

import pytest

from coworld_author import new_project

TURNS = 200
SLEEPER = """
import os, time

def act(view):
    while not os.path.exists("wake"):
        time.sleep(0.01)
    return 0
"""
GAME = """
import asyncio, sys
from pathlib import Path
from plumbing.config import parse_config
from plumbing.seat_process import SeatProcess
from plumbing.seats import Seats

async def main(folder, turns, last):
    seats, answered = Seats(parse_config(b'{"tokens": ["a"]}')), asyncio.Queue()
    seats.on_answer = lambda slot, answer: answered.put_nowait(answer.turn)
    process = await SeatProcess.start(seats, 0, folder, None)
    await seats.wait_for_players()

    def show(kind, turn):
        seats.show(turn, [{"type": kind, "turn": turn, "scores": [7], "view": {"padding": "x" * 100_000}}], [0])

    for turn in range(turns):
        show("turn", turn)
    show(last, turns)
    seats.receive(0, "an error must not take the place of the newest view")
    print(process._process.stdin.transport.get_write_buffer_size())
    (folder / "wake").touch()
    if last == "turn":
        while await answered.get() != turns:
            pass
        show("final", turns + 1)
    await process._process.wait()
    await process.stop(finished=True)
    print(process.log().decode())

asyncio.run(asyncio.wait_for(main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]), 30))
"""


@pytest.mark.parametrize("last", ["turn", "final"])
def test_it_is_kept_only_so_much_and_then_gets_the_newest_frame(tmp_path, last):
    new_project(tmp_path / "game", player_runtime="game-hosted")
    (tmp_path / "file").write_text(SLEEPER)
    command = [sys.executable, "-c", GAME, tmp_path, str(TURNS), last]
    done = subprocess.run(command, cwd=tmp_path / "game", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    _joined, kept, *log = done.stdout.splitlines()
    assert 2**20 <= int(kept) < 2**21
    assert "final scores [7]" in log
