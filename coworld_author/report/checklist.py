"""The hosted checklist, for a terminal and as a Markdown release note."""

from collections.abc import Iterator
from urllib.parse import quote

from click import style

from coworld_author.report.publishing import publishable
from coworld_author.report.record import ChecklistItem, Report, Status
from coworld_author.report.release import release_markdown
from coworld_author.report.terminal import details, ticked
from coworld_author.report.untrusted import markdown_text, one_line

_LINES_PER_ITEM = 6


def checklist_lines(report: Report) -> Iterator[str]:
    """What failed or is unchecked has been told above it, so only what was seen to hold is spelt out."""
    if report.checklist:
        yield style("Hosted checklist", bold=True)
    for item in report.checklist:
        yield ticked(item.status, item.title, item.status.value)
        notes = [note for check in report.checks if check.id in item.checks for note in check.notes]
        if report.release:  # Its checks hold what was seen locally too.
            notes = [bare for note in notes if (bare := note.removeprefix("Hosted: ")) in item.evidence]
        for note in _first(list(dict.fromkeys(notes))):
            yield from details(one_line(note))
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
