"""The hosted checklist, for a terminal and as a Markdown release note."""

import shutil
import textwrap
from collections.abc import Iterator
from urllib.parse import quote

from click import style

from coworld_author.report.publishing import publishable
from coworld_author.report.record import ChecklistItem, Report, Status
from coworld_author.report.release import release_markdown
from coworld_author.report.untrusted import markdown_text, one_line

MARKS = {
    Status.PASS: ("[x]", "green"),
    Status.FAIL: ("[!]", "red"),
    Status.WARN: ("[~]", "yellow"),
    Status.UNCHECKED: ("[ ]", "cyan"),
    Status.WAIVED: ("[w]", "cyan"),
    Status.SKIP: ("[-]", None),
}
_LINES_PER_ITEM = 6


def terminal_width() -> int:
    return min(120, max(60, shutil.get_terminal_size((120, 24)).columns))


def checklist_lines(report: Report) -> Iterator[str]:
    """What failed or is unchecked has been told above it, so only what was seen to hold is spelt out."""
    if report.checklist:
        yield style("Hosted checklist", bold=True)
    width = terminal_width()
    for item in report.checklist:
        mark, colour = MARKS[item.status]
        state = "" if item.status == Status.PASS else f": {item.status.value}"
        yield f"  {style(mark, fg=colour, bold=True)} {one_line(item.title)}{style(state, fg=colour)}"
        notes = [note for check in report.checks if check.id in item.checks for note in check.notes]
        if report.release:  # Its checks hold what was seen locally too.
            notes = [bare for note in notes if (bare := note.removeprefix("Hosted: ")) in item.evidence]
        for note in _first(list(dict.fromkeys(notes))):
            wrapped = textwrap.wrap(one_line(note), width - 6, break_long_words=False, break_on_hyphens=False)
            yield from (style(f"      {one_line(line)}", dim=True) for line in wrapped)
        yield from (f"      {one_line(link)}" for link in item.links)


def release_note(report: Report) -> str:
    report = publishable(report)
    facts = [f"{name} {report.provenance[name]}" for name in ("coworld-author", "started") if name in report.provenance]
    lines = [
        f"## {'Release' if report.release else 'Hosted verification'} of {markdown_text(report.subject)}",
        "",
        f"Verdict: **{report.verdict}** ({markdown_text(', '.join(facts))}).",
        "",
        *([f"{report.obstacle_label}: {markdown_text(report.obstacle)}", ""] if report.obstacle else []),
        *(release_markdown(report.release) if report.release else ()),
        *(line for item in report.checklist for line in _item_lines(item)),
    ]
    return "\n".join(lines) + "\n"


def _item_lines(item: ChecklistItem) -> Iterator[str]:
    title = markdown_text(item.title)
    yield f"- [x] {title}" if item.status == Status.PASS else f"- [ ] {title} (**{item.status.value}**)"
    for line in _first(item.evidence):
        yield f"  - {markdown_text(line)}"
    for link in item.links:
        yield f"  - <{quote(link, safe=':/?#@!$&*+,;=%')}>"


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _LINES_PER_ITEM
    return lines if more < 2 else [*lines[:_LINES_PER_ITEM], f"And {more} more, in the transcript."]
