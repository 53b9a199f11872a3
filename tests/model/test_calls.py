"""Calls that hosted always refuses, and the fallbacks that a model explains."""

import pytest

from coworld_author.evidence.model_calls import MODEL_CALLS, Rule
from tests.model.made_calls import ModelRun, answered, refused
from tests.support.specimen import manifest


@pytest.fixture
def run(tmp_path):
    return ModelRun(tmp_path)


@pytest.mark.trips("model.calls")
@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        (Rule.STREAM, "Leave `stream` out"),
        (Rule.MODEL_NAME, "OpenRouter slug"),
        (Rule.MODEL_NOT_ALLOWED, "[model] allowed"),
        (Rule.SLOT_HEADER, "counted from 0"),
        (Rule.BODY, "JSON object"),
        (Rule.ROUTE, "already ends in /v1"),
    ],
)
def test_a_player_in_two_seats_and_two_episodes_has_one_finding(run, rule, remedy):
    for kinds in ("model-offered", "league"):
        run.played(kinds, [refused(rule, caller=slot, seat=slot) for slot in (0, 1, 0, 1)])
    (finding,) = run.result("model.calls").findings
    assert (finding.severity, finding.episode, finding.also_in) == ("fail", "model-offered-0", ["league-1"])
    assert finding.message.startswith("Player baseline ")
    assert remedy in finding.remedy


NEWS, BID = "Announce the news of this round", "Choose a bid"
HISTORIES = {
    "probes once": ("pass", [refused("stream", "ping"), answered(), answered()]),
    "tries two names first": ("pass", [refused("model-name"), refused("model-name"), answered()] * 3),
    "the last retry is cut off": ("pass", [refused("stream"), answered()] * 2 + [refused("stream")]),
    "tries another route first": ("pass", [refused("route", ""), answered()] * 3),
    "asks again with no header": ("pass", [refused("slot-header"), answered()] * 3),
    "is rate limited": ("pass", [answered(), refused("rate-limit"), refused("spend-limit")]),
    "only the narrator streams": ("fail", [refused("stream", NEWS), answered(BID)] * 3),
    "counts seats from one": ("fail", [answered(seat=1), refused("slot-header")] * 3),
    "one seat has a bad name": ("fail", [refused("model-name", seat=0), answered(seat=1)] * 3),
    "is refused its only call": ("fail", [refused("stream")]),
}


@pytest.mark.parametrize(("status", "calls"), HISTORIES.values(), ids=HISTORIES)
def test_a_refusal_is_sound_only_if_the_answer_comes_another_way(run, status, calls):
    run.played(calls=calls)
    assert run.statuses("model.calls") == status


def test_what_a_hostile_seat_makes_the_game_send_is_not_the_games_fault(run):
    run.played(calls=[answered()])
    run.played("wrong-moves", [refused("model-name")])
    assert run.statuses("model.calls") == "pass"


def test_our_own_default_model_is_not_held_against_a_player(tmp_path):
    run = ModelRun(tmp_path, model={"allowed": ["a/b"]})
    run.played(calls=[refused("model-not-allowed", caller=0, model="anthropic/claude-haiku-4.5")])
    assert "set `[model] name`" in run.result("model.calls").reason


@pytest.mark.parametrize(
    ("prompt", "header", "status"),
    [("You are seat {}. Bid.", False, "warn"), ("You are seat {}.", True, "pass"), ("Praise seat {}.", False, "pass")],
)
def test_a_game_that_runs_its_players_names_the_seat_that_it_calls_for(tmp_path, prompt, header, status):
    run = ModelRun(tmp_path, lambda document: document.update(manifest(hosted=True, image="specimen")))
    run.played(calls=[answered(prompt.format(slot), seat=slot if header else None) for slot in (0, 1)])
    assert run.statuses("model.calls") == status


@pytest.mark.parametrize(("ending", "status"), [("finished", "skip"), ("stalled", "unchecked")])
def test_only_a_whole_episode_shows_that_nothing_calls(run, ending, status):
    run.played(ending=ending)
    assert run.statuses("model.calls", "model.reached", "model.prompts") == " ".join([status] * 3)


PLAYER = {"caller": 0, "seat": 0}
LOST_TURNS = {
    "a made-up move is refused": ("pass", [answered(**PLAYER)], "seat 0: illegal action"),
    "another seat's move is refused": ("warn", [answered(**PLAYER)], "seat 1: illegal action"),
    "a caller is late": ("warn", [answered(**PLAYER)], "seat 0 timed out"),
    "the game falls back for a seat": ("pass", [answered(seat=0)], "seat 0 falls back"),
    "the game's calls are refused": ("pass", [refused("stream", seat=0)], "seat 0 falls back"),
    "a narrator explains nothing": ("warn", [answered()], "seat 0 falls back"),
    "a real model gives no move": ("warn", [answered(seat=0, source="recording")], "llm: seat 0 falls back"),
}


@pytest.mark.parametrize(("status", "calls", "line"), LOST_TURNS.values(), ids=LOST_TURNS)
def test_players_are_not_blamed_for_the_model(run, status, calls, line):
    run.played(calls=calls, logs={None: f"{line}\n" * 12}).seats[1].player = "other"
    assert run.statuses("logs.timeouts") == status


def test_a_game_that_calls_may_fall_back_in_the_episode_that_has_no_sidecar(run):
    run.played(calls=[answered(seat=0)])
    run.played("smoke", logs={None: "seat 0 falls back\n" * 12}, model_calls=None)
    assert run.statuses("logs.timeouts") == "pass"


@pytest.mark.parametrize("damage", ['"caller": 7', '"seat": -1', '"seat_tokens": [2]', '"at": NaN'])
def test_a_call_that_cannot_have_been_made_is_damaged_evidence(run, tmp_path, damage):
    record = run.played()
    (tmp_path / record.name / MODEL_CALLS).write_text(f'{{{damage}, "status": 400, "broke": "stream"}}\n')
    result = run.result("model.calls")
    assert result.status == "unchecked"
    assert MODEL_CALLS in result.reason
