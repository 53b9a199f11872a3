"""Lays text out for a terminal: paragraphs, checklists and tables."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from click import style

from coworld_author.report.record import Status
from coworld_author.report.untrusted import inert, one_line

_MARKS = {
    Status.PASS: ("[x]", "green"),
    Status.FAIL: ("[!]", "red"),
    Status.WARN: ("[~]", "yellow"),
    Status.UNCHECKED: ("[ ]", "cyan"),
    Status.WAIVED: ("[w]", "cyan"),
    Status.SKIP: ("[-]", None),
}


def _width() -> int:
    return min(120, max(60, shutil.get_terminal_size((120, 24)).columns))


def wrapped(text: str, first: str = "  ", rest: str = "  ") -> Iterator[str]:
    width = _width()
    for number, line in enumerate(inert(text).split("\n")):
        pieces = textwrap.wrap(
            line,
            width,
            initial_indent=rest if number else first,
            subsequent_indent=rest,
            break_long_words=False,
            break_on_hyphens=False,
        )
        yield from map(inert, pieces)


def ticked(status: Status, title: str, state: str) -> str:
    """One line of a checklist. `state` is spelt out unless the line is ticked."""
    mark, colour = _MARKS[status]
    suffix = "" if status == Status.PASS else f": {state}"
    return f"  {style(mark, fg=colour, bold=True)} {one_line(title)}{style(suffix, fg=colour)}"


def details(text: str) -> Iterator[str]:
    """Under a line of a checklist."""
    return (style(line, dim=True) for line in wrapped(text, "      ", "      "))


def table_lines(tables: Sequence[Sequence[Sequence[str]]]) -> Iterator[str]:
    """Each starts with its headings and ends with an empty line. They share their columns' widths."""
    widths = [max(map(len, column)) for column in zip(*(row for table in tables for row in table), strict=True)]
    for heading, *body in tables:
        yield style(_aligned(heading, widths), bold=True)
        yield from (_aligned(row, widths) for row in body)
        yield ""


def _aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    figures = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
    return "  ".join((row[0].ljust(widths[0]), *figures))
