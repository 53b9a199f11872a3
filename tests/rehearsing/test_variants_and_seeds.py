"""Faults that only a variant, a seed or a made-up config reaches, played for real."""

import shlex

import pytest

from coworld_author.errors import UsageError
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.memory import memory_samples
from coworld_author.evidence.terms import Ending
from tests.support.cases import CASE_FIELDS, trips
from tests.support.specimen import certify_specimen, complaints, config

pytestmark = pytest.mark.slow


def with_variants(memory=None, **variants):
    def edit(manifest):
        game = manifest["game"]
        game["runnable"]["run"] = ["python", "rare_faults.py"]
        if memory:
            game["runnable"]["resources"] = {"requests": {"memory": memory}, "limits": {"memory": memory}}
        width = {"type": "integer", "minimum": 1, "maximum": 64}
        game["config_schema"]["properties"] |= {"width": width, "fog": {"type": "boolean"}}
        game["config_schema"]["required"] += ["turns", "width"]
        for name, changes in variants.items():
            manifest["variants"].append(
                {"id": name, "name": name, "description": "More.", "game_config": config(**changes)}
            )
        for entry in (manifest["certification"], *manifest["variants"]):
            entry["game_config"]["width"] = 10

    return edit


def variant(memory=None, **changes):
    return {"edit": with_variants(memory, other=changes), "scenarios": ["seeded-1", "variant-other"]}


NEW_FRAMES = variant(mode="second-season", turn_timeout_seconds=0.2)
SEEDS = {"edit": with_variants(), "scenarios": ["more-seeds", "seed-1"]}


@pytest.mark.long
@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("players.exit", "fail", "old-baseline", "exited with status 1", **NEW_FRAMES),
        trips("variants.play", "warn", "puzzled-baseline never-gives-up", "never acted in variant other", **NEW_FRAMES),
        trips("variants.play", "fail", "long-games-crash", "The seed was", **variant(turns=30)),
        trips(
            "variants.memory",
            "warn",
            "leaks-memory wall-clock",
            "past its declared limit of 16 MiB",
            **variant("16Mi", turns=60, tick_seconds=0.03),
        ),
        trips("variants.seeds", "fail", "rare-boot-crash", "before /healthz answered", **SEEDS),
    ],
)
def test_one_fault_gives_one_finding(tmp_path, check_id, status, switches, says, options):
    report = certify_specimen(
        tmp_path, switches, select=["variants", "players", "contract", "results.schema"], **options
    )
    assert complaints(report) == {check_id: status}
    (finding,) = report.check(check_id).findings
    assert says in finding.message


@pytest.mark.long
def test_a_late_crash_on_some_seeds_is_one_finding_and_its_command_repeats_it(tmp_path):
    select = ["variants.seeds", "variants.league", "variants.rosters", "seats.malformed", "contract.finishes"]
    report = certify_specimen(tmp_path / "first", "rare-late-crash", edit=with_variants(), select=select)
    assert complaints(report) == {"variants.seeds": "fail"}
    (finding,) = report.check("variants.seeds").findings
    *_, flag, name = shlex.split(finding.reproduce)
    assert (flag, finding.message.split(",")[0]) == ("--scenario", f"With seed {name.removeprefix('seed-')}")

    again = certify_specimen(
        tmp_path / "again", "rare-late-crash", edit=with_variants(), select=select[:1], scenarios=[name]
    )
    assert [each.message.split(",")[0] for each in again.check("variants.seeds").findings] == [
        finding.message.split(",")[0]
    ]
    assert len(again.episodes) <= 4


@pytest.mark.long
def test_a_long_variant_that_is_not_the_longest_stops_once_its_baselines_have_acted(tmp_path):
    edit = with_variants(long={"turns": 500}, longer={"turns": 501})
    report = certify_specimen(tmp_path, "wall-clock", edit=edit, select=["variants.play"], scenarios=["variant-long"])
    (episode,) = Evidence.load(tmp_path / "out").episodes
    assert (report.check("variants.play").status, episode.record.ending) == ("pass", Ending.OPENED)
    assert all(5 <= seat.traffic.sent < 100 for seat in episode.record.seats)


@pytest.mark.long
def test_a_variant_that_is_longer_than_its_numbers_explain_is_played_on(tmp_path):
    edit = with_variants(odd={"mode": "endless", "turn_timeout_seconds": 0.2})
    report = certify_specimen(tmp_path, edit=edit, select=["variants.play"], budget_seconds=18)
    (finding,) = report.check("variants.play").findings
    assert (finding.episode, "it may never end" in finding.message) == ("whole-variant-odd", True)


def test_a_container_s_memory_is_sampled(tmp_path, specimen_image):
    options = {**variant(turns=60, tick_seconds=0.03), "scenarios": ["variant-other"], "image": specimen_image}
    report = certify_specimen(tmp_path, "leaks-memory wall-clock", select=["variants.memory"], **options)
    (episode,) = Evidence.load(tmp_path / "out").episodes
    sizes = [size for _, size in memory_samples(episode)]
    assert report.check("variants.memory").status == "pass"
    assert 5 * 2**20 < max(sizes) - sizes[0] < 40 * 2**20


@pytest.mark.long
@pytest.mark.parametrize(
    CASE_FIELDS,
    [trips("variants.configs", "fail", "wide-boards-crash", "With `width` = 38, the game exited", explore_seconds=4)],
)
def test_exploring_shrinks_a_config_to_the_smallest_change(tmp_path, check_id, status, switches, says, options):
    def only_the_board(manifest):
        with_variants()(manifest)
        properties = manifest["game"]["config_schema"]["properties"]
        properties |= {
            "turns": {"const": 8},
            "tick_seconds": False,
            "width": {"type": "integer", "minimum": 10, "maximum": 64},
        }
        manifest["variants"][0]["game_config"]["turns"] = 8

    report = certify_specimen(tmp_path, switches, edit=only_the_board, select=[check_id], **options)
    (finding,) = report.check(check_id).findings
    assert (finding.severity, says in finding.message) == (status, True)
    assert finding.reproduce.endswith(f"--scenario {finding.episode}")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"explore_seconds": 0}, "--explore must be a number above 0"),
        ({"explore_seconds": float("nan")}, "--explore must be a number above 0"),
        ({"explore_seconds": 5, "quick": True}, "--quick plays only one"),
        ({"explore_seconds": 5, "scenarios": ["smoke"]}, "--scenario only those named"),
        ({"explore_seconds": 5, "select": ["contract.sigterm"]}, "None of the selected checks reads"),
        ({"scenarios": ["seed-seven"]}, "no scenario named 'seed-seven'"),
        ({"scenarios": ["config-1-k9"]}, "no scenario named 'config-1-k9'"),
    ],
)
def test_what_cannot_be_explored_is_refused_before_anything_is_played(tmp_path, options, says):
    with pytest.raises(UsageError, match=says):
        certify_specimen(tmp_path, **options)
    assert not (tmp_path / "out").exists()
