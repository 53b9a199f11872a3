"""The example game as the platform meets it: real processes, files and loopback sockets."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from tests.support.table import PATIENCE, SEED, Json, Start, answer, close_code, receive, tables

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parent.parent / "example_game"


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Start]:
    with tables(PROJECT, tmp_path) as start:
        yield start


def test_the_games_own_tests_pass() -> None:
    done = subprocess.run([sys.executable, "-m", "unittest"], cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Ran 0 tests" not in done.stderr


@pytest.mark.parametrize("seats", [2, 4])
def test_baselines_play_an_episode_that_a_viewer_can_follow(start: Start, seats: int) -> None:
    table = start(seats)
    viewer = table.open("/global")
    assert receive(viewer)["type"] == "waiting"
    players = [table.baseline(slot, ("navigator", "ferry")[slot % 2]) for slot in reversed(range(seats))]
    results = table.finish()
    assert [player.wait(PATIENCE) for player in players] == [0] * seats
    assert results["fallbacks"] == [0] * seats
    assert min(results["scores"]) > 0
    frames = [json.loads(frame) for frame in viewer]
    assert [frame["turn"] for frame in frames] == list(range(13))
    assert frames[-1]["scores"] == results["scores"] == table.replay()["frames"][-1]["scores"]
    assert {bed["pearls"] for frame in frames for bed in frame["view"]["beds"]} == {None}
    assert str(SEED) not in json.dumps(frames)


def test_a_missing_seed_is_drawn_afresh_and_the_recorded_one_repeats_the_episode(start: Start) -> None:
    def replay(seed: int | None) -> Any:
        table = start(seed=seed)
        table.baseline(0)
        table.baseline(1, "ferry")
        table.finish()
        return table.replay()

    first, second = replay(None), replay(None)
    assert first["frames"][0] != second["frames"][0]
    assert replay(first["seed"]) == first


def test_only_a_seats_own_token_opens_it(start: Start) -> None:
    table = start()
    own, other = table.tokens
    queries = ["", "slot=0", "slot=0&token=bad", "slot=0&token=%C3%A9%FF", f"slot=0&token={other}"]
    for query in queries + [f"slot={slot}&token={own}" for slot in (2, -2, "x", "")]:
        with pytest.raises(InvalidStatus) as refusal:
            table.open(f"/player?{query}")
        assert refusal.value.response.status_code == 403, query


def test_pages_are_self_contained_and_pings_are_answered(start: Start) -> None:
    table = start()
    with httpx.Client(base_url=f"http://127.0.0.1:{table.port}", trust_env=False) as client:
        assert [client.get(path).status_code for path in ("/healthz", "/nothing")] == [200, 404]
        for path in ("/client/global", f"/client{table.seat_path(0)}"):
            page = client.get(path)
            assert page.headers["content-type"] == "text/html; charset=utf-8"
            assert "actionForClick(view" in page.text
            assert not [text for text in (" src=", "stylesheet", str(SEED), *table.tokens) if text in page.text]
    for connection in (table.open("/global"), table.sit(0)):
        assert connection.ping(b"hello").wait(PATIENCE)


def test_absent_seats_are_not_waited_for(start: Start) -> None:
    assert start(player_connect_timeout_seconds=0).finish()["fallbacks"] == [12, 12]


def test_silent_seats_stop_costing_time(start: Start) -> None:
    table = start(turns=500, turn_timeout_seconds=0.5, idle_after_missed_turns=1)
    seats = [table.sit(0), table.sit(1)]
    assert table.finish()["fallbacks"] == [500, 500]
    assert [close_code(seat) for seat in seats] == [1000, 1000]


def test_a_dropped_seat_is_not_waited_for(start: Start) -> None:
    table = start()
    player, seat = table.baseline(0), table.sit(1)
    answer(seat, receive(seat)["turn"])
    assert receive(seat)["turn"] == 1
    seat.socket.shutdown(socket.SHUT_RDWR)
    assert table.finish()["fallbacks"] == [0, 11]
    assert player.wait(PATIENCE) == 0


def test_a_seat_can_rejoin_and_the_newest_connection_wins(start: Start) -> None:
    table = start(turns=1)
    rival, first = table.sit(0), table.sit(1)
    asked = receive(first)
    first.close()
    second = table.sit(1, before_play=False)
    assert receive(second) == asked
    third = table.sit(1, before_play=False)
    assert close_code(second) == 4000
    answer(third, 0, "n")
    answer(rival, 0)
    assert table.finish()["fallbacks"] == [0, 0]
    assert table.replay()["frames"][1]["actions"] == ["stay", "n"]


def test_bad_messages_cost_only_their_sender(start: Start) -> None:
    table = start(turns=3)
    table.baseline(0)
    seat = table.sit(1)
    assert receive(seat)["act"]
    garbage: list[str | bytes] = ["", "{", "null", "[" * 50_000, "9" * 50_000, b"\xff\x00", '{"turn":false,"action":1}']
    for message in garbage:
        seat.send(message)
    answer(seat, 7, "s")
    answer(seat, 0, "n")
    answer(seat, 0, "s")
    assert [receive(seat)["type"] for _ in range(2)] == ["error", "turn"]
    answer(seat, 1, {"sail": float("nan")})
    assert "must be one of" in receive(seat)["message"]
    assert receive(seat)["turn"] == 2
    seat.send("x" * 70_000)
    assert close_code(seat) == 1009
    assert table.finish()["fallbacks"] == [0, 2]
    assert [frame["actions"][1] for frame in table.replay()["frames"]] == [None, "n", "stay", "stay"]


def test_broken_http_clients_leave_no_trace_and_do_not_delay_the_exit(start: Start) -> None:
    table = start(turns=1)
    first = table.sit(0)
    for request in (b"", b"\x00nonsense\r\n\r\n", f"GET {table.seat_path(0)} HTTP/1.1\r\nHost: x\r\n\r\n".encode()):
        table.stack.enter_context(socket.create_connection(("127.0.0.1", table.port))).sendall(request)
    for seat in (first, table.sit(1)):
        answer(seat, receive(seat)["turn"])
    assert table.finish()["turns"] == 1


def test_alternating_turns_fit_the_interface(start: Start) -> None:
    alternate = "from plumbing import server; server.Game.to_move = lambda g: [g.turn % 2] * (g.turn < g.turns)"
    table = start(turns=4, args=["-c", f"{alternate}; server.main()"])
    table.baseline(0)
    table.baseline(1)
    assert table.finish()["fallbacks"] == [0, 0]
    acted = [[action is not None for action in frame["actions"]] for frame in table.replay()["frames"][1:]]
    assert acted == [[True, False], [False, True]] * 2


def test_sigterm_releases_the_players_and_saves_nothing(start: Start) -> None:
    table = start()
    player, seat = table.baseline(0), table.sit(1)
    assert receive(seat)["act"]
    table.game.terminate()
    assert close_code(seat) == 1001
    assert (table.game.wait(PATIENCE), player.wait(PATIENCE)) == (0, 0)
    assert [path.name for path in table.folder.iterdir()] == ["config.json"]


def test_http_uris_are_retried_and_results_go_last(start: Start) -> None:
    uploads: list[tuple[str, Json]] = []

    class Store(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"tokens": ["a", "b"], "turns": 2, "player_connect_timeout_seconds": 0}')

        def do_PUT(self) -> None:
            uploads.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(503 if len(uploads) == 1 else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Store) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{store.server_port}"
        try:
            table = start(env={f"COGAME_{name}_URI": f"{base}/{name}" for name in ("CONFIG", "RESULTS", "SAVE_REPLAY")})
            assert table.game.wait(PATIENCE) == 0
        finally:
            store.shutdown()
    assert [path for path, _ in uploads] == ["/SAVE_REPLAY", "/SAVE_REPLAY", "/RESULTS"]
    assert uploads[-1][1] == {"scores": [0, 0], "fallbacks": [2, 2], "turns": 2}


def test_the_viewer_hook_replaces_its_output_but_never_the_project(tmp_path: Path) -> None:
    project = shutil.copytree(PROJECT, tmp_path / "project")

    def build(folder: Path) -> int:
        return subprocess.run([project / "tools/build_replay_viewer.sh", folder], capture_output=True).returncode

    bundle = tmp_path / "the viewer"
    assert build(bundle) == 0
    (bundle / "stale.js").touch()
    assert build(bundle) == 0
    linked = re.findall(r'(?:src|href)="([\w.]+)"', (bundle / "index.html").read_text(encoding="utf-8"))
    assert {path.name for path in bundle.iterdir()} == {"index.html", "draw.js", *linked}
    (tmp_path / "index.html").touch()
    assert [build(folder) for folder in (project, tmp_path, project / "game")] == [1, 1, 1]
    assert (project / "game/rules.py").exists()
