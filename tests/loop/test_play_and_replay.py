"""`play` and `replay`, with a real browser in the person's place."""

import contextlib
import gzip
import json
import shutil
import signal
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from websockets.sync.client import connect

from coworld_author.cli import main
from tests.support.command_line import start
from tests.support.specimen import REPOSITORY, write_project

pytestmark = pytest.mark.slow

PATIENCE_MS = 60_000


@contextlib.contextmanager
def serving(*arguments):
    """The running command, and the first link that it prints."""
    process = start(*arguments, "--runtime", "process")
    try:
        line = process.stdout.readline()
        assert "http://" in line, process.communicate(timeout=60)
        yield process, line.split()[-1]
    finally:
        process.terminate()
        process.communicate(timeout=60)


def listening_on(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return {link.laddr.ip for member in family for link in member.net_connections() if link.status == "LISTEN"}


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.long
def test_a_person_plays_a_turn_in_the_browser_and_watches_the_replay(tmp_path, browser_page):
    page = browser_page
    project, episode = shutil.copytree(REPOSITORY / "example_game", tmp_path / "game"), tmp_path / "out/episodes/play"
    template = project / "coworld_manifest_template.json"
    manifest = json.loads(template.read_text())
    manifest["certification"]["game_config"]["turns"] = 1
    template.write_text(json.dumps(manifest))

    with serving("play", project, "--seat", 1, "-o", tmp_path / "out") as (process, link):
        assert listening_on(process) == {"127.0.0.1"}
        page.goto(link)
        expect(page.locator("#status")).to_have_text("Your move", timeout=PATIENCE_MS)
        page.keyboard.press("Space")
        expect(page.locator("#status")).to_have_text("The game is over", timeout=PATIENCE_MS)
        assert process.wait(60) == 0
        assert "seat 1, person: " in process.stdout.read()
    assert json.loads((episode / "results.json").read_text())["fallbacks"] == [0, 0]
    assert json.loads((episode / "config.json").read_text())["turn_timeout_seconds"] >= 60

    with serving("replay", project, tmp_path / "out") as (process, link):
        assert listening_on(process) == {"127.0.0.1"}
        page.goto(link)
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("person", timeout=PATIENCE_MS)


def test_stopping_play_ends_the_game_and_its_players(tmp_path):
    arguments = ["play", write_project(tmp_path / "game"), "--keep-timeouts", "-o", tmp_path / "out"]
    with serving(*arguments) as (process, link):
        assert httpx.get(link, trust_env=False).status_code == 200
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert children and [child for child in children if child.is_running()] == []
    assert json.loads((tmp_path / "out/episodes/play/config.json").read_text())["turn_timeout_seconds"] == 2


def test_a_game_that_is_its_own_viewer_is_given_the_replay_unpacked(tmp_path):
    (tmp_path / "saved.gz").write_bytes(gzip.compress(b'{"turns": []}'))
    with serving("replay", write_project(tmp_path / "game"), tmp_path / "saved.gz") as (process, link):
        assert urlsplit(link).path == "/client/replay"
        with connect(f"ws://{urlsplit(link).netloc}/replay", proxy=None) as socket:
            assert socket.recv(60) == b'{"turns": []}'
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@pytest.mark.parametrize("arguments", [["play"], ["replay", "seat_file.py"]])
def test_a_game_that_does_not_start_is_explained_with_its_log(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(write_project(tmp_path, "dies-at-start"))
    done = invoke(arguments[0], ".", *arguments[1:], "--runtime", "process")
    assert done.exit_code == 1
    assert "exited with status 1" in done.stderr
    assert "this config is not supported" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "game", "code", "says"),
    [
        ("play . --seat 2", {}, 2, "seats 0 to 1"),
        ("play . --seat 0 --watch", {}, 2, "one of the two"),
        ("play . a b c", {}, 2, "3 players were given for 1 free seat"),
        ("play .", {"hosted": True}, 2, "game-hosted"),
        ("play .", {"edit": lambda manifest: manifest.pop("variants")}, 1, "coworld-author validate"),
        ("replay . nowhere", {}, 2, "does not exist"),
        ("replay . .", {}, 2, "holds no replay"),
        ("replay . empty", {}, 2, "is empty"),
        ("replay . cut.gz", {}, 2, "cut short"),
        ("replay . http://127.0.0.1:9/replay", {}, 2, "Download it"),
    ],
)
def test_refusals(tmp_path, monkeypatch, arguments, game, code, says):
    monkeypatch.chdir(write_project(tmp_path, **game))
    (tmp_path / "empty").touch()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"{}")[:-6])
    done = invoke(*arguments.split(), "--runtime", "process")
    assert done.exit_code == code
    assert says in done.stderr
