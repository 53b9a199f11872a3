"""The league's calls, minutes and tokens, projected to a hosted model."""

import re
from pathlib import Path

import pytest

from coworld_author.evidence.model_calls import Route, Rule, Source
from coworld_author.evidence.model_pace import MODEL_PACE
from coworld_author.scenarios import model_pace
from tests.model.paced import CHECKS, Play, judged
from tests.model.playing import certify_debate, debate

COUNCIL = str(Path(__file__).with_name("council.py"))
PRICE = [{"input": 1, "output": 5}]


def says(said, status, *parts):
    assert said.startswith(f"{status}:"), said
    assert all(part in said for part in parts), said


def players_at_once(turns, **call):
    play = Play()
    for turn in range(turns):
        for slot in play.slots:
            play.frame(slot, turn=turn)
        for slot in play.slots:
            play.call(slot, by_player=True, waits=slot == 1, **call)
        for slot in play.slots:
            play.frame(slot, "seat", move=1)
    return play


def game_in_turn(turns, prompt="Turn {turn}. You are seat {slot}.", *, shows_each=False, named=True, again=False):
    play, history = Play(3), ""
    for turn in range(turns):
        play.frame(scores=[turn * (slot + 2) + 100 for slot in play.slots])
        for slot in play.slots:
            values = {"turn": turn, "slot": slot, "score": turn * (slot + 2) + 100, "pile": 900 - 3 * turn - slot}
            text = prompt.format(history=history, quote="I am ready." if slot else "", **values)
            play.call(slot if named else None, prompt=text)
            if again:
                play.call(slot, prompt=f"{text} That was no move.")
            if shows_each:
                play.frame(moved=slot)
            history += " and then a pass"
    return play


def in_the_background(seconds, every, **call):
    play = Play()
    for tick in range(10 * seconds):
        play.frame(0, tick=tick)
        play.frame(0, "seat", move=1)
        if tick % round(10 * every) == 0:
            play.call(0, **{"by_player": True, "seconds": 2, "waits": False, **call})
        play.now += 0.096
    return play


def test_seats_that_call_at_once_wait_once(tmp_path):
    said = judged(players_at_once(300).saved(tmp_path, waited_for=[0, 1]))
    says(said["time"], "pass", "about 10 min (300 waits of 2 s", "its limit is 20 min")
    says(said["rate"], "pass", "30 calls a minute", "the limit is 30")
    says(said["parallel"], "skip")


def test_a_busy_machine_that_starts_a_player_late_adds_no_wait(tmp_path):
    play = Play()
    for turn in range(10):
        for slot in play.slots:
            play.frame(slot, turn=turn)
        for slot in play.slots:
            play.call(slot, by_player=True)
            play.now += 0.05
            play.frame(slot, "seat", move=1)
    says(judged(play.saved(tmp_path, waited_for=[0, 1]))["time"], "pass", "10 waits")


@pytest.mark.trips("model.time")
def test_waits_that_add_up_past_the_limit_warn_unless_the_game_has_a_clock(tmp_path):
    play = game_in_turn(250, shows_each=True)
    says(judged(play.saved(tmp_path / "a", waited_for=[None]))["time"], "warn", "about 25 min (750 waits of 2 s")
    says(judged(play.saved(tmp_path / "b", waited_for=[None]), latency_seconds=1)["time"], "pass", "about 13 min")
    clocked = play.saved(tmp_path / "c", config={"game_budget_seconds": 900}, waited_for=[None])
    said = judged(clocked, game={"waits": {"game_budget_seconds": "s"}})
    says(said["time"], "unchecked", "game_budget_seconds may end it first")


def test_a_game_that_sends_frames_while_it_waits_needs_the_control_to_make_as_many_calls(tmp_path):
    paced = game_in_turn(250, shows_each=True).saved(tmp_path, outlasted=True)
    says(judged(paced)["time"], "unchecked", "could not be told")
    says(judged(paced, game_in_turn(250).saved(tmp_path, "league"))["time"], "warn", "25 min")


@pytest.mark.parametrize(("rest", "length"), [(lambda spent: 3 - spent, "5 min"), (lambda spent: 3, "8.3 min")])
def test_a_game_that_keeps_a_beat_is_no_longer_for_replies_that_fit_in_it(tmp_path, rest, length):
    play = Play()
    for turn in range(100):
        play.call(seconds=(spent := 2 if turn < 3 else 0.1))
        play.frame(turn=turn)
        play.now += rest(spent)
    says(judged(play.saved(tmp_path, waited_for=[None]))["time"], "pass", f"about {length}")


