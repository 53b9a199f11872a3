"""The report for CI: JUnit XML, SARIF 2.1.0, and GitHub's annotations and job summary."""

import json
import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from click import unstyle

from coworld_author._version import __version__
from coworld_author.manifest.source import DIST, MANIFEST_NAME, TEMPLATE_NAME
from coworld_author.report.publishing import publishable
from coworld_author.report.record import Cause, CheckResult, Finding, Location, Report, Status, is_excused
from coworld_author.report.release import release_markdown
from coworld_author.report.text import (
    counts_text,
    failures_first,
    finding_lines,
    ids_by_reason,
    official_text,
    strict_text,
)
from coworld_author.report.untrusted import inert, markdown_text, one_line

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
# GitHub drops a summary of more than 1 MiB.
_ROWS = 100
_CELL = 1000


def findings_text(result: CheckResult) -> str:
    return "\n\n".join(unstyle("\n".join(finding_lines(result, finding))) for finding in result.findings)


def _message_with_fix(finding: Finding) -> str:
    again = f"\nAgain: {finding.reproduce}" if finding.reproduce and finding.episode else ""
    return f"{finding.message}\nFix: {finding.remedy}{again}"


def place_of(finding: Finding, report: Report) -> Location | None:
    """A finding about play has no line of its own, and is put at the top of the manifest."""
    manifest = report.provenance.get("manifest")
    return finding.location or (Location(file=manifest, line=1) if manifest and os.path.isfile(manifest) else None)


