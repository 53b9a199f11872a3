"""Hosted conditions, with one fault at a time. Each case plays only the scenarios that show its fault."""

import shlex

import pytest

from tests.support.cases import CASE_FIELDS, trips
from tests.support.command_line import run
from tests.support.specimen import (
    PRIVATE_CODE,
    brisk,
    broken_variant,
    certify_specimen,
    complaints,
    config,
    long_league,
)

pytestmark = pytest.mark.slow

SHORT = {"timeout_seconds": 3}


def play(*scenarios, **options):
    return {"scenarios": scenarios, **options}


def with_memory(manifest):
    manifest["game"]["memory"] = {"protocol": "append-v1"}


def with_panels(manifest):
    manifest["game"]["log"] = {"panels": [{"title": "Picks", "kinds": ["pick"]}]}


def three_seat_variant(manifest):
    manifest["variants"].append({"id": "trio", "name": "Trio", "description": "Three.", "game_config": config(3)})


@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("players.act", "warn", "never-acts", "Seat 1 (baseline) connected and never", **play("seeded-1")),
        trips("players.act", "fail", "never-connects", "never connected", **play("smoke", "seeded-1", **SHORT)),
        trips("players.stay", "warn", "leaves-early", "Seat 1 (baseline) left", **play("seeded-1")),
        trips("players.artifact", "warn", "file-artifact-only", "not to an HTTP one", **play("smoke", "seeded-1")),
        trips("players.artifact", "fail", "artifact chunked", "no Content-Length", **play("smoke", "seeded-1")),
        trips("players.exit", "warn", "player-hangs", "never exited by itself", **play("seeded-1", hosted=True)),
        trips("artifacts.events", "warn", "odd-events", "no record with a whole number", **play("seeded-1")),
        trips("artifacts.events", "warn", "", "the game wrote none", **play("seeded-1", edit=with_panels)),
        trips("artifacts.roles", "warn", "few-roles", "1 role for 2 seats", **play("seeded-1")),
        trips("artifacts.memory", "fail", "long-note", "16,384 bytes", **play("seeded-1", edit=with_memory)),
        trips(
            "artifacts.memory-private",
            "fail",
            "memory-in-replay gzip",
            "in the replay",
            **play("seeded-1", edit=with_memory, hosted=True),
        ),
        trips("players.files-first", "fail", "results-first", "after the results", **play("seeded-1", hosted=True)),
        trips(
            "seats.absent",
            "fail",
            "endless-lobby counts-ticks",
            "stopped making progress",
            **play("absent-seat", **SHORT),
        ),
        trips(
            "seats.absent", "fail", "declares-absence blames-another", "seat 1 failed", **play("absent-seat", **SHORT)
        ),
        trips(
            "seats.absent", "fail", "declares-absence bad-declaration", "unknown key", **play("absent-seat", **SHORT)
        ),
        trips(
            "seats.silent",
            "fail",
            "waits-for-ever",
            "never acted, the game stopped making progress",
            **play("silent-seat", edit=brisk, **SHORT),
        ),
        trips("seats.malformed", "fail", "trusts-input", "exited with status 1", **play("malformed-seat")),
        trips("seats.dropped", "fail", "dies-on-drop", "status 2", **play("dropped-seat", "malformed-seat")),
        trips("seats.dropped", "fail", "dies-on-drop wall-clock acts-last", "status 2", **play("dropped-seat")),
        trips("seats.bad-file", "fail", "trusts-files", "file was empty", **play("empty-file", hosted=True)),
        trips(
            "seats.late",
            "fail",
            "strict-order",
            "Seat 1 got HTTP 403 when seats joined in reverse",
            **play("late-seat"),
        ),
        trips("seats.late", "fail", "short-window", "played without seat 0", **play("late-seat")),
        trips(
            "seats.pace",
            "warn",
            "never-gives-up",
            "its limit is 20 min",
            **play("silent-seat", "seeded-1", edit=long_league),
        ),
        trips("variants.start", "fail", "", "Variant fog showed no frame", **play("variant-fog", edit=broken_variant)),
        trips("variants.league", "fail", "league-crashes", "In variant league", **play("variant-league")),
        trips("variants.rosters", "warn", "two-seats-only", "With 3 seats", **play("roster-3")),
        trips("variants.rosters", "fail", "two-seats-only", "3 seats", **play("roster-3", edit=three_seat_variant)),
        trips("variants.rosters", "fail", "ascii-names", "under hosted names", **play("roster-2", "roster-3")),
        trips("replay.intact", "fail", "cuts-names", "not UTF-8", **play("roster-2")),
        trips("replay.serves-url", "fail", "replay-file-only", "as an HTTP URL", **play("smoke")),
        trips("privacy.seat-token", "fail", "shared-tokens", "accepted for seat 1", **play("doors")),
        trips("privacy.seat-token", "warn", "token-decides", "any slot", **play("doors")),
        trips("privacy.slot-range", "fail", "wraps-slots", "accepted slot 2", **play("doors")),
        trips("privacy.slot-range", "fail", "negative-slots", "accepted slot -1", **play("doors")),
        trips("privacy.tokens", "fail", "token-on-global", "on /global", **play("seeded-1")),
        trips("privacy.tokens", "fail", "token-to-seats", "to another seat", **play("seeded-1")),
        trips("privacy.tokens", "warn", "access-log", "in the game's log", **play("seeded-1")),
        trips("privacy.tokens", "warn", "token-in-replay gzip", "in the replay", **play("seeded-1")),
        trips(
            "privacy.secrets",
            "warn",
            "prints-secret",
            "secret API_KEY is in a player's log",
            **play("seeded-1", secret_env={"API_KEY": "hunter2-hunter2"}),
        ),
        trips("privacy.seed", "warn", "shows-seed", "the seed is on /global", **play("seeded-1")),
        trips("privacy.seat-output", "warn", "echoes-seats", "game's log", **play("seeded-1", hosted=True)),
        trips("privacy.fields", "fail", "leaks-field", "$.code is on", **play("seeded-1", settings=PRIVATE_CODE)),
        trips("contract.player-ping", "fail", "no-player-pong", "no pong", **play("silent-seat", timeout_seconds=1.5)),
        trips("contract.whole-files", "fail", "slow-write", "results were still being written", **play("seeded-1")),
        trips("contract.global-lobby", "warn", "quiet-lobby", "sent no frame", **play("doors")),
        trips("contract.frame-size", "warn", "big-frame", "past 1 MiB", **play("seeded-1")),
        trips("contract.sigterm", "warn", "ignores-sigterm", "after SIGTERM", **play("doors", **SHORT)),
        trips("contract.model-outage", "fail", "needs-model", "Calls: the game (1)", **play("model-outage")),
        trips(
            "contract.model-outage",
            "fail",
            "retries-for-ever",
            "stopped making",
            **play("model-outage", edit=brisk, **SHORT),
        ),
        trips("results.meaningful", "warn", "constant-scores", "every episode", **play("seeded-1", "other-seed")),
        trips(
            "results.meaningful",
            "warn",
            "effort-is-free",
            "never acted did as well",
            **play("seeded-1", "other-seed", "silent-seat", "idle", edit=brisk),
        ),
    ],
)
def test_one_fault_gives_one_complaint(tmp_path, check_id, status, switches, says, options):
    report = certify_specimen(tmp_path, switches, **options)
    assert complaints(report) == {check_id: status}
    assert any(says in finding.message for finding in report.check(check_id).findings)


