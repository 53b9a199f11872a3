"""What the plumbing offers rules and players, and how it meets their faults, over real sockets."""

import json
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from coworld_author import new_project, run
from tests.scaffolding.upgrades import edit
from tests.support.table import FOREVER, PATIENCE, answer, close_code, receive, tables

pytestmark = pytest.mark.slow

# The starter game, with every optional part of the interface and some bugs for a seat to set off.
PROBE = """

class Game(Game):
    def __init__(self, seats, seed, config):
        super().__init__(seats, seed, config)
        self.config = config

    def meet_players(self, names):
        self.names = names

    def _view(self, revealed):
        return {**super()._view(revealed), "names": self.names, "agents": self.config.get("num_agents")}

    def observe(self, seat):
        return {**super().observe(seat), "padding": "x" * self.config.get("padding", 0) * seat}

    def public_view(self):
        return {**super().public_view(), "padding": "x" * self.config.get("padding", 0)}

    def seconds_to_answer(self, usual):
        return self.config.get("deadlines", {}).get(str(self.turns_left), usual)

    def validate(self, seat, action):
        match action:
            case ["key", words]:
                return {}[words]
            case ["attribute", words]:
                return getattr(self, words)
            case ["typo", _]:
                return self.chest_list
            case float():
                return action
            case 4:
                raise IllegalAction("that chest is locked")
        return super().validate(seat, action)

    def extra_results(self, tally):
        return {"tally": tally._asdict(), "scores": "not the rules' to replace"}
"""

LEARNER = """
def act(view, turn):
    assert (turn.slot, list(turn.names)) == (view["you"], view["names"]) and 0 < turn.seconds_left() <= 3600
    turn.source = "second_try" if turn.refused else "first_try"
    # It learns on turn 0, never on turn 1, and needs no lesson after that.
    if turn.number == 0:
        return 0 if turn.refused == "that chest is locked" else 4
    return 4 if turn.number == 1 else 0
"""


def probe_project(folder, **choices):
    new_project(folder, name="probe", **choices)
    with (folder / "game/rules.py").open("a") as rules:
        rules.write(PROBE)
    (folder / "game/baseline.py").write_text(LEARNER)
    edit(folder / "coworld_manifest_template.json", '"scores": {', '"tally": {}, "scores": {')
    return folder


@pytest.fixture
def start(tmp_path, made_once):
    with tables(made_once("probe-project", probe_project), tmp_path) as start:
        yield start


def asked(seat, turn):
    frame = receive(seat)
    assert (frame["type"], frame["turn"], frame["act"]) == ("turn", turn, True)
    return frame


def test_a_bug_in_validate_is_logged_once_without_the_seats_words_and_costs_it_nothing(start):
    table = start(1, turns=5)
    seat = table.sit(0)
    for turn, bug in enumerate(["key", "key", "attribute", "typo", "typo"]):
        asked(seat, turn)
        answer(seat, turn, [bug, "private_words"])
    assert receive(seat)["type"] == "final"
    results = table.finish(tracebacks=3)
    assert (results["fallbacks"], results["tally"]["moves"]) == ([0], [0])
    assert table.log.count("error in the game's rules") == 3
    assert "private_words" not in table.log
    assert "\nKeyError\n" in table.log and "no attribute 'chest_list'" in table.log


def test_a_number_that_no_replay_can_hold_is_refused_though_the_rules_accept_it(start):
    table = start(1, turns=1)
    seat = table.sit(0)
    asked(seat, 0)
    seat.send('{"turn": 0, "action": 1e999}')
    assert "finite" in receive(seat)["message"]
    assert table.finish()["fallbacks"] == [1]


def test_joining_again_does_not_make_an_idle_seat_worth_waiting_for(start):
    table = start(turns=2, idle_after_missed_turns=1, deadlines={"2": 2})
    table.sit(1)
    rival = table.sit(0)
    asked(rival, 0)
    answer(rival, 0, 0)
    asked(rival, 1)
    asked(table.sit(1, before_play=False), 1)
    answer(rival, 1, 0)
    assert table.finish()["fallbacks"][1] == 2


def test_a_seat_that_first_joins_late_is_waited_for(start):
    table = start(turns=3, idle_after_missed_turns=1, player_connect_timeout_seconds=2)
    early = table.sit(0)
    for turn in range(2):
        asked(early, turn)
        answer(early, turn, 0)
    asked(early, 2)
    late = table.sit(1, before_play=False)
    answer(early, 2, 0)
    assert early.ping().wait(PATIENCE)
    answer(late, 2, 0)
    assert table.finish()["fallbacks"] == [0, 2]


