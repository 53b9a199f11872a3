"""Each of a project's generated tests fails on a fault that it is there to find, and says where."""

import subprocess
import sys

import pytest

from coworld_author import new_project
from tests.scaffolding.projects import own_tests
from tests.scaffolding.upgrades import edit

pytestmark = pytest.mark.slow

RULES, HOOKS, MANIFEST = "game/rules.py", "tests/test_rules.py", "coworld_manifest_template.json"
DEAL = "    def _deal(self)"


def added(method, value):
    return RULES, DEAL, f"    def {method}:\n        return {value}\n\n{DEAL}"


# The test that must fail; the file, its old text and the new; and what the failure must say.
FAULTS = {
    "public leak": (
        "no_view_changes",
        (RULES, "revealed=())", "revealed=[3] if self.turns_left == 2 else [])"),
        ["the public can learn", "$.view.chests[3] was", "seed 730190000 and 2 seats, on turn 10"],
    ),
    "leak to a seat": (
        "no_view_changes",
        (RULES, '"you": seat', '"you": seat, "hint": {"peeks": self.peeks[seat - 1]}'),
        ["can learn", "$.view.hint.peeks["],
    ),
    "leak in the deadline": (
        "no_view_changes",
        added("seconds_to_answer(self, usual)", "sum(self.chests)"),
        ["$.seconds"],
    ),
    "idle hook": ("no_view_changes", (HOOKS, "    seen = ", "    return\n    seen = "), ["never changed the game"]),
    "rare crash": (
        "random_games",
        (RULES, "        self.events = []\n", "        self.events = []\n        1 / (crowds[PASS] - 4)\n"),
        ["ZeroDivisionError", "and 4 seats, on turn"],
    ),
    "no legal draw": ("random_games", (HOOKS, "[*range(CHESTS), PASS]", "[99]"), ["refused every action"]),
    "seed shown": (
        "random_games",
        (RULES, 'int(config["turns"])', "3; self.observe = lambda _: {0: seed}"),
        ["shows the seed"],
    ),
    "score": ("random_games", (RULES, "round(coins, 2) for", "float('inf') for"), ["bad `scores`"]),
    "mover": ("random_games", (RULES, "range(len(self.coins)) if", "[0, 0] if"), ["distinct slots"]),
    "no time": ("random_games", added("seconds_to_answer(self, usual)", "0"), ["gives no time"]),
    "result": (
        "random_games",
        added("extra_results(self, tally)", "{'winner': 0}"),
        ["results.winner is not declared"],
    ),
    "event": ("random_games", (RULES, '"agent": seat', '"agent": seat + 1'), ["a slot as its `agent`"]),
    "fallback": (
        "baselines_and_silent",
        (RULES, "-> Pick:\n        return PASS", "-> Pick:\n        return 9"),
        ["for seat 0"],
    ),
    "baseline": ("baselines_and_silent", ("game/baseline.py", "return best", "return best + 1"), ["IllegalAction"]),
    "chance": ("seed_repeats", (RULES, "random.Random(seed)", "random.Random()"), ["random.Random(seed)", "$.views"]),
    "validate": ("validate_copes", (RULES, "type(action) is int and ", ""), ["TypeError", "when seat 0 sends null"]),
    "validate acts": (
        "validate_copes",
        (RULES, "if action == PASS:", "self.chests[0] += 1\n        if action == PASS:"),
        ["changed a view"],
    ),
    "readme": ("own_pages", ("README.md", "five chests", "six chests"), ["sync_docs.py"]),
    "protocol": ("the_protocols", ("docs/player_protocol.md", "403", "401"), ["sync_docs.py"]),
    "field": ("every_field", (RULES, '"you": seat', '"you": seat, "weather": 1'), ["['weather']"]),
    "default": ("the_defaults", (MANIFEST, '"default": 180', '"default": 60'), ["player_connect_timeout_seconds"]),
    "range": ("seat_a_roster", (MANIFEST, '"maxItems": 4', '"maxItems": 3'), ["outside the bounds of `tokens`"]),
}


def one_test(project, name):
    command = [sys.executable, "-m", "unittest", "discover", "-k", name]
    return subprocess.run(command, cwd=project, capture_output=True, text=True)


@pytest.fixture
def project(tmp_path):
    new_project(tmp_path / "game")
    return tmp_path / "game"


@pytest.mark.parametrize(("test", "change", "complaints"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found(project, test, change, complaints):
    edit(project / change[0], *change[1:])
    done = one_test(project, test)
    assert done.returncode == 1, done.stderr
    assert [text for text in complaints if text not in done.stderr] == [], done.stderr


def test_roles_must_have_the_platforms_shape(project):
    edit(project / MANIFEST, '"scores": {', '"roles": {}, "scores": {')
    edit(project / RULES, *added("extra_results(self, tally)", "{'roles': [''] * len(self.coins)}")[1:])
    assert "`roles` needs" in one_test(project, "random_games").stderr


def test_with_no_hooks_the_baselines_moves_find_what_the_baselines_do_not(project):
    (project / HOOKS).unlink()
    edit(project / RULES, "        self.events = []\n", "        self.events = []\n        1 / (crowds[PASS] - 3)\n")
    assert "ZeroDivisionError" in one_test(project, "random_games").stderr
    assert "OK (skipped=1)" in one_test(project, "no_view_changes").stderr


def test_a_policy_that_takes_the_turn_is_played_with_no_model_and_no_network(project, monkeypatch):
    monkeypatch.setenv("COWORLD_LLM_ENDPOINT", "unused")
    (project / "game/baseline.py").write_text("""
import os, socket

def act(view, turn):
    assert turn.slot == view["you"] and "COWORLD_LLM_ENDPOINT" not in os.environ
    with socket.create_server(("127.0.0.1", 0)) as own, socket.socket() as client:
        try:
            client.connect(own.getsockname())
        except OSError:
            return 0
""")
    done = one_test(project, "baselines_and_silent")
    assert done.returncode == 0, done.stderr


@pytest.mark.long
def test_a_checkout_with_autocrlf_passes_its_tests_and_builds_its_viewer(project, tmp_path):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "core.autocrlf=true"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"], ["clone", "-q", ".", "../clone"]):
        subprocess.run([*git, *arguments], cwd=project, check=True, capture_output=True)
    subprocess.run([tmp_path / "clone/tools/build_replay_viewer.sh", tmp_path / "viewer"], check=True)
    for page in (tmp_path / "clone").glob("**/*.md"):
        assert b"\r" not in page.read_bytes()
        # An editor may still save a page in its own way.
        page.write_bytes(b"\xef\xbb\xbf" + page.read_bytes().replace(b"\n", b"\r\n"))
    done = own_tests(tmp_path / "clone")
    assert (done.returncode, "skipped" in done.stderr) == (0, False), done.stderr
