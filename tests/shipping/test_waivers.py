import pytest

from coworld_author import validate
from tests.support.specimen import certify_specimen, complaints, official, write_project


def waiver(check, **fields):
    lines = (f"{key} = '{value}'" for key, value in {"check": check, "reason": "Accepted.", **fields}.items())
    return "\n".join(["[[waiver]]", *lines, ""])


def no_tags(manifest):
    del manifest["tags"]


def test_a_waived_finding_keeps_its_reason_and_passes_a_strict_gate(tmp_path):
    report = validate([write_project(tmp_path, edit=no_tags, settings=waiver("manifest.tags"))])
    result = report.check("manifest.tags")
    assert (result.status, result.reason, result.findings, len(result.waived)) == ("waived", "Accepted.", [], 1)
    assert (report.exit_code(strict=True), report.check("manifest.waivers").status) == (0, "pass")


def test_a_waiver_covers_only_its_own_project(tmp_path):
    waiving = write_project(tmp_path / "a", edit=no_tags, settings=waiver("manifest.tags"))
    (finding,) = validate([waiving, write_project(tmp_path / "b", edit=no_tags)]).check("manifest.tags").findings
    assert finding.location.file.startswith(str(tmp_path / "b"))


@pytest.mark.parametrize("settings", ["[[waiver]]\ncheck = 'manifest.tags'", waiver("manifest.tags", reason=" ")])
def test_a_waiver_with_no_reason_waives_nothing(tmp_path, settings):
    report = validate([write_project(tmp_path, edit=no_tags, settings=settings)])
    assert complaints(report) == {"manifest.tags": "fail", "manifest.settings": "fail"}


@pytest.mark.trips("manifest.waivers")
def test_a_stale_waiver_warns_at_its_line_but_only_where_its_check_ran(tmp_path):
    report = validate([write_project(tmp_path, settings=waiver("seats.late") + waiver("manifest.tags"))])
    (finding,) = report.check("manifest.waivers").findings
    assert (finding.severity, finding.location.excerpt) == ("warn", "check = 'manifest.tags'")


@pytest.mark.slow
def test_waivers_in_a_run_that_played_only_some_episodes(tmp_path):
    settings = (
        waiver("privacy.tokens", contains="game", episode="seeded-1")
        + waiver("contract.exits")
        + waiver("image")
        + waiver("logs.exceptions")
    )
    switches = "access-log token-in-replay exits-badly"
    report = certify_specimen(tmp_path, switches, settings=settings, scenarios=["smoke", "seeded-1"])
    assert complaints(report) == {"privacy.tokens": "warn"}
    tokens = report.check("privacy.tokens")
    assert [(finding.episode, finding.also_in) for finding in tokens.findings if "log" in finding.message] == [
        ("smoke", [])
    ]
    assert (len(tokens.waived), tokens.notes) == (1, ["Waived: Accepted."])
    assert report.check("image.platform").status == "waived"
    assert official(report)["smoke-episode"] == "fail"
    assert official(report)["images-reachable"] == "unchecked"
