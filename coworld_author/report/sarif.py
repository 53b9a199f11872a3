"""SARIF 2.1.0, for code scanning."""

import json
import re
from typing import Any
from urllib.parse import quote

from coworld_author._version import __version__
from coworld_author.report.plain import message_with_fix, place_of, repository_path
from coworld_author.report.record import CheckResult, Finding, Location, Report, Status
from coworld_author.report.untrusted import inert


def render_sarif(report: Report, *, strict: bool) -> str:
    rules = [{"id": result.id, "shortDescription": {"text": result.title}} for result in report.checks]
    results = [
        {"ruleIndex": index, **_result(report, result, finding, strict)}
        for index, result in enumerate(report.checks)
        for finding in (*result.findings, *result.waived)
    ]
    notifications = [
        {"level": "warning", "associatedRule": {"id": result.id}, "message": _message(f"Unchecked: {result.reason}")}
        for result in report.checks
        if result.status == Status.UNCHECKED
    ]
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
    entry: dict[str, Any] = {
        "ruleId": result.id,
        "level": "error" if strict or finding.severity == "fail" else "warning",
        "message": _message(message_with_fix(finding)),
    }
    if place := place_of(finding, report):
        entry["locations"] = [{"physicalLocation": _physical(place)}]
    if finding in result.waived:
        reason = result.reason if result.status == Status.WAIVED else " ".join(result.notes)
        entry["suppressions"] = [{"kind": "external", "justification": inert(reason or "")}]
    return entry


def _message(text: str) -> dict[str, str]:
    # Plain SARIF text still has links in square brackets, and placeholders in braces.
    unlinked = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", inert(text))
    return {"text": re.sub(r"\{(\d+)\}", r"{{\1}}", unlinked)}


def _physical(place: Location) -> dict[str, Any]:
    path = repository_path(place.file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": place.line or 1, "startColumn": place.column or 1}
    return {"artifactLocation": {"uri": uri}, "region": region}