def test_calls_that_follow_a_made_up_reply_are_not_counted(tmp_path):
    said = judged(game_in_turn(150, again=True).saved(tmp_path, waited_for=[None]))
    says(said["time"], "pass", "about 15 min", "less 450 calls that asked again")
    says(said["tokens"], "pass", "about 450 calls")


def test_an_episode_that_was_cut_short_is_carried_on_only_to_a_known_length(tmp_path):
    paced = players_at_once(20).saved(tmp_path, ending="opened", waited_for=[0, 1])
    alone = judged(paced)
    says(alone["time"], "unchecked", "its length is not known")
    says(alone["tokens"], "unchecked", "The part of variant league that was played")
    said = judged(paced, players_at_once(900).saved(tmp_path, "league"))
    says(said["time"], "warn", "900 waits", "carried on to the length of league")


@pytest.mark.parametrize(
    ("ending", "advice"), [("opened", "run --variant league"), ("out-of-time", "--budget-seconds")]
)
def test_a_larger_budget_is_advised_only_where_it_would_help(tmp_path, ending, advice):
    paced = players_at_once(1).saved(tmp_path, ending=ending, waited_for=[0, 1])
    said = judged(paced, players_at_once(900).saved(tmp_path, "league"))["time"]
    says(said, "unchecked", advice)
    assert ("--budget-seconds" in said) == (ending == "out-of-time")


def test_a_caller_that_gives_up_sooner_is_waited_for_no_longer_and_is_sound(tmp_path):
    play = Play()
    for turn in range(12):
        play.call(**({"seconds": 1, "status": None, "source": None} if turn < 3 else {}))
        play.frame(0, turn=turn)
    said = judged(play.saved(tmp_path, config={"turn_timeout_seconds": 0.5}, waited_for=[None]))
    says(said["time"], "pass", "about 12 s (12 waits of 1 s", "gives up on a call after 1.0 s")
    assert [text.partition(":")[0] for text in said.values()] == ["pass"] * 4


def test_a_deadline_under_the_latency_warns_only_of_a_player_that_waits_for_its_reply(tmp_path):
    short = {"turn_timeout_seconds": 1}
    waiting = players_at_once(5, seconds=2).saved(tmp_path / "a", config=short)
    says(judged(waiting)["time"], "warn", "allows 1 s for one (turn_timeout_seconds)", "never answers in time")
    says(judged(in_the_background(20, every=3).saved(tmp_path / "b", config=short))["time"], "pass", "about 20 s")


@pytest.mark.trips("model.rate")
@pytest.mark.parametrize(
    ("seconds", "call", "status", "part"),
    [
        (120, {}, "warn", "60 calls a minute for seat 0 in variant league; the limit is 30. Calls would be refused"),
        (40, {}, "pass", "ends before a minute's allowance is used up"),
        (
            120,
            {"path": Route.SYSTEM_ONE},
            "pass",
            "60 System One calls a minute",
        ),
    ],
)
def test_a_seats_bucket(tmp_path, seconds, call, status, part):
    says(judged(in_the_background(seconds, every=1, **call).saved(tmp_path))["rate"], status, part)


def test_the_games_own_bucket_is_as_many_times_larger_as_it_has_seats(tmp_path):
    paced = game_in_turn(100, named=False).saved(tmp_path, waited_for=[None])
    says(judged(paced, latency_seconds=1)["rate"], "pass", "60 calls a minute of its own", "the limit is 90")
    says(judged(paced, latency_seconds=0.4)["rate"], "warn", "150 calls a minute of its own")


def test_a_refused_call_that_is_tried_again_counts_once(tmp_path):
    play = Play()
    for turn in range(3):
        for _ in range(50):
            play.call(0, seconds=0.01, prompt=f"{turn}.", status=429, source=None, broke=Rule.RATE_LIMIT)
        play.call(0, prompt=f"{turn}.")
        play.frame(turn=turn)
    says(judged(play.saved(tmp_path))["tokens"], "pass", "about 3 calls")