def _repository_path(file: str) -> Path:
    """Relative to the checkout when the file is in it, which is how code hosts match a finding to a line."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(), Path(file).resolve()
    return path.relative_to(root) if path.is_relative_to(root) else path


def render_junit(report: Report, *, strict: bool) -> str:
    report = publishable(report)
    root = Element("testsuites", name=one_line(f"coworld-author {report.command}: {report.subject}"))
    if report.obstacle:
        suite = SubElement(root, "testsuite", name=report.command)
        case = SubElement(suite, "testcase", classname=report.command, name="could be judged")
        SubElement(case, "error", message=one_line(report.obstacle))
    for family, results in groupby(report.checks, lambda result: result.family):
        suite = SubElement(root, "testsuite", name=family)
        suite.extend([_case(family, result, strict and not is_excused(report, result.id)) for result in results])
    for parent in (root, *root):
        counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        parent.attrib.update({name: str(len(list(parent.iter(tag)))) for name, tag in counted.items()})
    indent(root)
    document: bytes = tostring(root, encoding="us-ascii", xml_declaration=True)
    return document.decode() + "\n"


def _case(family: str, result: CheckResult, strict: bool) -> Element:
    case = Element("testcase", classname=family, name=result.id)
    reason = one_line(f"{result.status.value}: {result.reason}")
    if result.status == Status.FAIL or (strict and result.status == Status.WARN):
        failure = SubElement(case, "failure", type=result.status.value, message=one_line(result.findings[0].message))
        failure.text = findings_text(result)
    elif result.status in (Status.UNCHECKED, Status.SKIP, Status.WAIVED):
        SubElement(case, "error" if strict and result.status == Status.UNCHECKED else "skipped", message=reason)
    elif output := findings_text(result) or inert("\n".join(result.notes)):
        SubElement(case, "system-out").text = output
    return case


def render_sarif(report: Report, *, strict: bool) -> str:
    report = publishable(report)
    rules = [{"id": result.id, "shortDescription": {"text": result.title}} for result in report.checks]
    results = [
        {"ruleIndex": index, **_result(report, result, finding, strict)}
        for index, result in enumerate(report.checks)
        for finding in result.findings
    ]
    notifications = [
        {"level": "warning", "associatedRule": {"id": result.id}, "message": _message(f"Unchecked: {result.reason}")}
        for result in report.checks
        if result.status == Status.UNCHECKED
    ]
    # Not results with `suppressions`: GitHub ignores those, and would open an alert for each.
    notifications += [_waived(result, finding) for result in report.checks for finding in result.waived]
    if report.obstacle:
        notifications.insert(0, {"level": "error", "message": _message(report.obstacle)})
    run = {
        "tool": {"driver": {"name": "coworld-author", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not report.obstacle, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(report: Report, result: CheckResult, finding: Finding, strict: bool) -> dict[str, Any]:
    place = place_of(finding, report) or _usual_manifest()
    return {
        "ruleId": result.id,
        "level": "error" if strict or finding.severity == "fail" else "warning",
        "message": _message(_message_with_fix(finding)),
        "locations": [{"physicalLocation": _physical(place)}],
    }


def _usual_manifest() -> Location:
    """GitHub refuses a whole file for one result with no location, and a hosted release has no file of its own."""
    names = (TEMPLATE_NAME, MANIFEST_NAME, f"{DIST}/{MANIFEST_NAME}")
    return Location(file=next(filter(os.path.isfile, names), TEMPLATE_NAME))


def _waived(result: CheckResult, finding: Finding) -> dict[str, Any]:
    reason = " ".join(result.waiver_reasons) or result.reason
    message = _message(f"Waived: {finding.message}\nReason: {reason}")
    return {"level": "note", "associatedRule": {"id": result.id}, "message": message}


def _message(text: str) -> dict[str, str]:
    # Plain SARIF text still has links in square brackets, and placeholders in braces.
    unlinked = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", inert(text))
    return {"text": re.sub(r"\{(\d+)\}", r"{{\1}}", unlinked)}


def _physical(place: Location) -> dict[str, Any]:
    path = _repository_path(place.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": place.line or 1, "startColumn": place.column or 1}
    return {"artifactLocation": {"uri": uri}, "region": region}


def annotations(report: Report, *, strict: bool) -> str:
    """Failures come first, because GitHub shows only the first ten of each level."""
    report = publishable(report)
    lines = [_command("error", report.obstacle, title=report.obstacle_label)] if report.obstacle else []
    found = [(result, finding) for result in report.checks for finding in result.findings]
    for result, finding in sorted(found, key=lambda pair: pair[1].severity != "fail"):
        place = place_of(finding, report)
        where = {"file": _repository_path(place.file), "line": place.line, "col": place.column} if place else {}
        level = "error" if strict or finding.severity == "fail" else "warning"
        lines.append(_command(level, _message_with_fix(finding), title=result.id, **where))
    for reason, ids in ids_by_reason(report, Status.UNCHECKED).items():
        if reason != report.obstacle:
            level = "error" if strict and not all(is_excused(report, each) for each in ids) else "notice"
            lines.append(_command(level, f"{reason}\n{', '.join(ids)}", title="Unchecked"))
    stale = (result for result in report.checks if result.cause == Cause.OUT_OF_DATE)
    lines += [_command("notice", "\n".join(result.notes), title=result.id) for result in stale]
    return "".join(lines)


def _command(level: str, message: str, **properties: object) -> str:
    given = (f"{name}={inert(str(value)).translate(_IN_PROPERTY)}" for name, value in properties.items() if value)
    return f"::{level} {','.join(given)}::{inert(message).translate(_IN_MESSAGE)}\n"


def job_summary(report: Report) -> str:
    report = publishable(report)
    paragraphs = [
        f"## {report.verdict.upper()}: {report.command} {markdown_text(report.subject)}",
        f"{counts_text(report)}. {official_text(report) or ''}".strip(),
        *filter(None, [strict_text(report)]),
        *([f"**{report.obstacle_label}:** {markdown_text(report.obstacle)}"] if report.obstacle else []),
        *(["\n".join(release_markdown(report.release)).strip()] if report.release else []),
    ]
    if rows := list(_rows(report)):
        more = [f"| | | And {len(rows) - _ROWS} more, in the log. | |"] if len(rows) > _ROWS else []
        paragraphs.append("\n".join(["| Status | Check | What | Fix |", "|---|---|---|---|", *rows[:_ROWS], *more]))
    return "\n\n".join(paragraphs) + "\n\n"


def _rows(report: Report) -> Iterator[str]:
    for result, finding in failures_first(report):
        yield _row(finding.severity, [result.id], finding.message, finding.remedy)
    for status in (Status.UNCHECKED, Status.WAIVED):
        yield from (_row(status.value, ids, reason, "") for reason, ids in ids_by_reason(report, status).items())


def _row(status: str, ids: list[str], *texts: str) -> str:
    named = ", ".join(f"`{check_id}`" for check_id in ids)
    cells = (markdown_text(" ".join(text[:_CELL].split("\n"))) for text in texts)
    return f"| {' | '.join((status, named, *cells))} |"
