"""The game-hosted half: each seat's file is a Python script that is given a card and prints a pick."""

import asyncio
import json
import os
import subprocess
import sys

import artifacts
from switches import on


def run_seat(command):
    patience = 1 if on("player-hangs") and command[-1] == "1" else None
    try:
        return subprocess.run(command, capture_output=True, check=False, timeout=patience)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, -9, b"", b"")


async def play(table, config):
    document = json.loads(artifacts.read(os.environ["COGAME_PLAYER_SEATS_URI"]))
    seats, runs = document["seats"], []
    for seat in seats:
        command = [sys.executable, "-S", str(artifacts.path_of(seat["file_uri"])), str(seat["slot"])]
        runs.append(await asyncio.to_thread(run_seat, command))
        if on("trusts-files"):
            int(runs[-1].stdout)
    while table.turn < config["turns"]:
        table.step({slot: table.cards[slot] for slot, run in enumerate(runs) if run.stdout})
    if on("results-first"):
        await artifacts.finish(table, config)
        await asyncio.sleep(0.3)
    for seat, run in zip(seats, runs, strict=True):
        if not on("no-seat-logs"):
            artifacts.write(seat["log_uri"], b"" if on("empty-seat-logs") else run.stderr)
        if on("echoes-seats"):
            print(run.stderr.decode(errors="replace"), flush=True)
    state = "finished" if on("bad-status") else "exited"
    players = [{"slot": slot, "state": state, "exit_code": run.returncode} for slot, run in enumerate(runs)]
    if not on("no-status"):
        artifacts.write(document["player_status_uri"], json.dumps({"schema_version": "1", "players": players}).encode())
    if not on("results-first"):
        await artifacts.finish(table, config)
