"""Projections of time and memory, the blame for a failed seed or config, and the plan; all with nothing played."""

import json
import math
import random

import pytest

from coworld_author.analysis.memory import steady_growth
from coworld_author.evidence.episode_record import ProgramRecord
from coworld_author.evidence.memory import MEMORY_USE
from coworld_author.manifest.settings import GameSettings
from coworld_author.manifest.source import source_from_bytes
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.config_trials import ConfigTrials, Trial
from coworld_author.scenarios.plan import HostedPlan
from tests.rehearsing.scripts import Run, sent, to_all
from tests.support.specimen import config, manifest

MIB = 2**20
TRACE = 'Traceback (most recent call last):\n  File "/app/game.py", line 7, in deal\nIndexError: no card {}\n'
CURVES = {
    "a leak": (lambda at: 40 + at, True),
    "a leak under garbage": (lambda at: 40 + at + 6 * (at % 7), True),
    "a leak that speeds up": (lambda at: 40 + at * at / 100, True),
    "flat": (lambda at: 40, False),
    "warm-up": (lambda at: 40 + 5 * min(at, 30), False),
    "a late plateau": (lambda at: 40 + min(at, 105), False),
    "a cache that fills": (lambda at: 400 - 360 * math.exp(-at / 60), False),
    "collected garbage": (lambda at: 40 + 20 * (at % 9), False),
    "rare collections": (lambda at: 40 + 3 * (at % 70), False),
    "one big step": (lambda at: 40 + 300 * (at > 90), False),
    "a few pages": (lambda at: 40 + at / 20, False),
}


def sampled(curve, seconds=120):
    noise = random.Random(1)
    return [(at / 2, int((curve(at / 2) + noise.random()) * MIB)) for at in range(2 * seconds)]


@pytest.mark.parametrize(("curve", "grows"), CURVES.values(), ids=CURVES)
def test_only_memory_that_keeps_rising_is_growth(curve, grows):
    assert (steady_growth(sampled(curve)) is not None) == grows


def played(run, folder, kinds, turns=8, *, log="", files=(), key="turn", changes=(), **observed):
    """One turn every four seconds."""
    script = [line for n in range(turns) for line in to_all(**{key: n}) + sent(0, bid=1) + sent(1, bid=2)]
    record = run.episode(kinds, script, **observed)
    (folder / record.name / "logs").mkdir()
    written = {"config.json": json.dumps(config(**dict(changes))), "logs/game.stderr.log": log, **dict(files)}
    for name, text in written.items():
        (folder / record.name / name).write_text(text)
    return record


def cut_league(folder, changes, curve=lambda at: 40, fixture_turns=8):
    def limited(document):
        document["game"]["runnable"]["resources"] = {"limits": {"memory": "512Mi"}}

    run, files = Run(folder, limited), {MEMORY_USE: json.dumps({"samples": sampled(curve)})}
    played(run, folder, "ordinary", fixture_turns)
    played(run, folder, "league variant", 30, changes=changes, files=files, variant="league", ending="out-of-time")
    return run


@pytest.mark.parametrize(
    ("changes", "fixture_turns", "status", "says"),
    [
        ({"turns": 900}, 8, "warn", "would take 60 min to reach turns = 900"),
        ({"turns": 150}, 8, "unchecked", "would take 10 min"),
        ({"turns": 900, "game_clock_seconds": 600}, 8, "unchecked", "did not fit"),
        ({"turns": 900}, 5, "unchecked", "did not fit"),
    ],
    ids=["too-long", "fits", "a-clock-ends-it-first", "the-fixture-ended-by-another-rule"],
)
def test_time_is_projected_from_what_ended_the_fixture(tmp_path, changes, fixture_turns, status, says):
    run = cut_league(tmp_path, changes, fixture_turns=fixture_turns)
    if "game_clock_seconds" in changes:
        run._manifest["variants"][0]["game_config"] |= changes
    result = run.judged("variants.league")["variants.league"]
    assert result.status == status
    assert says in (result.findings[0].message if result.findings else result.reason)


@pytest.mark.parametrize(
    ("variant", "ending", "status"),
    [("league", "finished", "pass"), ("league", "out-of-time", "unchecked"), (None, "finished", "unchecked")],
)
def test_a_roster_that_played_the_variant_to_its_end_answers_for_it(tmp_path, variant, ending, status):
    run = cut_league(tmp_path, {"turns": 150})
    played(run, tmp_path, "roster", variant=variant, ending=ending)
    assert run.statuses("variants.league") == status


@pytest.mark.parametrize(
    ("curve", "turns", "status"),
    [
        ("a leak", 250, "warn"),
        ("a leak", 60, "unchecked"),
        ("warm-up", 250, "unchecked"),
        ("collected garbage", 250, "unchecked"),
    ],
)
def test_memory_is_projected_to_the_variant_s_end(tmp_path, curve, turns, status):
    assert cut_league(tmp_path, {"turns": turns}, CURVES[curve][0]).statuses("variants.memory") == status


def crashed(run, folder, kinds, log=TRACE, **observed):
    game = ProgramRecord(exit_code=1)
    return played(
        run, folder, kinds, 2, log=log.format(observed.get("seed")), ending="game-exited", game=game, **observed
    )


