"""Whole rehearsals of sound games, the awkward ones included."""

import pytest

from coworld_author.evidence.folder import Evidence
from tests.support.specimen import certify_specimen, complaints, unchecked

pytestmark = pytest.mark.slow


@pytest.mark.long
@pytest.mark.parametrize(
    ("switches", "hosted", "may_be_unchecked"),
    [
        ("binary timestamps cooperative gzip deflate", False, set()),
        ("wall-clock timestamps random-baseline", False, {"seed.trajectory"}),
        ("timestamps gzip", True, {"privacy.seed"}),  # It is over before a viewer sees any play.
    ],
)
def test_a_sound_game_gets_no_complaint(tmp_path, switches, hosted, may_be_unchecked):
    report = certify_specimen(tmp_path, switches, hosted=hosted, timeout_seconds=12)
    assert complaints(report) == {}
    assert {name for name, reason in unchecked(report).items() if "--runtime docker" not in reason} <= may_be_unchecked
    assert {report.check(f"seed.{name}").status.value for name in ("repeats", "matters", "varies")} == {"pass"}
    assert "clock times" in report.check("seed.repeats").notes[0]


def test_a_private_field_that_stays_private_passes(tmp_path):
    settings = "[game]\nprivate_fields = ['$.code', '$.card']"
    report = certify_specimen(tmp_path, settings=settings, select=["privacy.fields"])
    assert report.check("privacy.fields").status == "pass"


def test_a_slow_clock_is_not_taken_for_waiting_because_some_timeout_is_short(tmp_path):
    def slow_clock(manifest):
        manifest["certification"]["game_config"] |= {"turns": 5, "tick_seconds": 1, "turn_timeout_seconds": 0.4}

    certify_specimen(tmp_path, "wall-clock", edit=slow_clock, scenarios=["other-seed"])
    (held,) = Evidence.load(tmp_path / "out").episodes
    assert held.record.waits_for_actions is False