@pytest.mark.trips("model.parallel")
@pytest.mark.parametrize(
    ("prompt", "options", "status"),
    [
        ("Turn {turn}. You are seat {slot}.", {}, "warn"),
        ("Turn {turn}. You are seat {slot}.", {"named": False}, "warn"),
        ("Seat {slot}, you have {score} points.", {}, "warn"),
        ("Turn {turn}. You are seat {slot}.", {"shows_each": True}, "pass"),
        ("Seat {slot}, the pile holds {pile}.", {}, "pass"),
        ("Seat {slot}. So far:{history}.", {}, "pass"),
        ("Seat {slot}. You heard: {quote}", {}, "pass"),
    ],
)
def test_calls_could_run_side_by_side_only_if_no_prompt_follows_from_a_reply(tmp_path, prompt, options, status):
    said = judged(game_in_turn(10, prompt, **options).saved(tmp_path, waited_for=[None]))["parallel"]
    says(said, status, *(["3 seats in turn", "save about 40 s of the 60 s"] if status == "warn" else []))


@pytest.mark.trips("model.tokens")
@pytest.mark.parametrize(
    ("call", "model", "status", "part"),
    [
        ({}, {}, "pass", "read 200,000 tokens and write an unknown number"),
        ({"max_tokens": 200}, {"price": PRICE}, "pass", "that is $0.20 to $0.40"),
        ({"source": Source.SAMPLE}, {"price": PRICE, "spend_limit_usd": 0.2}, "pass", "write 2,000. At your prices"),
        ({"max_tokens": 200}, {"price": PRICE, "spend_limit_usd": 0.15}, "unchecked", "$0.10 to $0.20"),
        ({}, {"price": PRICE, "spend_limit_usd": 0.05}, "warn", "would need at least $0.10"),
        ({}, {"price": [{**PRICE[0], "model": "c/d"}], "spend_limit_usd": 1}, "unchecked", "price]]` for a/b"),
    ],
)
def test_a_cost_comes_only_from_the_authors_prices(tmp_path, call, model, status, part):
    said = judged(players_at_once(100, **call).saved(tmp_path, waited_for=[0, 1]), **model)["tokens"]
    says(said, status, part)
    assert bool(re.search(r"\$\d", said)) == (model.get("price") == PRICE)


def test_nothing_is_projected_from_refused_calls_a_crash_or_a_damaged_record(tmp_path):
    streamed = players_at_once(3, status=400, broke=Rule.STREAM).saved(tmp_path / "a")
    crashed = players_at_once(3).saved(tmp_path / "b", ending="game-exited")
    damaged = players_at_once(3).saved(tmp_path / "c")
    (damaged.folder / MODEL_PACE).write_text("{")
    for episode in (streamed, crashed, damaged):
        assert {text.partition(":")[0] for text in judged(episode).values()} == {"unchecked"}


def as_council(turns):
    def edit(manifest):
        debate(manifest)
        manifest["game"]["runnable"]["run"] = ["python", COUNCIL]
        manifest["player"][0]["run"] = ["python", COUNCIL, "play"]
        manifest["variants"][0]["game_config"]["turns"] = turns

    return edit


@pytest.mark.long
def test_a_short_game_is_played_out_though_its_frames_do_not_show_what_it_waits_for(tmp_path, monkeypatch):
    monkeypatch.setattr(model_pace, "_PLAY_SECONDS", 6.0)
    settings = "[model]\nlatency_seconds = 2\n"
    report = certify_debate(tmp_path, "in-turn countdown", edit=as_council(6), settings=settings, select=CHECKS)
    result = next(result for result in report.checks if result.id == "model.time")
    assert result.status == "pass"
    assert "the whole episode" in result.notes[0]


@pytest.mark.long
@pytest.mark.parametrize(
    ("switches", "turns", "limit", "warned"),
    [("in-turn asks-again no-schema", 6, 30, "model.parallel"), ("ticks eager", 30, 5, "model.rate")],
)
def test_a_real_game_shows_what_waits_for_the_model(tmp_path, switches, turns, limit, warned):
    settings = f"[model]\nlatency_seconds = 0.6\ncalls_per_minute = {limit}\n"
    report = certify_debate(tmp_path, switches, edit=as_council(turns), settings=settings, select=CHECKS)
    results = {result.id: result for result in report.checks if result.id in CHECKS}
    assert {name for name, result in results.items() if result.findings} == {warned}
    assert results["model.time"].status == "pass"