@pytest.mark.parametrize(
    ("log", "dropped_seed", "statuses"),
    [(TRACE, 9, "fail unchecked pass"), ("", 7, "fail unchecked pass"), ("", 9, "fail fail pass")],
    ids=["the-same-trace", "the-same-seed", "nothing-in-common"],
)
def test_a_broken_seat_is_not_blamed_for_its_seed(tmp_path, log, dropped_seed, statuses):
    run = Run(tmp_path)
    played(run, tmp_path, "ordinary", seed=1)
    for kinds in ("more-seeds", "more-seeds"):
        crashed(run, tmp_path, kinds, log, seed=7)
    crashed(run, tmp_path, "unseeded", log)
    crashed(run, tmp_path, "dropped", log, seed=dropped_seed, roles={1: "dropped"})
    assert run.statuses("variants.seeds", "seats.dropped", "contract.finishes") == statuses


def test_a_seed_is_not_blamed_for_a_script_or_without_a_control(tmp_path):
    run = Run(tmp_path / "script")
    played(run, tmp_path / "script", "ordinary", seed=1)
    for seat in crashed(run, tmp_path / "script", "more-seeds", seed=7).seats:
        seat.scripted = True
    played(run, tmp_path / "script", "more-seeds", seed=7)
    assert run.statuses("variants.seeds", "contract.finishes") == "pass pass"

    run = Run(tmp_path / "always")
    for kinds in ("ordinary", "more-seeds"):
        crashed(run, tmp_path / "always", kinds, seed=7)
    assert run.statuses("variants.seeds", "contract.finishes") == "unchecked fail"


@pytest.mark.parametrize(
    ("observed", "status", "says"),
    [
        ({"healthy_at": None}, "warn", "allows the fixture with `turns` = 0, and the game refuses it"),
        ({}, "fail", "With `turns` = 0, the game exited with status 1"),
    ],
)
def test_a_refusal_of_a_made_up_config_is_only_a_warning(tmp_path, observed, status, says):
    run = Run(tmp_path)
    played(run, tmp_path, "ordinary")
    for changes in ({"turns": 0, "mode": "fog"}, {"turns": 0}):
        script = {} if observed else {"seated_at": 0.5}
        record = crashed(run, tmp_path, "explored", changes=changes, **observed, **script)
        for seat in record.seats if observed else ():
            seat.traffic = None
    results = run.judged("variants.configs", "contract.starts", "contract.finishes")
    (finding,) = results["variants.configs"].findings
    assert (finding.severity, says in finding.message) == (status, True)
    assert results["contract.starts"].status == results["contract.finishes"].status == "pass"


def test_unusable_results_under_a_made_up_config_are_that_config_s_finding(tmp_path):
    run = Run(tmp_path)
    played(run, tmp_path, "ordinary")
    for _ in range(2):
        played(run, tmp_path, "explored", changes={"turns": 0}, scores=(math.nan, 1))
    assert run.statuses("variants.configs", "results.scores") == "fail pass"


def maker(folder, edit=lambda document: None):
    document = manifest(image="specimen")
    edit(document)
    loaded = source_from_bytes(json.dumps(document).encode(), "manifest.json").manifest
    return HostedPlan(loaded, folder, resolve_profile(loaded, GameSettings()), 60)


def test_only_episodes_that_are_compared_share_a_seed(tmp_path):
    seeds = {entry.name: entry.config.get("seed") for entry in maker(tmp_path).plan()}
    assert seeds == {entry.name: entry.config.get("seed") for entry in maker(tmp_path).plan()}
    assert seeds["seeded-1"] == seeds["silent-seat"] == seeds["late-seat"] == seeds["absent-seat"]
    assert seeds["slow-seat"] == seeds["variant-league"]
    own = ["seeded-1", "variant-league", "roster-2", "roster-3", "dropped-seat", "malformed-seat", "early-seat"]
    assert len({seeds[name] for name in own}) == len(own)


@pytest.mark.parametrize("schema", [{"minimum": 500, "maximum": 520}, {"enum": [3, 5, 8]}, {"type": "string"}])
def test_drawn_seeds_fit_a_narrow_schema(tmp_path, schema):
    plan = maker(tmp_path, lambda document: document["game"]["config_schema"]["properties"].update(seed=schema))
    drawn = [plan.editor.with_own_seed(config(), 2, f"episode-{number}") for number in range(20)]
    assert all(plan.editor.fits(each, 2) for each in drawn)
    assert len({each["seed"] for each in drawn}) >= 3


def test_a_variant_with_fewer_seats_still_seats_every_baseline(tmp_path):
    def three_baselines(document):
        document["player"] += [{**document["player"][0], "id": name} for name in ("second", "third")]
        document["certification"] = {
            "game_config": config(3),
            "players": [{"player_id": each["id"]} for each in document["player"]],
        }

    planned = [entry for entry in maker(tmp_path, three_baselines).plan() if entry.name.startswith("variant-")]
    assert {seat.player.id for entry in planned for seat in entry.seats} == {"baseline", "second", "third"}


def test_made_up_configs_fit_the_schema_and_leave_waits_and_free_text_alone(tmp_path):
    plan = maker(tmp_path)
    trials = list(filter(None, (ConfigTrials(plan).scenario(Trial(number)) for number in range(40))))
    assert all(plan.editor.fits(each.config, len(each.seats)) for each in trials)
    assert len({each.config.get("turns") for each in trials}) > 4
    assert {(each.config["turn_timeout_seconds"], each.config.get("mode")) for each in trials} == {(2, None)}
    assert Trial.named(Trial(7, ((0, None), (2, -3)), again=True).name) == Trial(7, ((0, None), (2, -3)), again=True)
