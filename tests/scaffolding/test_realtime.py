"""The real-time scaffold's clock, over real sockets and pipes."""

import contextlib
import json
import threading

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed

from coworld_author import certify, new_project, run, validate
from tests.scaffolding.projects import manifest_of
from tests.scaffolding.upgrades import edit
from tests.support.table import PATIENCE, answer, receive, tables

pytestmark = pytest.mark.slow

STILL, RIGHT, UP, STOP = [0, 0], [1, 0], [0, -1], "stop"
# The starter game, in which a test says when the game ends. Views show what was played, and [1, 1] is legal only once.
PROBE = """

class Game(Game):
    played = None

    def public_view(self):
        return {**super().public_view(), "played": self.played}

    def observe(self, seat):
        return {**super().observe(seat), "ballast": "x" * 4000}

    def validate(self, seat, action):
        if action == [1, 1] and self.played and self.played[seat] == action:
            raise IllegalAction("not twice in a row")
        return action if action == "stop" else super().validate(seat, action)

    def step(self, actions):
        self.played = list(actions.values())
        if "stop" in self.played:
            self.ticks = self.tick
        else:
            super().step(actions)
"""
# Its first thought lasts many ticks: more frames than a pipe or a socket's usual queue holds.
SLOW = """
import time

seen = []

def act(view):
    seen.append(view["tick"])
    print("asked on tick", view["tick"])
    if len(seen) == 1:
        time.sleep(2)
    return [1, 0] if len(seen) == 1 else "stop"
"""


def probe_project(folder, **choices):
    new_project(folder, name="probe", kind="realtime", **choices)
    with (folder / "game/rules.py").open("a") as rules:
        rules.write(PROBE)
    return folder


@pytest.fixture
def start(tmp_path, made_once):
    with tables(made_once("realtime-probe", probe_project), tmp_path) as start:
        usual = {"ticks": 100_000, "ticks_per_second": 50, "countdown_seconds": 0}
        yield lambda seats, **fields: start(seats, **usual | fields)


def until_played(seat, slot, action):
    """Read on to the first frame in which this slot has played this action."""
    for _ in range(50 * PATIENCE):
        frame = receive(seat)
        if frame["type"] == "turn" and frame["view"]["played"] and frame["view"]["played"][slot] == action:
            return frame
    raise AssertionError(f"seat {slot} never played {action}")


def test_the_clock_runs_on_past_a_silent_and_a_flooding_seat_while_one_action_holds(start):
    table = start(3)
    steady, _, flooding = map(table.sit, range(3))

    def flood():
        with contextlib.suppress(ConnectionClosed):
            while True:
                answer(flooding, 0, UP)

    thread = threading.Thread(target=flood, daemon=True)
    thread.start()
    answer(steady, 0, RIGHT)
    first = until_played(steady, 0, RIGHT)["turn"]
    until_played(steady, 2, UP)
    assert [receive(steady)["view"]["played"] for _ in range(20)] == [[RIGHT, STILL, UP]] * 20
    answer(steady, 0, STOP)
    results = table.finish()
    thread.join(PATIENCE)
    assert results["fallbacks"][:2] == [first - 1, results["turns"]]


def test_a_held_action_is_dropped_when_it_becomes_illegal_and_when_its_seat_leaves(start):
    table = start(2)
    watcher, seat = table.sit(0), table.sit(1)
    answer(seat, 0, [1, 1])
    until_played(seat, 1, [1, 1])
    refusal, *later = (receive(seat) for _ in range(6))
    assert (refusal["type"], refusal["message"]) == ("error", "not twice in a row")
    assert [frame["view"]["played"][1] for frame in later] == [STILL] * 5
    answer(seat, 0, UP)
    until_played(watcher, 1, UP)
    seat.close()
    until_played(watcher, 1, STILL)
    back = table.sit(1, before_play=False)
    assert [receive(back)["view"]["played"][1] for _ in range(5)] == [STILL] * 5


