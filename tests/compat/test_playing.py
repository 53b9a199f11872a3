"""Two versions of the market game, played for real, and each way to name the previous one."""

import json
import subprocess

import pytest

from coworld_author import CannotJudgeError, UsageError, certify, new_project, verify_evidence
from tests.support.specimen import REPOSITORY, complaints, unchecked, write_project
from tests.wayward.playing import certify_market, market

NO_BROWSER = {"select": ["compat"], "ignore": ["compat.replays"]}


def short_market(manifest):
    market(manifest)
    manifest["certification"]["game_config"] |= {"turn_timeout_seconds": 0.5, "turns": 2}
    manifest["variants"][0]["game_config"] = manifest["certification"]["game_config"]


def compared(folder, before, now, **options):
    old = write_project(folder / "old", before, edit=short_market)
    report = certify_market(folder, now, edit=short_market, against=old, jobs=3, **NO_BROWSER | options)
    assert verify_evidence(folder / "out").checks == report.checks
    return report


def shown(report, check_id):
    [finding] = report.check(check_id).findings
    return "\n".join([finding.message, *(f"{each.label}: {each.text}" for each in finding.exhibits)])


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(folder):
    for arguments in (["init"], ["add", "--all"], ["commit", "-m", "One"], ["tag", "v1.2.0"]):
        git(folder, *arguments)


@pytest.mark.long
def test_a_version_that_only_adds_a_field_passes_after_its_own_episodes(tmp_path):
    report = compared(tmp_path, "gossips", "gossips tells-purse", select=["compat", "seed.repeats"])
    assert (report.verdict, complaints(report)) == ("pass", {})


@pytest.mark.long
@pytest.mark.trips("compat.players")
def test_a_game_that_ignores_the_old_binary_moves_fails(tmp_path):
    report = compared(tmp_path, "packed", "packed renames-order")
    assert complaints(report) == {"compat.players": "fail"}
    assert "old player: 07 00" in shown(report, "compat.players")


@pytest.mark.long
def test_an_old_player_that_crashes_is_shown_with_the_first_frame_that_differs(tmp_path):
    report = compared(tmp_path, "", "renames-prices")
    assert complaints(report) == {"compat.players": "fail", "compat.fields": "fail"}
    assert "KeyError" in shown(report, "compat.players")
    assert "The first difference is in frame 1 to seat" in shown(report, "compat.players")


@pytest.mark.long
@pytest.mark.trips("compat.rules")
def test_other_scores_for_the_same_moves_are_a_change_of_rules(tmp_path):
    assert complaints(compared(tmp_path, "", "pays-double")) == {"compat.rules": "warn"}


@pytest.mark.long
def test_players_that_fail_in_their_own_game_are_not_held_against_the_new_one(tmp_path):
    def crashing(manifest):
        short_market(manifest)
        manifest["player"][0]["env"]["SPECIMEN"] = "renames-prices"

    old = write_project(tmp_path / "old", edit=crashing)
    report = certify_market(tmp_path, edit=short_market, against=old, jobs=3, **NO_BROWSER)
    assert complaints(report) == {}
    assert "compat.players" in unchecked(report)


@pytest.mark.long
@pytest.mark.trips("compat.replays")
def test_a_generated_game_against_its_tag_with_a_viewer_that_needs_a_new_field(tmp_path, browser_path):
    new_project(project := tmp_path / "tally", owner="ada@example.com")
    commit(project)
    for name, anchor, addition in (
        ("rules.py", '"last_turn": self.last_turn,', '"weather": {"sky": "clear"},'),
        ("draw.js", "const { view, clock, canAct } = scene;", "label(ctx, view.weather.sky, 500, 20, 20, FAINT);"),
    ):
        file = project / "game" / name
        file.write_text(file.read_text().replace(anchor, anchor + addition))
    status = git(project, "status", "--porcelain")
    report = certify(project, against="v1.2.0", select="compat", runtime="process", output_dir=tmp_path / "out")
    assert (complaints(report), unchecked(report)) == ({"compat.replays": "warn"}, {})
    assert "1.2.1" in report.check("compat.version").notes[0]
    assert git(project, "status", "--porcelain") == status


@pytest.mark.slow
def test_the_recordings_in_a_folder_of_format_1_stand_in_for_its_programs(tmp_path):
    old, out = REPOSITORY / "tests/formats/1/certify", tmp_path / "out"
    new_project(project := tmp_path / "tally", owner="ada@example.com", seats="2")
    report = certify(project, against=old, runtime="process", output_dir=out, **NO_BROWSER)
    assert report.check("compat.fields").status == report.check("compat.rules").status == "pass"
    assert "cannot start the previous version" in unchecked(report)["compat.players"]
    assert verify_evidence(out).checks == report.checks


def test_an_earlier_runs_image_is_used_by_id_after_its_tag_has_moved(tmp_path, specimen_image):
    def short(manifest):
        manifest["certification"]["game_config"]["turns"] = 2
        manifest["variants"][0]["game_config"] = manifest["certification"]["game_config"]

    tag, out = f"coworld-author-moved:{tmp_path.stat().st_ino}", tmp_path / "out"
    path = write_project(tmp_path / "project", hosted=True, image=tag, edit=short)
    subprocess.run(["docker", "tag", specimen_image, tag], check=True)
    try:
        certify(path, quick=True, select="contract.finishes", output_dir=out)
        recipe = f"FROM {specimen_image}\nLABEL version=2\n"
        subprocess.run(["docker", "build", "-q", "-t", tag, "-"], input=recipe, text=True, check=True)
        report = certify(path, against=out, output_dir=out, **NO_BROWSER)
    finally:
        subprocess.run(["docker", "rmi", tag], check=False)
    assert (complaints(report), unchecked(report)) == ({}, {})
    assert json.loads((out / "evidence.json").read_text())["previous"]["images"] == {tag: specimen_image}
    assert report.provenance[f"image {tag}"] != specimen_image


@pytest.mark.parametrize(
    ("against", "error", "says"),
    [
        ("", UsageError, "needs the previous version"),
        ("v9", UsageError, "does not exist, and the project has no such git revision"),
        ("empty", UsageError, "holds no manifest and no evidence"),
        ("broken.json", UsageError, "its manifest cannot be read"),
        ("project", UsageError, "is the project that is being certified"),
        ("damaged", CannotJudgeError, "evidence.json"),
    ],
)
def test_an_unusable_previous_version_is_refused_before_anything_is_written(
    tmp_path, monkeypatch, against, error, says
):
    monkeypatch.chdir(tmp_path)
    commit(write_project(tmp_path / "project"))
    for name in ("empty", "damaged"):
        (tmp_path / name).mkdir()
    for name in ("broken.json", "damaged/evidence.json"):
        (tmp_path / name).write_text("{")
    with pytest.raises(error, match=says):
        certify("project", against=against, output_dir="out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "says"),
    [({"select": "compat"}, "compare two versions"), ({"against": "HEAD", "quick": True}, "--quick plays only one")],
)
def test_options_that_leave_nothing_to_compare_are_refused(tmp_path, options, says):
    with pytest.raises(UsageError, match=says):
        certify(write_project(tmp_path / "project"), **options)
