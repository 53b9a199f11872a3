"""A generated project's game as the platform meets it: real processes, files and loopback sockets."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

SEED = 918273645
# Only ever reached by a hang. Waits that a test must not sit through are configured far above it.
PATIENCE = 60
FOREVER = 3600

Json = dict[str, Any]


class Table:
    """One running game, with the players and sockets that a test attaches to it."""

    def __init__(
        self, project: Path, folder: Path, stack: ExitStack, config: Json, env: dict[str, str], args: list[str]
    ) -> None:
        self.project, self.folder, self.stack, self.tokens = project, folder, stack, config["tokens"]
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(config))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        contract = {
            "COGAME_HOST": "127.0.0.1",
            "COGAME_PORT": str(self.port),
            "COGAME_CONFIG_URI": (folder / "config.json").as_uri(),
            "COGAME_RESULTS_URI": (folder / "results.json").as_uri(),
            "COGAME_SAVE_REPLAY_URI": (folder / "replay").as_uri(),
        }
        self.game = self._spawn(args, contract | env)
        assert self.game.stdout is not None
        assert "listening" in self.game.stdout.readline()

    def _spawn(self, args: list[str], env: dict[str, str]) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [sys.executable, *args],
            cwd=self.project,
            env={**os.environ, "no_proxy": "127.0.0.1", **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def seat_path(self, slot: int) -> str:
        return f"/player?slot={slot}&token={self.tokens[slot]}"

    def baseline(self, slot: int, name: str = "navigator") -> subprocess.Popen[str]:
        url = f"ws://127.0.0.1:{self.port}{self.seat_path(slot)}"
        return self._spawn(["-m", "plumbing.player", name], {"COWORLD_PLAYER_WS_URL": url})

    def open(self, path: str) -> ClientConnection:
        return self.stack.enter_context(connect(f"ws://127.0.0.1:{self.port}{path}", proxy=None, max_queue=None))

    def sit(self, slot: int, *, before_play: bool = True) -> ClientConnection:
        seat = self.open(self.seat_path(slot))
        assert receive(seat)["slot"] == slot
        if before_play:
            assert receive(seat)["type"] == "waiting"
        return seat

    def finish(self, tracebacks: int = 0) -> Json:
        """Wait for a clean exit and return the results, checking what must hold after every episode."""
        log = self.log = self.game.communicate(timeout=PATIENCE)[0]
        assert self.game.returncode == 0, log
        assert log.count("Traceback") == tracebacks, log
        assert str(SEED) not in log
        assert sorted(path.name for path in self.folder.iterdir()) == ["config.json", "replay", "results.json"]
        results: Json = json.loads((self.folder / "results.json").read_bytes())
        manifest = json.loads((self.project / "coworld_manifest_template.json").read_bytes())
        jsonschema.validate(results, manifest["game"]["results_schema"])
        public = log + json.dumps([results, self.replay()])
        assert not [token for token in self.tokens if token in public]
        return results

    def replay(self) -> Any:
        return json.loads((self.folder / "replay").read_bytes())


Start = Callable[..., Table]


@contextmanager
def tables(project: Path, tmp_path: Path) -> Iterator[Start]:
    """Gives a function that starts the project's game. All that it started is ended afterwards."""

    def start(seats: int = 2, env: dict[str, str] | None = None, args: list[str] | None = None, **fields: Any) -> Table:
        config = {
            "tokens": [f"secret-token-{slot}" for slot in range(seats)],
            "players": [{"name": "山田 <b>&\ud83d"}] * seats,
            "seed": SEED,
            "turns": 12,
            "turn_timeout_seconds": FOREVER,
            "player_connect_timeout_seconds": FOREVER,
        } | fields
        config = {name: value for name, value in config.items() if value is not None}
        # The space and the accent make the file URIs percent-encoded.
        folder = tmp_path / f"épisode {len(list(tmp_path.iterdir()))}"
        return Table(project, folder, stack, config, env or {}, args or ["-m", "plumbing.server"])

    with ExitStack() as stack:
        yield start


def receive(connection: ClientConnection) -> Any:
    return json.loads(connection.recv(PATIENCE))


def answer(connection: ClientConnection, turn: int, action: object = "stay") -> None:
    connection.send(json.dumps({"turn": turn, "action": action}))


def close_code(connection: ClientConnection) -> int | None:
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            connection.recv(PATIENCE)
    return closed.value.rcvd.code if closed.value.rcvd else None
