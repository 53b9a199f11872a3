"""A generated game-hosted game, given players that misbehave."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from coworld_author.commands.run import run
from coworld_author.scaffold.project import new_project
from tests.scaffolding.projects import manifest_of

pytestmark = pytest.mark.slow

TURNS = 12
SOUND = "def act(view):\n    print('private words')\n    return 0\n"

# A file or a folder's files; the fallbacks that it is owed; and what its log must say.
PLAYERS = {
    "sound": (SOUND, 0, "private words"),
    "folder": (
        {"main.py": "from helper import act", "helper.py": SOUND + "print(open('data').read())", "data": "weights"},
        0,
        "weights",
    ),
    "no-entry-point": ({"player.py": SOUND}, TURNS, "no main.py"),
    "empty": ("", TURNS, "defines no function"),
    "garbage": ("\0\1{", TURNS, "not valid Python"),
    "raises": ("def act(view):\n    return 0 // (view['turns_left'] - 10)", 10, "ZeroDivisionError"),
    "illegal": ("def act(view):\n    return 99", TURNS, "was refused"),
    "spins": ("def act(view):\n    while True: pass", TURNS, "used up its CPU time"),
    "shouts": ("print('x' * 3_000_000)\n" + SOUND, 0, "rest of the output was dropped"),
    "long-answer": ("def act(view):\n    return 'x' * 1_000_000", TURNS, "an answer of more than"),
    "writes": ("with open('notes', 'w') as file:\n    file.write('x')", TURNS, "File too large"),
    "greedy": ("held = bytearray(200 * 2**20)\n" + SOUND, TURNS, "MemoryError"),
}
if sys.platform == "darwin":
    del PLAYERS["greedy"]

NOSY = """
import os, threading

def attempt(name, action):
    try:
        action()
        print(name, "allowed")
    except (PermissionError, BlockingIOError, RuntimeError):
        print(name, "denied")

attempt("own-file", lambda: open("file").read())
attempt("tokens", lambda: open("/coworld/config.json").read())
attempt("staged-rival", lambda: open("/coworld/players/1/file").read())
attempt("running-rival", lambda: open("../1/file").read())
attempt("logs", lambda: os.listdir("/coworld/logs"))
attempt("results", lambda: open("/coworld/results.json", "w"))
attempt("rules", lambda: open("/app/game/rules.py", "a"))
attempt("game-environment", lambda: open(f"/proc/{os.getppid()}/environ").read())
attempt("signal", lambda: os.kill(os.getppid(), 0))
attempt("fork", lambda: os.fork() or os._exit(0))
attempt("thread", lambda: threading.Thread().start())
assert not [name for name in os.environ if name.startswith(("COGAME", "COWORLD"))]

def act(view):
    return 0
"""


def play(folder, sources, runtime, **config):
    """Play one episode with a seat for each source, and return its folder."""
    project = folder / "game"
    new_project(project, player_runtime="game-hosted", seats=len(sources))
    manifest = manifest_of(project)
    manifest["game"]["runnable"]["env"]["SEAT_CPU_SECONDS"] = "1"
    manifest["certification"]["game_config"] |= {"turn_timeout_seconds": 50} | config
    (project / "coworld_manifest_template.json").write_text(json.dumps(manifest))
    players = [folder / f"player-{slot}" for slot in range(len(sources))]
    for player, source in zip(players, sources, strict=True):
        files = {player: source} if isinstance(source, str) else {player / name: text for name, text in source.items()}
        for file, text in files.items():
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)
    report = run(project, list(map(str, players)), runtime=runtime, output_dir=folder / "out")
    return folder / "out/episodes" / report.episodes[0].name


def fallbacks(episode):
    return json.loads((episode / "results.json").read_text())["fallbacks"]


def seat_log(episode, slot):
    return (episode / f"logs/policy_agent_{slot}.log").read_text()


def game_log(episode):
    return "".join(file.read_text() for file in episode.glob("logs/game.*"))


@pytest.mark.long
def test_each_fault_costs_only_its_own_seat_and_is_told_only_to_it(tmp_path):
    episode = play(tmp_path, [source for source, _, _ in PLAYERS.values()], "process")
    assert dict(zip(PLAYERS, fallbacks(episode), strict=True)) == {name: case[1] for name, case in PLAYERS.items()}
    for slot, (name, (_, _, told)) in enumerate(PLAYERS.items()):
        assert told in seat_log(episode, slot), name
        assert told not in game_log(episode), name
        assert len(seat_log(episode, slot)) < 2**20 + 100, name
    assert "seats are NOT isolated" in game_log(episode)
    assert "Traceback" not in game_log(episode)
    statuses = json.loads((episode / "player_status.json").read_text())["players"]
    clean = {name for name, status in zip(PLAYERS, statuses, strict=True) if status["exit_code"] == 0}
    assert clean == {"sound", "folder", "illegal", "shouts"}


@pytest.mark.parametrize(
    ("source", "wait"),
    [
        ("import time\ntime.sleep(3600)", "player_connect_timeout_seconds"),
        ("import time\ndef act(view):\n    time.sleep(3600)", "turn_timeout_seconds"),
    ],
    ids=["loading", "acting"],
)
def test_a_player_that_hangs_is_played_for_and_stopped(tmp_path, source, wait):
    episode = play(tmp_path, [source], "process", **{wait: 0.2})
    assert fallbacks(episode) == [TURNS]
    assert "still running when the episode ended" in seat_log(episode, 0)


def test_a_player_that_answered_to_the_end_is_given_time_to_exit(tmp_path):
    episode = play(tmp_path, ["import atexit, time\natexit.register(time.sleep, 2.5)\n" + SOUND], "process")
    assert json.loads((episode / "player_status.json").read_text())["players"][0]["exit_code"] == 0


def test_folders_nested_too_deep_to_remove_do_not_cost_the_results(tmp_path):
    nests = "import os\nprint(os.getcwd())\nfor _ in range(1200):\n    os.mkdir('a')\n    os.chdir('a')\n"
    episode = play(tmp_path, [nests + SOUND], "process")
    scratch = Path(seat_log(episode, 0).splitlines()[0]).parent
    assert scratch.name.startswith("seats-")
    subprocess.run(["rm", "-rf", scratch], check=True)
    assert fallbacks(episode) == [0]
    assert "Traceback" not in game_log(episode)


def test_in_a_container_a_seat_reaches_only_its_own_files(tmp_path, docker_engine):
    episode = play(tmp_path, [NOSY, SOUND], "docker")
    assert fallbacks(episode) == [0, 0], seat_log(episode, 0)
    assert "seats are isolated" in game_log(episode)
    assert [line for line in seat_log(episode, 0).splitlines() if line.endswith("allowed")] == ["own-file allowed"]
    assert seat_log(episode, 0).count("denied") == NOSY.count('attempt("') - 1
