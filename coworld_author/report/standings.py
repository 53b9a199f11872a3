"""Scores over a batch of episodes."""

from collections.abc import Iterator

from coworld_author.report.record import Report
from coworld_author.report.untrusted import one_line


def standings_lines(report: Report) -> Iterator[str]:
    for standing in (*report.by_player, *report.by_seat):
        yield f"{one_line(standing.name)}: {standing.mean:g}"