def test_rules_set_a_deadline_see_names_and_add_results_and_events(start, tmp_path_factory):
    events = tmp_path_factory.mktemp("events") / "events.json"
    fields = {"turns": 3, "deadlines": {"3": 0.1, "2": 0.2}, "num_agents": 9, "players": []}
    table = start(1, env={"COGAME_EVENTS_URI": events.as_uri()}, **fields)
    seat = table.sit(0)
    frames = [asked(seat, turn) for turn in range(3)]
    assert [frame["seconds"] for frame in frames] == [0.1, 0.2, FOREVER]
    assert (frames[0]["view"]["names"], frames[0]["view"]["agents"]) == (["Seat 0"], 1)
    seat.send(json.dumps({"turn": 2, "action": 1, "source": "Not <plain>"}))
    results = table.finish()
    assert results["tally"] == {"moves": [1], "fallbacks": [2], "sources": [{}]}
    assert [json.loads(line) for line in events.read_text().splitlines()] == [
        {"kind": "fallback", "agent": 0, "tick": 0},
        {"kind": "pick", "agent": 0, "chest": 1, "coins": results["scores"][0], "tick": 2},
        {"kind": "end", "scores": results["scores"], "tick": 3},
    ]


def test_tries_are_given_only_when_asked_for_and_run_out(start):
    table = start(1, turns=2)
    seat = table.sit(0)
    asked(seat, 0)
    answer(seat, 0, 4)
    assert receive(seat) == {"type": "error", "turn": 0, "message": "that chest is locked", "retry": False}
    asked(seat, 1)
    for _ in range(20):
        seat.send(json.dumps({"turn": 1, "action": 4, "retry": True}))
    assert [receive(seat)["retry"] for _ in range(20)] == [True] * 19 + [False]
    assert table.finish()["fallbacks"] == [2]


@pytest.mark.parametrize("player_runtime", ["platform-hosted", "game-hosted"])
def test_a_policy_sees_its_turn_and_gets_one_more_try(tmp_path, player_runtime):
    project = probe_project(tmp_path / "game", player_runtime=player_runtime)
    edit(project / "coworld_manifest_template.json", '"turn_timeout_seconds": 2,', '"turn_timeout_seconds": 50,')
    run(project, runtime="process", output_dir=tmp_path / "out")
    [results] = tmp_path.glob("out/episodes/*/results.json")
    sources = {"second_try": 1, "first_try": 10}
    assert json.loads(results.read_bytes())["tally"] == {
        "moves": [11, 11],
        "fallbacks": [1, 1],
        "sources": [sources] * 2,
    }


@pytest.mark.parametrize("path", ["/global", "/player"])
def test_a_peer_that_does_not_read_is_kept_only_so_much_and_then_gets_the_newest_frame(start, path):
    turns = 120
    table = start(turns=turns, padding=250_000, idle_after_missed_turns=1, deadlines={str(turns): 2})
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 * 1024)
    narrow.connect(("127.0.0.1", table.port))
    url = f"ws://127.0.0.1:{table.port}{table.seat_path(1) if path == '/player' else path}"
    with connect(url, sock=narrow, max_queue=1) as deaf:
        if path == "/global":
            table.sit(1).close()
        seat = table.sit(0)
        for turn in range(turns - 1):
            asked(seat, turn)
            answer(seat, turn, 0)
        asked(seat, turns - 1)
        read = 1
        while receive(deaf).get("turn") != turns - 1:
            read += 1
        assert read < turns / 2
        answer(seat, turns - 1, 0)
        assert receive(deaf)["type"] == "final"
        assert close_code(deaf) == 1000
    table.finish()


@pytest.mark.long
def test_a_person_tries_a_refused_move_again_in_a_seat_numbered_as_in_the_views(start, browser_page):
    table, page = start(1, turns=1), browser_page
    page.goto(f"http://127.0.0.1:{table.port}/client{table.seat_path(0)}")
    for status, key in (("Your move", "5"), ("Refused: that chest is locked. Try again", "2")):
        expect(page.locator("#status")).to_have_text(status, timeout=PATIENCE * 1000)
        expect(page.locator(".number")).to_have_text("0")
        page.keyboard.press(key)
    assert table.finish()["fallbacks"] == [0]
    assert table.replay()["frames"][1]["actions"] == [1]


def test_a_policy_that_fell_behind_answers_only_the_newest_turn(made_once):
    script = """
import json
from plumbing.policy import answer_turns

def frame(turn):
    return json.dumps({"type": "turn", "turn": turn, "act": True, "seconds": 1, "view": {"n": turn}})

waiting = [frame(0)]

def slow(view):
    waiting.extend([] if view["n"] else [frame(1), frame(2), frame(3)])
    return view["n"]

answer_turns(lambda wait: waiting.pop(0) if waiting else None, print, slow)
"""
    project = made_once("probe-project", probe_project)
    done = subprocess.run([sys.executable, "-c", script], cwd=project, capture_output=True, text=True, check=True)
    assert [json.loads(line) for line in done.stdout.splitlines()] == [{"turn": n, "action": n} for n in (0, 3)]
