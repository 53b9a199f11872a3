"""How seats are reached when the game hosts the players: each seat's file runs in a process of its own."""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from websockets.asyncio.server import ServerConnection

from plumbing import artifacts
from plumbing.isolation import isolate
from plumbing.seat_process import SeatProcess
from plumbing.seats import Seats
from plumbing.sockets import Viewers
from plumbing.wire import encode


class Backend:
    # An episode can end before the runner has probed the routes. It does not wait for the exit, and stops the game.
    LINGER_SECONDS = 60.0

    def __init__(self, seats: Seats, viewers: Viewers) -> None:
        if not os.environ.get("COGAME_PLAYER_SEATS_URI"):
            sys.exit("The environment lacks COGAME_PLAYER_SEATS_URI. Is the manifest's `player_runtime` game-hosted?")
        self._seats = seats
        self._viewers = viewers
        self._roster: dict[str, Any] = json.loads(artifacts.read(os.environ["COGAME_PLAYER_SEATS_URI"]))
        self._scratch = tempfile.TemporaryDirectory(prefix="seats-", ignore_cleanup_errors=True)
        self._processes: dict[int, SeatProcess] = {}

    async def start(self) -> None:
        entries = self._roster["seats"]
        private = [uri for name, uri in os.environ.items() if name.startswith("COGAME_") and name.endswith("_URI")]
        private += [entry[key] for entry in entries for key in ("file_uri", "log_uri")]
        folders = {entry["slot"]: Path(self._scratch.name, str(entry["slot"])) for entry in entries}
        for entry in entries:
            folders[entry["slot"]].mkdir(0o700)
            (folders[entry["slot"]] / "file").write_bytes(artifacts.read(entry["file_uri"]))
        # Every door is shut before the first player runs.
        accounts = isolate(folders, private)
        for slot, folder in folders.items():
            self._processes[slot] = await SeatProcess.start(self._seats, slot, folder, accounts.get(slot))

    async def serve(self, connection: ServerConnection, slot: int) -> None:
        """A file holds every seat, so a token's holder can only watch."""
        await self._viewers.serve(connection)

    async def close(self, *, finished: bool) -> None:
        """End the players and write their logs. `finished` is false when the episode was cut short."""
        await asyncio.gather(*(process.stop(finished=finished) for process in self._processes.values()))
        # Not awaited: a seat may have made any number of empty files, and the results must not wait for those.
        asyncio.get_running_loop().run_in_executor(None, self._remove_scratch)
        for entry in self._roster["seats"]:
            if process := self._processes.get(entry["slot"]):
                artifacts.write(entry["log_uri"], process.log())
        if uri := self._roster.get("player_status_uri"):
            players = [process.status() for process in self._processes.values()]
            artifacts.write(uri, encode({"schema_version": "1", "players": players}).encode())

    def _remove_scratch(self) -> None:
        # A seat can nest folders deeper than Python can follow.
        with contextlib.suppress(RecursionError):
            self._scratch.cleanup()
