"""Seats played from a script, against a real game that takes no action without this episode's ids."""

import pytest

from coworld_author.evidence.episode import Episode
from tests.support.specimen import certify_specimen

pytestmark = pytest.mark.slow


def certify_ferry(folder, *arguments):
    def ferry(manifest):
        manifest["game"]["runnable"]["run"] = ["python", "ferry.py", "game", *arguments]
        manifest["player"][0]["run"] = ["python", "ferry.py", "player", *arguments]

    names = ["seeded-1", "seeded-2", "other-seed", "control"]
    report = certify_specimen(folder, edit=ferry, select=["seed.trajectory"], scenarios=names)
    return report, {each.name: Episode(folder / "out" / "episodes" / each.name) for each in report.episodes}


@pytest.mark.long
@pytest.mark.parametrize("form", ["json", "words", "bytes"])
def test_a_random_baseline_is_played_again_with_its_ids_carried_over(tmp_path, form):
    report, episodes = certify_ferry(tmp_path, form)
    recorded, again = episodes["seeded-1"], episodes["control"]
    assert again.scores == recorded.scores
    assert min(again.scores) >= 0
    assert [(seat.scripted, seat.program) for seat in again.record.seats] == [(True, None)] * 2
    assert (again.record.scripted.sent, again.record.scripted.off_cue) == (18, 0)
    assert report.check("seed.trajectory").status == "pass"
    assert len(episodes) == 4


@pytest.mark.long
@pytest.mark.parametrize("form", ["json", "bytes"])
def test_unseeded_dice_fail_although_the_baseline_is_random(tmp_path, form):
    report, _ = certify_ferry(tmp_path, form, "loose-dice")
    (finding,) = report.check("seed.trajectory").findings
    assert (finding.severity, finding.episode[:-2]) == ("fail", "same-actions")
    # Among random bytes the tide is now and then taken for part of an id, and then shows first in the replay.
    places = ["frame 5 to seat", *(["the replay, at $.tides[4]"] if form == "bytes" else [])]
    assert any(place in finding.exhibits[0].label for place in places)


@pytest.mark.long
def test_a_game_on_the_clock_is_tried_with_seats_that_do_nothing(tmp_path):
    report, _ = certify_ferry(tmp_path, "json", "clock", "loose-dice")
    (finding,) = report.check("seed.trajectory").findings
    assert finding.severity == "warn"
    assert "frame 5 to seat" in finding.exhibits[0].label


@pytest.mark.long
def test_a_sound_game_on_the_clock_is_not_blamed_for_the_ticks_that_actions_land_on(tmp_path):
    report, _ = certify_ferry(tmp_path, "json", "clock")
    assert report.check("seed.trajectory").findings == []