def test_in_lockstep_each_action_lands_on_the_tick_that_it_answers(start):
    table = start(1, lockstep=True, ticks=4)
    seat = table.sit(0)
    played = []
    for tick, action in enumerate([RIGHT, UP, UP, STILL]):
        played.append(receive(seat)["view"]["played"])
        answer(seat, tick, action)
    assert played == [None, [RIGHT], [UP], [UP]]
    assert table.finish()["fallbacks"] == [0]


@pytest.mark.parametrize("player_runtime", ["platform-hosted", "game-hosted"])
def test_a_slow_player_is_asked_about_the_newest_tick(tmp_path, player_runtime):
    project = probe_project(tmp_path / "game", player_runtime=player_runtime, seats=1)
    (project / "game/baseline.py").write_text(SLOW)
    edit(project / "coworld_manifest_template.json", '"ticks": 100,', '"ticks": 10000,')
    report = run(project, runtime="process", output_dir=tmp_path / "out")
    episode = tmp_path / "out/episodes" / report.episodes[0].name
    log = (episode / "logs/policy_agent_0.log").read_text()
    first, second, *_ = (int(line.split()[-1]) for line in log.splitlines() if line.startswith("asked on"))
    # A fallback is played until the first answer is in, so it counts the ticks that passed in that thought.
    passed = json.loads((episode / "results.json").read_text())["fallbacks"][0]
    assert second - first > (passed - first) * 0.6


@pytest.mark.long
def test_keys_and_a_drag_steer_until_they_are_let_go(start, browser_page):
    page, table = browser_page, start(2, ticks_per_second=20)
    watcher = table.sit(1)
    page.set_viewport_size({"width": 360, "height": 400})
    page.goto(f"http://127.0.0.1:{table.port}/client{table.seat_path(0)}")
    expect(page.get_by_role("status")).to_have_text("In play", timeout=PATIENCE * 1000)
    keyboard, mouse = page.keyboard, page.mouse

    def drag():
        mouse.move(180, 200)
        mouse.down()
        mouse.move(120, 205)

    for do, action in [
        (lambda: keyboard.down("ArrowDown"), [0, 1]),
        (lambda: keyboard.down("a"), [-1, 1]),
        (lambda: keyboard.up("ArrowDown"), [-1, 0]),
        (lambda: page.evaluate("window.dispatchEvent(new Event('blur'))"), STILL),
        (drag, [-1, 0]),
        (lambda: mouse.move(120, 80), UP),
        (mouse.up, STILL),
    ]:
        do()
        until_played(watcher, 0, action)
    assert page.evaluate("[document.documentElement.scrollHeight > innerHeight, scrollY]") == [True, 0]
    expect(page.locator(".turn")).to_contain_text("0:")


@pytest.mark.long
@pytest.mark.parametrize("player_runtime", ["platform-hosted", "game-hosted"])
def test_lockstep_exposes_chance_that_only_play_sets_off(tmp_path, player_runtime):
    project = tmp_path / "game"
    new_project(project, kind="realtime", player_runtime=player_runtime, seats=1)
    edit(project / "game/rules.py", "PUSH - WEIGHT * fly.load", "PUSH + random.SystemRandom().randrange(99)")
    manifest = manifest_of(project)
    manifest["certification"]["game_config"] |= {"ticks": 12, "countdown_seconds": 0}
    (project / "coworld_manifest_template.json").write_text(json.dumps(manifest))
    report = certify(project, runtime="process", select=["seed.trajectory"], output_dir=tmp_path / "out")
    (check,) = (check for check in report.checks if check.id == "seed.trajectory")
    assert [finding.episode[:-2] for finding in check.findings] in (["lockstep"], ["same-actions"])


def test_settings_that_name_nothing_in_the_manifest_are_warned_of(tmp_path):
    new_project(tmp_path / "game", kind="realtime")
    edit(tmp_path / "game/coworld-author.toml", "{ lockstep = true }", "{ lockstep = 1, lock_step = true }")
    edit(tmp_path / "game/coworld-author.toml", '"standard"', '"standrad"')
    (check,) = (check for check in validate(tmp_path / "game").checks if check.id == "manifest.settings")
    said = " ".join(finding.message for finding in check.findings)
    assert all(words in said for words in ("No variant is called", "refuses that value", "has no such key"))
