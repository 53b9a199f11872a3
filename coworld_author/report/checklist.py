"""The hosted checklist."""

from collections.abc import Iterator

from coworld_author.report.record import Report


def checklist_lines(report: Report) -> Iterator[str]:
    for item in report.checklist:
        yield f"{item.status}: {item.title}"
