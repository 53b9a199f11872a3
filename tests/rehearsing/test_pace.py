"""How long the league's episode is said to take, and how waits are shortened to find out."""

import json
import re

import pytest

from coworld_author.evidence.episode import CONFIG, Frame, seat_frames
from coworld_author.manifest.settings import GameSettings
from coworld_author.manifest.source import source_from_bytes
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.plan import HostedPlan
from tests.rehearsing.scripts import Run
from tests.support.specimen import certify_specimen, complaints, config, manifest


def league_of(**changes):
    return lambda document: document["variants"][0]["game_config"].update(changes)


def play(run, folder, kinds, pauses, *, moves=None, ending="finished", variant=None, **changes):
    """An episode in which seat 0 gets a frame after each of these pauses."""
    times = [1 + sum(pauses[: count + 1]) for count in range(len(pauses))]
    record = run.episode(kinds, ending=ending, seated_at=1, ended_at=times[-1] + 0.01, variant=variant)
    lines = [Frame(at, "game", "text", 2, b"{}").to_line() for at in times]
    (folder / record.name / seat_frames(0)).write_bytes(b"".join(lines))
    (folder / record.name / CONFIG).write_text(json.dumps(config(**changes)))
    traffic = record.seats[0].traffic
    traffic.received, traffic.sent = len(times), len(times) if moves is None else moves
    return record


def said(result):
    return " ".join([*result.notes, *(finding.message for finding in result.findings), result.reason or ""])


QUICK = 0.01
CUT = {"ending": "out-of-time"}


@pytest.mark.parametrize(
    ("ordinary", "silent", "league", "deadline", "status", "text"),
    [
        pytest.param([QUICK] * 8, [2] * 8, [QUICK] * 12, 60, "pass", "about 720 s", id="every-turn"),
        pytest.param([QUICK], [2], [QUICK] * 30, 60, "warn", "about 30 min", id="a-fixture-of-one-turn"),
        pytest.param([QUICK] * 12, [QUICK, QUICK, 2], [QUICK] * 40, 600, "pass", "about 600 s", id="one-deadline"),
        pytest.param([QUICK] * 20, [2] * 3 + [QUICK] * 17, [QUICK] * 99, 60, "pass", "about 181 s", id="gives-up"),
        pytest.param([0.1] * 40, [0.1] * 40, [0.1] * 3000, 60, "pass", "about 300 s", id="real-time"),
        pytest.param([0.1] * 40, [0.1] * 30 + [0.6, 0.7], [0.1] * 3000, 60, "pass", "did not wait", id="load"),
        pytest.param([QUICK] * 4, [9] * 4, [QUICK] * 200, 60, "warn", "200 x 9 s, a deadline that", id="hard-coded"),
    ],
)
def test_a_silent_seats_pace_is_projected_to_the_league(tmp_path, ordinary, silent, league, deadline, status, text):
    run = Run(tmp_path, league_of(turn_timeout_seconds=deadline))
    for kinds, pauses in (("ordinary", ordinary), ("silent", silent), ("league", league)):
        play(run, tmp_path, kinds, pauses)
    result = run.judged("seats.pace")["seats.pace"]
    assert (result.status, text in said(result)) == (status, True), said(result)


@pytest.mark.parametrize(
    ("silent", "league"),
    [
        pytest.param({"pauses": [QUICK] * 7, **CUT}, {"pauses": [QUICK] * 12}, id="cut-short-while-it-waited"),
        pytest.param({"pauses": [0.1] * 8}, {"pauses": [0.1] * 500, **CUT}, id="the-league-did-not-finish"),
        pytest.param({"pauses": [0.1] * 8}, None, id="the-league-was-not-played"),
    ],
)
def test_no_figure_is_given_for_what_was_cut_short(tmp_path, silent, league):
    run = Run(tmp_path)
    play(run, tmp_path, "ordinary", [0.1] * 8)
    play(run, tmp_path, "silent", **silent)
    if league:
        play(run, tmp_path, "league", **league)
    result = run.judged("seats.pace")["seats.pace"]
    assert result.status == "unchecked"
    assert not re.search(r"\d+ (s|min)\b", said(result))


@pytest.mark.long
@pytest.mark.parametrize(
    ("changes", "expected", "text"),
    [
        ({}, {"seats.pace": "warn"}, "just inside each deadline, variant league would take about 30 min (60 x 30 s"),
        ({"game_clock_seconds": 150}, {}, "about 150 s (game_clock_seconds ended the game)"),
    ],
)
def test_a_game_that_gives_up_on_a_silent_seat_still_waits_for_a_slow_one(tmp_path, changes, expected, text):
    edit = league_of(turns=60, turn_timeout_seconds=30, **changes)
    report = certify_specimen(tmp_path, edit=edit, select=["seats.pace"])
    assert complaints(report) == expected
    assert text in said(report.check("seats.pace"))


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        pytest.param({"mode": "endless"}, "warn", id="nothing-explains-it"),
        pytest.param({"turns": 0}, "warn", id="no-limit"),
        pytest.param({"turn_timeout_seconds": 600}, "unchecked", id="one-long-deadline"),
        pytest.param({"turns": 8000}, "unchecked", id="many-turns"),
        pytest.param({"tick_seconds": 5}, "unchecked", id="a-number-that-the-fixture-lacks"),
    ],
)
def test_a_league_variant_that_outlasts_the_budget(tmp_path, changes, status):
    run = Run(tmp_path)
    play(run, tmp_path, "ordinary", [0.1] * 8)
    play(run, tmp_path, "league variant", [0.1] * 2000, variant="league", **CUT, **changes)
    assert run.statuses("variants.league") == status


def planned(tmp_path, key, value, schema):
    document = manifest(image="specimen")
    document["game"]["config_schema"]["properties"][key] = schema
    document["certification"]["game_config"][key] = value
    model = source_from_bytes(json.dumps(document).encode(), "manifest.json").manifest
    plan = HostedPlan(model, tmp_path, resolve_profile(model, GameSettings()), 60).plan()
    return {scenario.name: scenario.config[key] for scenario in plan if key in getattr(scenario, "config", {})}


@pytest.mark.parametrize(
    ("key", "value", "schema", "shortened"),
    [
        ("round_timeout_seconds", 600, {"type": "number"}, 20),
        ("round_timeout_seconds", 600, {"type": "integer", "minimum": 45}, 45),
        ("round_timeout_seconds", 600, {"exclusiveMinimum": 30}, 31),
        ("round_timeout_seconds", 600, {"enum": [0, 60, 600]}, 60),
        ("round_timeout_seconds", 600, {"const": 600}, 600),
        ("moveTimeoutMs", 30_000, {"type": "integer"}, 2000),
        ("timing", {"vote_deadline_s": 90, "rounds": 90}, {"type": "object"}, {"vote_deadline_s": 3, "rounds": 90}),
    ],
)
def test_a_broken_seats_waits_are_as_short_as_the_schema_lets_them_be(tmp_path, key, value, schema, shortened):
    values = planned(tmp_path, key, value, schema)
    assert (values["silent-seat"], values["absent-seat"], values["seeded-1"]) == (shortened, shortened, value)


@pytest.mark.slow
def test_a_game_that_refuses_shortened_waits_gets_its_own_back(tmp_path):
    def patient(document):
        document["certification"]["game_config"]["turn_timeout_seconds"] = 5

    report = certify_specimen(tmp_path, "insists-on-waits", edit=patient, select=["seats.dropped"])
    assert (complaints(report), report.check("seats.dropped").status) == ({}, "pass")
    assert "dropped-seat.attempt-1" in [episode.name for episode in report.episodes]
