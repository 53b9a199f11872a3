"""A failure that kept the selected checks from being judged is named, though it was not selected."""

import pytest

from coworld_author import certify, render, run, validate, verify_evidence
from coworld_author.evidence.folder import Evidence
from coworld_author.report.formats import FORMATS
from tests.snapshots.cases import CASES, missing_program
from tests.snapshots.record import unpack
from tests.support.specimen import certify_specimen, write_project


def command_in_one_string(manifest):
    manifest["game"]["runnable"]["run"] = ["python game.py"]


def saved(name, folder, **selection):
    return verify_evidence(unpack(next(case.archive for case in CASES if case.name == name), folder), **selection)


@pytest.mark.parametrize(("command", "select"), [(certify, "seats"), (run, "results")])
def test_a_manifest_that_cannot_be_played_is_the_obstacle_in_every_format(tmp_path, command, select):
    project = write_project(tmp_path / "project", edit=command_in_one_string)
    (finding,) = validate([project]).check("manifest.run").findings
    report = command(project, select=[select], output_dir=tmp_path / "out")
    assert (report.exit_code(), report.verdict, report.episodes) == (3, "partial", [])
    assert report.obstacle.startswith(f"manifest.run fails at {finding.location.position}. {finding.message}")
    assert all("manifest.run fails at" in render(report, name) for name in FORMATS)
    assert "manifest.run fails at" in (tmp_path / "out/transcript.html").read_text(encoding="utf-8")


def test_a_cause_that_is_reported_is_no_obstacle(tmp_path):
    report = certify_specimen(tmp_path, edit=command_in_one_string, select=["seats", "manifest.run"])
    assert (report.exit_code(), report.obstacle) == (1, None)


def test_a_waiver_does_not_make_a_pass_of_a_run_that_played_nothing(tmp_path):
    settings = "[[waiver]]\ncheck = 'manifest.run'\nreason = 'Accepted.'"
    report = certify_specimen(tmp_path, edit=command_in_one_string, settings=settings)
    assert (report.exit_code(), report.obstacle.split()[0]) == (3, "manifest.run")


def test_a_failed_build_is_the_obstacle(tmp_path):
    def static_viewer(manifest):
        manifest["game"]["replay_viewer"] = {"bundle": "viewer"}

    hook = tmp_path / "project/tools/build_replay_viewer.sh"
    hook.parent.mkdir(parents=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    report = certify_specimen(tmp_path, edit=static_viewer, select=["seats"])
    assert (report.exit_code(), report.obstacle.split()[0]) == (3, "image.builds")


def test_a_missing_image_is_the_obstacle(tmp_path):
    saved("sound-in-docker", tmp_path)
    evidence = Evidence.load(tmp_path)
    evidence.run.episodes, evidence.run.not_played = [], "Nothing was played, because an image is missing."
    evidence.run.images[0].problem = "no such image"
    (tmp_path / "evidence.json").write_text(evidence.run.model_dump_json())
    report = verify_evidence(tmp_path, select=["seats"])
    assert (report.exit_code(), report.obstacle.split()[0]) == (3, "image.reachable")


@pytest.mark.slow
def test_a_game_that_never_starts_is_the_obstacle(tmp_path):
    report = certify_specimen(tmp_path, edit=missing_program, select=["seats"])
    assert (report.exit_code(), [episode.name for episode in report.episodes]) == (3, ["smoke"])
    assert report.obstacle.startswith("contract.starts fails in episode smoke at ")
    assert "./no-such-program" in report.obstacle


@pytest.mark.parametrize(
    ("name", "selection", "cause"),
    [
        ("crashes", {"select": ["results"]}, "contract.finishes"),
        ("hangs", {"ignore": ["contract.finishes"]}, "contract.finishes"),
        ("player-crashes", {"select": ["seats"]}, "players.exit"),
        ("run-player-crashes", {"select": ["results"]}, "players.exit"),
        ("ignores-seed", {"select": ["seed.trajectory"]}, "seed.repeats"),
    ],
)
def test_a_failure_in_play_is_the_obstacle(tmp_path, name, selection, cause):
    report = saved(name, tmp_path, **selection)
    assert report.exit_code() == 3
    assert report.obstacle.startswith(f"{cause} fails in episode ")


@pytest.mark.parametrize(
    ("name", "selection"),
    [
        ("crashes", {"select": ["contract.starts", "image"]}),
        ("ignores-seed", {"ignore": ["seed.repeats"]}),
        ("trusts-input", {"select": ["seats.silent", "contract.starts"]}),
    ],
)
def test_a_failure_that_left_the_selected_checks_their_evidence_is_no_obstacle(tmp_path, name, selection):
    report = saved(name, tmp_path, **selection)
    assert (report.exit_code(), report.obstacle) == (0, None)


@pytest.mark.slow
def test_a_blocker_whose_own_episodes_were_not_played_is_still_named(tmp_path):
    report = certify_specimen(tmp_path, "any-token", select=["privacy.slot-range"])
    assert (report.exit_code(), report.obstacle.split()[0]) == (3, "contract.bad-token")


def test_validate_names_the_syntax_error_that_left_nothing_judged(tmp_path):
    (tmp_path / "m.json").write_text("{,}")
    report = validate([tmp_path / "m.json"], select=["manifest.tags"])
    assert report.exit_code() == 3
    assert report.obstacle.startswith(f"manifest.syntax fails at {tmp_path / 'm.json'}:1:2.")
