"""What users saved with an earlier release still opens whole. The saved files are never edited."""

import json
import shutil
from pathlib import Path

import pytest

from coworld_author import load_report, render, verify_evidence
from coworld_author.manifest.settings import load_settings
from coworld_author.report.formats import FORMATS
from tests.snapshots.record import unpack

HERE = Path(__file__).parent
# The archive is at format 1 too, with the fields and files that experiments, the model and shared containers add.
SAVED = pytest.mark.parametrize("name", ["1/certify", "1/verify", "certify-with-experiments.tar.xz"])
# That run gave a figure for the league's pace without playing the league's variant.
CORRECTED = {"1/certify": {"seats.pace": "unchecked"}}
# These read the project's own files, which the first release did not save.
NEED_THE_PROJECT = (
    *("manifest.encoding", "manifest.duplicate-keys", "manifest.compose", "manifest.viewer-bundle"),
    *("manifest.settings", "replay.bundle"),
)


@pytest.fixture
def folder(name, tmp_path):
    return HERE / name if (HERE / name).is_dir() else unpack(HERE / name, tmp_path / "saved")


@SAVED
def test_a_saved_report_loses_nothing(folder):
    report = load_report(folder)
    saved = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    assert report.model_dump(mode="json", exclude_unset=True) == saved
    assert all(report.checks[0].id in render(report, name) for name in ("json", "junit", "sarif"))
    assert all(render(report, name) for name in FORMATS)


@SAVED
def test_saved_evidence_is_judged_as_it_was(name, folder, tmp_path):
    saved, again = load_report(folder), verify_evidence(folder, output_dir=tmp_path / "again")
    decided = {check.id: check.status for check in saved.checks if check.status not in ("skip", "unchecked")}
    assert len(decided) > 15
    decided |= CORRECTED.get(name, {})
    assert {check_id: again.check(check_id).status for check_id in decided} == decided
    assert [(item.name, item.scores) for item in again.episodes] == [
        (item.name, item.scores) for item in saved.episodes
    ]
    assert saved.episodes[0].name in (tmp_path / "again/transcript.html").read_text(encoding="utf-8")


def test_with_no_report_checks_of_the_projects_files_say_that_the_folder_lacks_them(tmp_path):
    (shutil.copytree(HERE / "1/certify", tmp_path / "old") / "report.json").unlink()
    report = verify_evidence(tmp_path / "old")
    lacking = {check.id for check in report.checks if "does not hold" in (check.reason or "")}
    assert lacking >= set(NEED_THE_PROJECT)
    assert {report.check(check_id).status for check_id in lacking} == {"unchecked"}
    assert report.check("image.builds").status == "waived"


@pytest.mark.parametrize(("relayed", "capabilities"), [(True, ["relay"]), (False, [])])
def test_what_the_runtime_could_do_is_filled_in(tmp_path, relayed, capabilities):
    record = shutil.copytree(HERE / "1/certify", tmp_path / "old") / "episodes/seeded-1/episode.json"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"relayed": relayed}))
    verify_evidence(tmp_path / "old", output_dir=tmp_path / "again")
    assert json.loads((tmp_path / "again/evidence.json").read_bytes())["capabilities"] == capabilities


def test_saved_settings_are_read():
    source = load_settings(HERE / "1")
    assert source.problems == ()
    assert (source.settings.process.enabled, source.settings.waivers[0].check) == (True, "image")
