"""GitHub Actions: annotations for the log, and a summary for the job's page."""

from collections.abc import Iterator

from coworld_author.report.plain import message_with_fix, place_of, repository_path
from coworld_author.report.record import Report, Status
from coworld_author.report.text import counts_text, ids_by_reason, official_text
from coworld_author.report.untrusted import inert, markdown_text

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
# GitHub drops a summary of more than 1 MiB.
_ROWS = 100
_CELL = 1000


def annotations(report: Report, *, strict: bool) -> str:
    """Failures come first, because GitHub shows only the first ten of each level."""
    lines = [_command("error", report.obstacle, title="Could not judge")] if report.obstacle else []
    found = [(result, finding) for result in report.checks for finding in result.findings]
    for result, finding in sorted(found, key=lambda pair: pair[1].severity != "fail"):
        place = place_of(finding, report)
        where = {"file": repository_path(place.file), "line": place.line, "col": place.column} if place else {}
        level = "error" if strict or finding.severity == "fail" else "warning"
        lines.append(_command(level, message_with_fix(finding), title=result.id, **where))
    for reason, ids in ids_by_reason(report, Status.UNCHECKED).items():
        if reason != report.obstacle:
            lines.append(_command("error" if strict else "notice", f"{reason}\n{', '.join(ids)}", title="Unchecked"))
    return "".join(lines)


def _command(level: str, message: str, **properties: object) -> str:
    given = (f"{name}={inert(str(value)).translate(_IN_PROPERTY)}" for name, value in properties.items() if value)
    return f"::{level} {','.join(given)}::{inert(message).translate(_IN_MESSAGE)}\n"


def job_summary(report: Report) -> str:
    paragraphs = [
        f"## {report.verdict.upper()}: {report.command} {markdown_text(report.subject)}",
        f"{counts_text(report)}. {official_text(report) or ''}".strip(),
        *([f"**Could not judge:** {markdown_text(report.obstacle)}"] if report.obstacle else []),
    ]
    if rows := list(_rows(report)):
        more = [f"| | | And {len(rows) - _ROWS} more, in the log. | |"] if len(rows) > _ROWS else []
        paragraphs.append("\n".join(["| Status | Check | What | Fix |", "|---|---|---|---|", *rows[:_ROWS], *more]))
    return "\n\n".join(paragraphs) + "\n\n"


def _rows(report: Report) -> Iterator[str]:
    for status in (Status.FAIL, Status.WARN):
        for result in report.checks:
            for finding in result.findings if result.status == status else ():
                yield _row(finding.severity, [result.id], finding.message, finding.remedy)
    for status in (Status.UNCHECKED, Status.WAIVED):
        yield from (_row(status.value, ids, reason, "") for reason, ids in ids_by_reason(report, status).items())


def _row(status: str, ids: list[str], *texts: str) -> str:
    named = ", ".join(f"`{check_id}`" for check_id in ids) if len(ids) <= 4 else f"{len(ids)} checks"
    cells = (markdown_text(" ".join(text[:_CELL].split("\n"))) for text in texts)
    return f"| {' | '.join((status, named, *cells))} |"
