"""Each format for machines, read back by a parser that we did not write."""

import json
import re
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt
from sarif_pydantic import Sarif

from coworld_author import CheckResult, Finding, Report, UsageError, render
from coworld_author.cli import main
from coworld_author.report.ci import job_summary
from coworld_author.report.record import Exhibit, Location
from tests.support.specimen import write_project

HOSTILE = "</failure>]]><b>\x00\x1b[2J\ud800 100% | [x](http://a.test) {0} @me\n::add-mask::x\r##[error]y"


@pytest.fixture
def report():
    place = Location(file="a game, v2/coworld_manifest.json", line=12, column=5)
    broken = Finding(message=HOSTILE, remedy=HOSTILE, location=place, exhibits=[Exhibit(label=HOSTILE, text=HOSTILE)])
    advice = Finding(message="Advice.", remedy="Take it.", severity="warn")
    checks = [
        CheckResult(id="seed.a", title="A", status="warn", findings=[advice]),
        CheckResult(id="seed.b", title="B", status="fail", findings=[broken]),
        CheckResult(id="logs.c", title="C", status="unchecked", reason=HOSTILE),
        CheckResult(id="logs.d", title="D", status="waived", reason="Known.", waived=[advice.model_copy()]),
        CheckResult(id="logs.e", title="E", status="pass", notes=[HOSTILE]),
    ]
    return Report(command="certify", verdict="fail", subject=HOSTILE, checks=checks)


@pytest.mark.parametrize(
    ("strict", "expected"),
    [(False, [[], [Failure], [Skipped], [Skipped], []]), (True, [[Failure], [Failure], [Error], [Skipped], []])],
)
def test_junit_fails_what_the_exit_code_fails(report, strict, expected):
    parsed = JUnitXml.fromstring(render(report, "junit", strict=strict).encode())
    cases = [case for suite in parsed for case in suite]
    assert [case.name for case in cases] == [check.id for check in report.checks]
    assert [[type(result) for result in case.result] for case in cases] == expected
    assert (parsed.tests, parsed.failures, parsed.errors) == (5, 1 + strict, strict)
    assert "</failure>]]><b>\\x00" in cases[1].result[0].text


def test_an_obstacle_is_an_error_in_every_format(report):
    report.obstacle = "No engine."
    assert JUnitXml.fromstring(render(report, "junit").encode()).errors == 1
    assert not Sarif.model_validate_json(render(report, "sarif")).runs[0].invocations[0].execution_successful
    assert "::error title=Could not judge::No engine.\n" in render(report, "github")


def test_sarif_has_levels_and_places(report):
    (run,) = Sarif.model_validate_json(render(report, "sarif")).runs
    levels = [(result.rule_id, result.level.value) for result in run.results]
    assert levels == [("seed.a", "warning"), ("seed.b", "error")]
    place = run.results[1].locations[0].physical_location
    assert place.artifact_location.uri == "a%20game%2C%20v2/coworld_manifest.json"
    assert (place.region.start_line, place.region.start_column) == (12, 5)
    assert "\\[x\\](http://a.test) {{0}}" in run.results[1].message.text


def test_a_waived_finding_is_a_note_in_sarif_and_never_a_result(report):
    report.check("seed.b").waived = [Finding(message="Accepted.", remedy="None.")]
    report.check("seed.b").waiver_reasons = ["By design."]
    (run,) = json.loads(render(report, "sarif", strict=True))["runs"]
    notes = [note for note in run["invocations"][0]["toolExecutionNotifications"] if note["level"] == "note"]

    assert [result["ruleId"] for result in run["results"]] == ["seed.a", "seed.b"]
    assert [(note["associatedRule"]["id"], note["message"]["text"]) for note in notes] == [
        ("seed.b", "Waived: Accepted.\nReason: By design."),
        ("logs.d", "Waived: Advice.\nReason: Known."),
    ]


@pytest.mark.parametrize("manifest", [None, "coworld_manifest.json"])
def test_a_sarif_result_has_a_location_even_with_no_manifest_file(report, tmp_path, monkeypatch, manifest):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    if manifest:
        (tmp_path / manifest).write_text("{}")
    report.provenance["manifest"] = "the manifest of cow_1"
    (location,) = Sarif.model_validate_json(render(report, "sarif")).runs[0].results[0].locations

    assert location.physical_location.artifact_location.uri == (manifest or "coworld_manifest_template.json")


def test_the_only_workflow_commands_are_ours(report):
    commands = [line for line in re.split(r"[\r\n]", render(report, "github")) if line.lstrip().startswith("::")]
    parsed = [re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups() for line in commands]
    assert [level for level, _, _ in parsed] == ["error", "warning", "notice"]
    properties = {name: unquote(value) for name, value in (pair.split("=") for pair in parsed[0][1].split(","))}
    assert properties == {"title": "seed.b", "file": "a game, v2/coworld_manifest.json", "line": "12", "col": "5"}
    assert "100% |" in unquote(parsed[0][2])
    assert "##[" not in render(report, "github")


def test_the_job_summary_keeps_game_text_as_text(report):
    page = MarkdownIt("commonmark").enable("table").render(job_summary(report))
    assert set(re.findall(r"<(\w+)", page)) == {"h2", "p", "table", "thead", "tbody", "tr", "th", "td", "code"}
    assert page.count("<td>") == 4 * 4
    assert "@me" not in page


def test_the_command_annotates_the_manifests_line_and_appends_its_summary(tmp_path, monkeypatch):
    project = write_project(tmp_path / "game", edit=lambda manifest: manifest.update(tags=["one"]))
    summary = tmp_path / "summary.md"
    summary.write_text("Earlier.\n")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    done = CliRunner().invoke(main, ["validate", str(project), "--format", "github"])
    assert done.exit_code == 1
    assert "::error title=manifest.shape,file=game/coworld_manifest_template.json,line=2," in done.stdout
    assert summary.read_text().startswith("Earlier.\n## FAIL")
    sarif = json.loads(CliRunner().invoke(main, ["validate", str(project), "--format", "sarif"]).stdout)
    assert sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"] == 2


def test_an_unknown_format_is_refused(report):
    with pytest.raises(UsageError, match="no format named 'xml'"):
        render(report, "xml")
