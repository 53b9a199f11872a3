"""A saved file that is not as the run left it is named, and is never held for or against the game."""

import json
import shutil

import pytest

from coworld_author import CannotJudgeError, render, verify_evidence
from coworld_author.evidence.folder import Evidence
from tests.judging.test_obstacles import saved
from tests.snapshots.cases import CASES
from tests.snapshots.record import unpack
from tests.support.specimen import complaints


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2] or b"\0")


def edit(file):
    """The size stays, and JSON is still JSON."""
    data = file.read_bytes()
    file.write_bytes(data.replace(b"2", b"3") if b"2" in data else data[::-1] + b" ")


def remove(file):
    file.unlink()


def make_unreadable(file):
    file.unlink()
    file.mkdir()


@pytest.fixture
def folder(tmp_path):
    """Copying gives an earlier release's folder its digests."""
    saved("waived-access-log", tmp_path / "old", output_dir=tmp_path / "out")
    return tmp_path / "out"


def said_about(folder):
    try:
        report = verify_evidence(folder)
    except CannotJudgeError as error:
        assert error.exit_code == 3
        return error.message
    assert (report.exit_code(), complaints(report)) == (3, {})
    return render(report)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [truncate, edit, remove, make_unreadable])
def test_each_file_in_turn(folder, tmp_path, damage):
    files = [file for file in folder.glob("episodes/**/*") if file.is_file()]
    assert len(files) > 8
    for number, file in enumerate([folder / "evidence.json", folder / "coworld_manifest.json", *files]):
        name, copy = file.relative_to(folder).as_posix(), shutil.copytree(folder, tmp_path / str(number))
        damage(copy / name)
        assert name in said_about(copy)


def test_only_the_checks_that_read_the_file_are_unchecked(folder):
    truncate(folder / "episodes/seeded-1/results.json")
    report = verify_evidence(folder)
    result = report.check("results.schema")
    assert (result.status, result.cause) == ("unchecked", "damaged-evidence")
    assert "episodes/seeded-1/results.json has changed" in result.reason
    assert report.check("replay.present").status == "pass"


def test_a_failure_in_whole_files_still_exits_1(tmp_path):
    saved("wrong-results", tmp_path / "old", output_dir=tmp_path / "out")
    remove(tmp_path / "out/episodes/smoke/replay")
    report = verify_evidence(tmp_path / "out")
    assert (report.exit_code(), complaints(report)) == (1, {"results.schema": "fail"})


@pytest.mark.parametrize("target", ["out", "copy"])
def test_writing_the_folder_again_does_not_make_the_damage_good(folder, tmp_path, target):
    truncate(folder / "episodes/seeded-1/replay")
    with pytest.raises(CannotJudgeError, match="episodes/seeded-1/replay"):
        verify_evidence(folder, output_dir=tmp_path / target)
    assert "episodes/seeded-1/replay" in said_about(folder)


def test_notes_the_transcript_and_the_layout_of_the_record_are_not_evidence(folder):
    before = verify_evidence(folder)
    (folder / "episodes/seeded-1/notes.txt").write_text("mine")
    remove(folder / "transcript.html")
    (folder / "evidence.json").write_text(json.dumps(json.loads((folder / "evidence.json").read_bytes())))
    assert verify_evidence(folder) == before


@pytest.mark.parametrize("damage", [truncate, remove])
@pytest.mark.parametrize("name", ["results.json", "replay", "config.json", "episode.json", "frames/seat_0.jsonl"])
def test_a_folder_with_no_digests_is_held_to_its_episodes_records(tmp_path, name, damage):
    unpack(next(case.archive for case in CASES if case.name == "waived-access-log"), tmp_path)
    assert Evidence.load(tmp_path).run.files is None
    damage(tmp_path / "episodes/seeded-1" / name)
    assert f"episodes/seeded-1/{name}" in said_about(tmp_path)
