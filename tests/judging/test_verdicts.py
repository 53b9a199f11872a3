"""Exit 0 means that the job was done, and every format says the same as the exit code."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from coworld_author import CheckResult, Report, certify, load_report, render, validate, verify_evidence
from coworld_author.cli import main
from coworld_author.evidence.folder import Evidence, Unplayed
from coworld_author.judge.declaration import DECLARED, Seen
from coworld_author.pytest_plugin import CoworldCheck
from coworld_author.report.ci import job_summary
from tests.judging.test_obstacles import saved
from tests.support.specimen import certify_specimen, complaints, official, unchecked, write_project


def edit_episode(folder, name, **changes):
    record = folder / "episodes" / name / "episode.json"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | changes))


def assert_not_done(report, says):
    assert (report.exit_code(), report.verdict) == (3, "partial")
    assert says in report.obstacle
    assert "PASS" not in render(report) + job_summary(report)
    assert "All ten" not in render(report)
    assert ElementTree.fromstring(render(report, "junit")).get("errors") == "1"


def test_a_fixture_that_was_cut_short_is_no_pass(tmp_path):
    saved("hangs", tmp_path)
    edit_episode(tmp_path, "smoke", ending="out-of-time")
    for select in ([], ["contract.starts"]):
        assert_not_done(verify_evidence(tmp_path, select=select), "never seen to end: in episode smoke")


def test_a_budget_that_lets_nothing_start_is_no_pass(tmp_path):
    report = certify_specimen(tmp_path, budget_seconds=1e-9)
    assert (report.episodes, report.check("manifest.tags").status) == ([], "pass")
    assert_not_done(report, "--budget-seconds")
    assert_not_done(verify_evidence(tmp_path / "out"), "--budget-seconds")


def test_a_scenario_that_the_game_cannot_have_leaves_only_the_manifest_judged(tmp_path):
    def seedless(manifest):
        del manifest["game"]["config_schema"]["properties"]["seed"], manifest["certification"]["game_config"]["seed"]

    assert_not_done(certify_specimen(tmp_path, edit=seedless, scenarios=["seeds"]), "No episode was played")


@pytest.mark.parametrize(("name", "select"), [("sound", "seats.bad-file"), ("waived-access-log", "seats.dropped")])
def test_a_selection_that_is_all_skipped_is_no_pass(tmp_path, name, select):
    assert_not_done(saved(name, tmp_path, select=[select]), "None of the selected checks was judged")


def test_validate_that_judged_nothing_is_no_pass(tmp_path):
    report = validate([write_project(tmp_path)], select=["manifest.reporters"])
    assert_not_done(report, "None of the selected checks was judged")


@pytest.mark.parametrize("select", [["image.platform"], ["manifest.tags", "seats.bad-file"]])
def test_a_part_that_the_machine_lacks_or_a_check_that_does_not_apply_is_no_obstacle(tmp_path, select):
    assert saved("sound", tmp_path, select=select).exit_code() == 0


def test_a_long_league_variant_leaves_the_exit_code_and_the_forecast_alone(tmp_path):
    before = saved("sound", tmp_path)
    evidence = Evidence.load(tmp_path)
    league = next(episode for episode in evidence.episodes if "league" in episode.record.kinds)
    edit_episode(tmp_path, league.name, ending="out-of-time")
    report = verify_evidence(tmp_path)
    assert (report.exit_code(), report.verdict, official(report)) == (0, "partial", official(before))


def test_an_episode_that_the_official_certifier_never_plays_leaves_no_step_open(tmp_path):
    saved("sound-in-docker", tmp_path)
    edit_episode(tmp_path, "seeded-1", ending="out-of-time")
    evidence = Evidence.load(tmp_path)
    evidence.run.unplayed.append(Unplayed(name="seeded-2", kinds=["seeded"], reason="It did not fit."))
    (tmp_path / "evidence.json").write_text(evidence.run.model_dump_json())
    report = verify_evidence(tmp_path)
    assert (report.exit_code(), report.check("contract.finishes").status) == (0, "unchecked")
    assert official(report)["smoke-episode"] == official(report)["players-run"] == "pass"


def test_no_other_episode_stands_in_for_the_smoke_episode(tmp_path):
    saved("sound-in-docker", tmp_path)
    run = json.loads((tmp_path / "evidence.json").read_bytes())
    run["episodes"].remove("smoke")
    (tmp_path / "evidence.json").write_text(json.dumps(run))
    steps = list(official(verify_evidence(tmp_path)).values())
    assert steps[4:9] == ["unchecked"] * 5


def test_a_finished_smoke_episode_says_what_its_step_lacks(tmp_path):
    text = " ".join(render(saved("sound", tmp_path)).split())
    assert "The smoke episode finished, but its step also needs image.user, contract.memory" in text


def test_every_unchecked_check_is_named(tmp_path):
    report = saved("player-crashes", tmp_path)
    assert len(unchecked(report)) > 20
    assert all(check_id in render(report) for check_id in unchecked(report))


def test_under_strict_a_warning_is_a_failure_in_every_format(tmp_path):
    project = write_project(
        tmp_path / "project", edit=lambda manifest: manifest["game"]["docs"]["readme"].update(value="?")
    )
    arguments = ["certify", str(project), "--select", "manifest", "-o", str(tmp_path / "out")]
    lenient = CliRunner().invoke(main, arguments)
    assert (lenient.exit_code, "PASS  specimen: 1 warned" in lenient.stdout) == (0, True)
    assert json.loads(render(load_report(tmp_path / "out"), "json", strict=True))["verdict"] == "fail"

    summary = tmp_path / "summary.md"
    done = CliRunner().invoke(
        main, [*arguments, "--strict", "--format", "github"], env={"GITHUB_STEP_SUMMARY": str(summary)}
    )
    assert (done.exit_code, "FAIL  specimen: 1 warned" in done.stdout) == (1, True)
    assert summary.read_text().startswith("## FAIL")
    report = load_report(tmp_path / "out")
    assert (report.verdict, report.exit_code()) == ("fail", 1)
    assert ElementTree.fromstring(render(report, "junit")).get("failures") == "1"
    assert "<title>specimen: fail" in (tmp_path / "out/transcript.html").read_text(encoding="utf-8")
    assert verify_evidence(tmp_path / "out").exit_code() == 0


def test_an_error_in_a_check_is_ours_and_no_waiver_hides_it(tmp_path, monkeypatch):
    def broken(case):
        yield Seen()
        raise KeyError("a secret")

    project = write_project(tmp_path / "project", settings="[[waiver]]\ncheck = 'manifest.tags'\nreason = 'Old'")
    validate([project])
    monkeypatch.setitem(DECLARED, "manifest.tags", replace(DECLARED["manifest.tags"], judge=broken))
    report = certify(project, select=["manifest"], output_dir=tmp_path / "out")
    assert_not_done(report, "an error of its own in manifest.tags")
    assert (complaints(report), report.check("manifest.tags").cause) == ({}, "internal-error")
    assert "KeyError at test_verdicts.py" in unchecked(report)["manifest.tags"]
    assert "a secret" not in render(report, "json")


@pytest.mark.parametrize("status", ["skip", "unchecked", "waived"])
def test_the_plugin_fails_a_test_when_nothing_was_judged(status):
    result = CheckResult(id="seed.repeats", title="", status=status, reason="No seed.")
    report = Report(command="certify", verdict="partial", checks=[result], obstacle="None was judged.")
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        CoworldCheck(result, report, strict=False).require()
    assert "Could not judge: None was judged." in str(raised.value)