@pytest.mark.parametrize(
    ("switches", "scenario", "check_id", "note"),
    [
        ("declares-absence", "absent-seat", "seats.absent", "declared that seat's failure"),
        ("one-deadline", "silent-seat", "seats.silent", "ended with results"),
        ("calls-model", "model-outage", "contract.model-outage", "the game (1)"),
    ],
)
def test_a_sound_way_to_cope_passes(tmp_path, switches, scenario, check_id, note):
    report = certify_specimen(tmp_path, switches, scenarios=[scenario], timeout_seconds=4)
    assert complaints(report) == {}
    assert note in report.check(check_id).notes[0]


@pytest.mark.long
def test_sound_optional_files_pass_and_the_official_episode_is_offered_none(tmp_path):
    def declare(manifest):
        with_memory(manifest)
        with_panels(manifest)

    report = certify_specimen(tmp_path, "events roles artifact", edit=declare, scenarios=["smoke", "seeded-1"])
    assert complaints(report) == {}
    judged = ["players.artifact", *(f"artifacts.{name}" for name in ("events", "roles", "memory", "memory-private"))]
    assert {report.check(check_id).status.value for check_id in judged} == {"pass"}
    left = {path.name for path in (tmp_path / "out/episodes/smoke").iterdir()}
    assert left.isdisjoint({"events.json", "memory-input.json", "memory-output.json"})


