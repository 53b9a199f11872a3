"""Everything that a build does without Docker."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from click.testing import CliRunner

from coworld_author.build.commands import Stopped
from coworld_author.build.errors import BuildError
from coworld_author.build.project import DEFAULT_VERSION, build_project
from coworld_author.cli.project import build_command
from coworld_author.commands.validate import validate
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.manifest.source import load_source
from tests.manifest import samples
from tests.manifest.samples import edited, game_hosted, project, template, write
from tests.support.oracle import official_refusals

HOOK = "tools/build_replay_viewer.sh"
WAITING_HOOK = "#!/bin/sh\nsleep 600 &\necho $! > sleeper\nwait\n"


@pytest.fixture
def game(tmp_path):
    changes = {"game.replay_viewer": {"bundle": "build/viewer"}, "reporter": [samples.wasm_reporter()]}
    files = {HOOK: samples.HOOK, "viewer/index.html": "<p>", "players/bot/main.py": "1", "recap.wasm": b"\0asm"}
    return project(tmp_path / "a gamé: one", edited(game_hosted(template(), "players/bot"), changes), files)


def build(folder, version="1.2", **options):
    options = {"with_images": False, "progress": lambda line: None} | options
    return build_project(load_source(folder), folder / "dist", version=version, **options)


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_built_folder_is_complete(game):
    built = build(game)
    document = json.loads(built.read_text())
    assert (document["game"]["version"], document["game"]["runnable"]["image"]) == ("1.2", "tiny:latest")
    assert {"build/viewer/index.html", "players/bot/main.py", "recap.wasm"} <= set(contents(game / "dist"))
    assert validate([built]).verdict == "pass"
    assert official_refusals([built]) == [None]


def test_a_repeat_changes_nothing_and_a_windows_template_builds_the_same(game):
    first = contents(build(game).parent)
    path = game / "coworld_manifest_template.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert contents(build(game).parent) == first


def test_versions(game):
    assert json.loads(build(game, None).read_text())["game"]["version"] == DEFAULT_VERSION
    with pytest.raises(UsageError, match="PEP 440"):
        build(game, "soon")


def test_a_rebuild_removes_its_own_stale_files_and_no_others(game):
    write(game, {"players/bot/old.py": "2"})
    dist = build(game).parent
    write(dist, {"notes.txt": "mine", "players/bot/mine.py": "mine too", "players/bot/main.py": "edited"})
    (game / "players/bot/old.py").unlink()
    project(game, game_hosted(template(), "players/bot"))
    said = []
    build(game, progress=said.append)
    (aside,) = (dist / ".replaced").iterdir()
    assert contents(dist / "players/bot") == {"main.py": b"1"}
    assert not (dist / "build").exists()
    assert (dist / "notes.txt").read_text() == "mine"
    assert contents(aside / "players/bot") == {"mine.py": b"mine too", "main.py": b"edited"}
    assert aside.name in said[-1]


@pytest.mark.parametrize(
    ("hook", "words", "log"),
    [
        ('#!/bin/sh\nmkdir -p "$1"; echo half > "$1/index.html"; echo broke >&2; exit 3\n', "status 3", "broke"),
        ('#!/bin/sh\nmkdir -p "$1"\n', "no index.html", ""),
        ("#!/bin/sh\r\nexit 0\r\n", "cannot be started", ""),
    ],
)
def test_a_failed_build_leaves_the_output_as_it_was(game, hook, words, log):
    with pytest.raises(BuildError, match=words) as caught:
        build(write(game, {HOOK: hook}))
    assert caught.value.log == log
    assert not (game / "dist").exists()
    before = contents(build(write(game, {HOOK: samples.HOOK})).parent)
    with pytest.raises(BuildError):
        build(write(game, {HOOK: hook}), "2.0")
    assert contents(game / "dist") == before


def test_a_failure_while_moving_files_is_rolled_back(game):
    build(project(game, game_hosted(template(), "players/bot")))
    before = contents(write(game / "dist", {"z": "a file where a folder must go"}))
    with pytest.raises(CannotJudgeError):
        build(project(game, edited(template(), {"game.replay_viewer": {"bundle": "z/viewer"}})))
    assert contents(game / "dist") == before


def test_a_viewer_may_share_the_manifests_folder(game):
    built = build(
        project(game, edited(game_hosted(template(), "players/bot"), {"game.replay_viewer": {"bundle": "."}}))
    )
    assert {"index.html", "players/bot/main.py"} <= set(contents(built.parent))


def test_builds_into_one_folder_take_turns(game):
    with ThreadPoolExecutor(3) as pool:
        (built,) = set(pool.map(build, [game] * 3))
    assert validate([built]).verdict == "pass"
    assert not (game / "dist/.replaced").exists()


def test_what_cannot_be_built_is_refused_with_its_cause(game):
    with pytest.raises(UsageError, match="not a template"):
        build_project(load_source(build(game)), game / "other", version=None, progress=print)
    with pytest.raises(UsageError, match="overwrite the project"):
        build_project(load_source(game), game, version=None, progress=print)
    with pytest.raises(BuildError, match="player file absent does not exist"):
        build(project(game, game_hosted(template(), "absent")))
    with pytest.raises(BuildError, match=r"json:\d+:\d+: .*matches no Compose service"):
        build(project(game, edited(template(), {"player.0.image": "{{OTHER_IMAGE}}"})))
    (game / "compose.yaml").unlink()
    with pytest.raises(BuildError, match=r"no compose\.yaml"):
        build(game)


def test_the_command_refuses_a_bad_template_at_its_line(tmp_path):
    result = CliRunner().invoke(build_command, [str(project(tmp_path, edited(template(), {"game.owner": 5})))])
    assert isinstance(result.exception, BuildError)
    assert "coworld_manifest_template.json:10:14: `game.owner` is 5" in result.exception.message


def sleeper(game):
    """The hook's grandchild, once it has started: reading the FIFO waits for the hook to write."""
    return psutil.Process(int((game / "sleeper").read_text()))


def ends(process):
    try:
        process.wait(5)
    except psutil.TimeoutExpired:
        return process.status() == psutil.STATUS_ZOMBIE  # A container may have no init to reap it.
    return True


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_children_and_leaves_nothing(game, number):
    os.mkfifo(write(game, {HOOK: WAITING_HOOK}) / "sleeper")
    script = (
        "import signal, sys; from pathlib import Path; from coworld_author.build.project import build_project;"
        "from coworld_author.manifest.source import load_source; game = Path(sys.argv[1]);"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "build_project(load_source(game), game / 'dist', version=None, with_images=False, progress=print)"
    )
    with subprocess.Popen([sys.executable, "-c", script, game], stderr=subprocess.DEVNULL) as builder:
        child = sleeper(game)
        builder.send_signal(number)
    assert builder.returncode == -number
    assert ends(child)
    assert not (game / "dist").exists()


@pytest.mark.slow
def test_a_build_on_another_thread_can_be_stopped(game):
    os.mkfifo(write(game, {HOOK: WAITING_HOOK}) / "sleeper")
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(build, game, stop=stop)
        child = sleeper(game)
        stop.set()
    assert isinstance(building.exception(), Stopped)
    assert ends(child)


def test_a_build_log_reaches_the_terminal_as_text(game, monkeypatch):
    def fail(*_, **__):
        raise BuildError("It did not build.", log="\x1b]0;title\x07step 3")

    monkeypatch.setattr("coworld_author.build.project.build_project", fail)
    shown = CliRunner().invoke(build_command, [str(game)]).output
    assert "\\x1b]0;title\\x07step 3" in shown
