"""Whole reports, judged from saved evidence. After a change that is meant, run `pytest tests/snapshots
--update-snapshots` and read the diff."""

import difflib
from collections import defaultdict
from textwrap import indent, wrap

import pytest

from coworld_author import verify_evidence
from tests.snapshots.cases import CASES, HERE
from tests.snapshots.record import unpack
from tests.support.specimen import complaints


def report_lines(report):
    yield f"{report.command} {report.subject}: {report.verdict}"
    yield f"exit {report.exit_code()}, or {report.exit_code(strict=True)} with --strict"
    if report.obstacle:
        yield f"obstacle: {report.obstacle}"
    for step in report.official_steps:
        yield f"official {step.id}: {step.status}"
    for episode in report.episodes:
        yield f"episode {episode.name}: {episode.ending}, scores {episode.scores}, {', '.join(episode.players)}"
    for row in (*report.by_player, *report.by_seat):
        yield f"standing {row.name}: mean {row.mean:.3f} of {row.episodes}, from {row.lowest} to {row.highest}"

    # Checks with nothing of their own to say share an entry.
    alike = defaultdict(list)
    yield ""
    for check in sorted(report.checks, key=lambda check: check.id):
        if check.findings or check.waived or check.notes:
            yield from check_lines(check)
        else:
            alike[check.status.value, check.reason or ""].append(check.id)
    for (status, reason), ids in sorted(alike.items()):
        yield f"\n{status}: {reason}" if reason else f"\n{status}"
        yield indent("\n".join(wrap(" ".join(ids), 116, break_on_hyphens=False)), "  ")


def check_lines(check):
    yield f"{check.id}: {check.status.value}"
    if check.reason:
        yield f"  reason: {check.reason}"
    for note in check.notes:
        yield f"  note: {note}"
    for finding in check.findings:
        yield from finding_lines(finding.severity, finding)
    for finding in check.waived:
        yield from finding_lines(f"waived {finding.severity}", finding)


def finding_lines(label, finding):
    yield f"  {label}: {finding.message}"
    details = finding.model_dump(exclude={"message", "severity", "exhibits"}, exclude_defaults=True)
    for name, value in details.items():
        yield f"    {name}: {value}"
    for exhibit in finding.exhibits:
        yield f"    exhibit: {exhibit.label} ({exhibit.image})" if exhibit.image else f"    exhibit: {exhibit.label}"
        for line in exhibit.text.splitlines():
            yield f"      | {line}".rstrip()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_saved_evidence_gives_the_saved_report(case, tmp_path, pytestconfig):
    report = verify_evidence(unpack(case.archive, tmp_path))
    assert complaints(report) == case.complaints

    text = "\n".join(report_lines(report)).replace(str(tmp_path), "OUT") + "\n"
    if pytestconfig.getoption("update_snapshots"):
        case.snapshot.write_text(text, encoding="utf-8")
    saved = case.snapshot.read_text(encoding="utf-8")
    changes = "".join(difflib.unified_diff(saved.splitlines(True), text.splitlines(True), "saved", "now", n=2))
    assert not changes, f"{changes}\nIf this is meant, run again with --update-snapshots."


def test_every_saved_file_belongs_to_a_case():
    assert set(HERE.glob("evidence/*")) == {case.archive for case in CASES}
    assert set(HERE.glob("reports/*")) <= {case.snapshot for case in CASES}
