"""What users saved with an earlier release still opens whole. The numbered folders are never edited."""

import json
from pathlib import Path

import pytest

from coworld_author import load_report, render, verify_evidence
from coworld_author.manifest.settings import load_settings
from coworld_author.report.formats import FORMATS

HERE = Path(__file__).parent
SAVED = pytest.mark.parametrize("folder", ["1/certify", "1/verify"])
# These read the project's own files, which are not part of the evidence.
NEED_THE_PROJECT = ("manifest.", "image.builds", "replay.bundle")


@SAVED
def test_a_saved_report_loses_nothing(folder):
    report = load_report(HERE / folder)
    saved = json.loads((HERE / folder / "report.json").read_text(encoding="utf-8"))
    assert report.model_dump(mode="json", exclude_unset=True) == saved
    assert all(report.checks[0].id in render(report, name) for name in ("json", "junit", "sarif"))
    assert all(render(report, name) for name in FORMATS)


@SAVED
def test_saved_evidence_is_judged_as_it_was(folder, tmp_path):
    saved, again = load_report(HERE / folder), verify_evidence(HERE / folder, output_dir=tmp_path / "again")
    decided = {
        check.id: check.status
        for check in saved.checks
        if check.status not in ("skip", "unchecked") and not check.id.startswith(NEED_THE_PROJECT)
    }
    assert len(decided) > 15
    assert {check_id: again.check(check_id).status for check_id in decided} == decided
    assert [(item.name, item.scores) for item in again.episodes] == [
        (item.name, item.scores) for item in saved.episodes
    ]
    assert saved.episodes[0].name in (tmp_path / "again/transcript.html").read_text(encoding="utf-8")


def test_saved_settings_are_read():
    source = load_settings(HERE / "1")
    assert source.problems == ()
    assert (source.settings.process.enabled, source.settings.waivers[0].check) == (True, "image")
