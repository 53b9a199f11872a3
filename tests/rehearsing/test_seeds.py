"""Seeds, judged from real episodes: the faults, and the sound games that look like them."""

import pytest

from tests.support.cases import CASE_FIELDS, trips
from tests.support.specimen import certify_specimen, complaints

pytestmark = pytest.mark.slow

PAIR = {"scenarios": ["seeded-1", "seeded-2", "other-seed"]}
ALL = {"scenarios": [*PAIR["scenarios"], "unseeded-1", "unseeded-2"]}


def league_seed_zero(manifest):
    manifest["variants"][0]["game_config"]["seed"] = 0


@pytest.mark.long
@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("seed.repeats", "fail", "ignores-seed random-baseline", "frame 1 to seat 0, at $.board[", **PAIR),
        trips("seed.repeats", "warn", "ignores-seed binary", "frame 1 to seat 0, at byte", **PAIR),
        trips("seed.repeats", "warn", "ignores-seed", "the replay, at $.board[", hosted=True, **PAIR),
        trips("seed.trajectory", "fail", "unseeded-dice timestamps", "frame 4 to seat", **PAIR),
        trips("seed.matters", "warn", "one-board", "from start to finish", **ALL),
        trips("seed.varies", "warn", "fixed-default-seed random-baseline", "no fixed seed all opened alike", **ALL),
        trips(
            "seed.varies",
            "warn",
            "",
            "the league variant's seed, 0,",
            edit=league_seed_zero,
            scenarios=["league-seed-1", "league-seed-2"],
        ),
    ],
)
def test_one_fault_gives_one_complaint(tmp_path, check_id, status, switches, says, options):
    report = certify_specimen(tmp_path, switches, select=["seed"], **options)
    assert complaints(report) == {check_id: status}
    (finding,) = report.check(check_id).findings
    assert says in " ".join([finding.message, *(exhibit.label for exhibit in finding.exhibits)])


@pytest.mark.long
def test_a_constant_default_is_no_fault_where_the_platform_gives_every_seed(tmp_path):
    report = certify_specimen(tmp_path, "fixed-default-seed", edit=league_seed_zero, select=["seed.varies"], **ALL)
    assert "the platform replaces" in report.check("seed.varies").notes[0]
    assert len(report.episodes) == len(ALL["scenarios"])


@pytest.mark.long
def test_a_race_between_seats_is_not_blamed_on_the_seed(tmp_path):
    report = certify_specimen(tmp_path, "first-come jittery-baseline", select=["seed.trajectory"], **PAIR)
    assert complaints(report) == {}


@pytest.mark.long
def test_a_fixture_that_pins_its_map_is_no_fault_if_the_league_variant_does_not(tmp_path):
    report = certify_specimen(tmp_path, "short-games-pinned", select=["seed"], **ALL)
    assert complaints(report) == {}
    assert "In variant league" in report.check("seed.matters").notes[0]
    assert report.check("seed.varies").status == "pass"


def test_a_game_with_no_seed_is_skipped(tmp_path):
    def seedless(manifest):
        del manifest["game"]["config_schema"]["properties"]["seed"], manifest["certification"]["game_config"]["seed"]

    report = certify_specimen(tmp_path, edit=seedless, select=["seed"])
    assert {result.status.value for result in report.checks if result.id.startswith("seed.")} == {"skip"}
    assert report.episodes == []