def test_a_player_that_joins_again_has_not_left(tmp_path):
    report = certify_specimen(tmp_path, "reconnects", scenarios=["seeded-1"])
    assert complaints(report) == {}
    assert report.check("players.stay").status == "pass"


def test_a_logged_secret_fails_and_is_not_kept(tmp_path, monkeypatch):
    uri, signed = "secret://coworld/specimen/key", "http://127.0.0.1:9/key?signature=0a1b2c3d"
    monkeypatch.setenv("COWORLD_LOCAL_SECRET_URIS", f'{{"{uri}": "{signed}"}}')
    report = certify_specimen(
        tmp_path,
        "logs-secret",
        scenarios=["seeded-1"],
        edit=lambda manifest: manifest["game"]["runnable"]["env"].update(SIGNING_KEY_URI=uri),
    )
    assert complaints(report) == {"privacy.secrets": "fail"}
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file() and b"0a1b2c3d" in path.read_bytes()] == []


@pytest.mark.long
def test_a_finding_names_the_command_that_shows_it_again(tmp_path):
    (finding,) = (
        certify_specimen(tmp_path, "trusts-input", select=["seats.malformed"]).check("seats.malformed").findings
    )
    again = run(*shlex.split(finding.reproduce)[1:])
    assert again.returncode == 1
    assert finding.message in again.stdout
    assert "[1/1] malformed-seat" in again.stderr


def test_what_does_not_fit_the_budget_is_unchecked_and_nothing_is_blamed(tmp_path):
    def endless(manifest):
        manifest["variants"][0]["game_config"]["turns"] = 250

    report = certify_specimen(tmp_path, "wall-clock", edit=endless, select=["variants"], budget_seconds=2, jobs=1)
    assert complaints(report) == {}
    assert all("--budget-seconds" in report.check(f"variants.{name}").reason for name in ("league", "rosters"))


@pytest.mark.trips("contract.fixture-length")
def test_a_fixture_past_the_official_wait_warns(tmp_path, monkeypatch):
    monkeypatch.setattr("coworld_author.checks.contract.lifecycle.OFFICIAL_WAIT_SECONDS", 1)
    report = certify_specimen(tmp_path, "wall-clock", quick=True)
    assert complaints(report) == {"contract.fixture-length": "warn"}
    assert report.check("contract.fixture-length").findings[0].official_refuses


@pytest.mark.parametrize(("switches", "expected"), [("", {}), ("ascii-names", {"variants.rosters": "fail"})])
def test_a_variant_that_equals_the_fixture_shares_its_rosters_episode(tmp_path, switches, expected):
    def same_as_the_fixture(manifest):
        manifest["variants"][0]["game_config"] = config()

    report = certify_specimen(
        tmp_path, switches, edit=same_as_the_fixture, select=["variants.league", "variants.rosters"]
    )
    played = sorted(episode.name for episode in report.episodes if not episode.name.startswith("seed-"))
    assert played == ["roster-2", "roster-3", "seeded-1"]
    assert complaints(report) == expected
    assert report.check("variants.league").status == ("unchecked" if expected else "pass")
