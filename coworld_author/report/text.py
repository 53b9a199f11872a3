"""The report for a terminal."""

from collections.abc import Iterator
from pathlib import Path
from unicodedata import combining, east_asian_width

from click import style

from coworld_author.evidence.terms import Ending
from coworld_author.report.checklist import checklist_lines
from coworld_author.report.record import Cause, CheckResult, Finding, Report, Status
from coworld_author.report.release import release_lines
from coworld_author.report.terminal import wrapped
from coworld_author.report.untrusted import inert, one_line

_COLOURS = {"fail": "red", "warn": "yellow", "pass": "green", "partial": "yellow", "unchecked": "cyan"}
_COUNTED = {
    Status.FAIL: "failed",
    Status.WARN: "warned",
    Status.UNCHECKED: "unchecked",
    Status.WAIVED: "waived",
    Status.PASS: "passed",
    Status.SKIP: "skipped",
}
_EXHIBIT_LINES = 28


def render_text(report: Report) -> str:
    """Styled with ANSI codes, which `click.echo` removes when the output is not a terminal."""
    blocks = [
        *(finding_lines(result, finding) for result, finding in failures_first(report)),
        *(_group("unchecked", *entry) for entry in ids_by_reason(report, Status.UNCHECKED).items()),
        *(_group("waived", *entry) for entry in ids_by_reason(report, Status.WAIVED).items()),
        *(
            _group("waived", reason, [result.id])
            for result in report.checks
            if result.waived and result.status != Status.WAIVED
            for reason in result.waiver_reasons
        ),
        *(
            _group("hint", check.reason or "", [check.id])
            for check in report.checks
            if check.cause == Cause.NOT_DECLARED
        ),
        *(
            _group("hint", "\n".join(check.notes), [check.id])
            for check in report.checks
            if check.cause == Cause.OUT_OF_DATE
        ),
        *_sections(report),
        _summary(report),
    ]
    return "\n\n".join(filter(None, map("\n".join, blocks))) + "\n"


def _sections(report: Report) -> Iterator[Iterator[str]]:
    """What only some commands have. Importing these only when they are needed keeps `validate` quick."""
    if report.by_player:
        from coworld_author.report.standings import standings_lines

        yield standings_lines(report)
    if report.balance:
        from coworld_author.report.balance import balance_lines

        yield balance_lines(report)
    if report.model_callers or report.model_use:
        from coworld_author.report.model_use import model_lines

        yield model_lines(report)
    yield checklist_lines(report)
    yield release_lines(report)


def failures_first(report: Report) -> Iterator[tuple[CheckResult, Finding]]:
    for status in (Status.FAIL, Status.WARN):
        yield from ((check, finding) for check in report.checks if check.status == status for finding in check.findings)


def counts_text(report: Report) -> str:
    counts = report.counts()
    return ", ".join(f"{counts[status]} {word}" for status, word in _COUNTED.items() if counts[status])


def official_text(report: Report) -> str | None:
    if not report.official_steps:
        return None
    if failing := next((step.id for step in report.official_steps if step.status == "fail"), None):
        return f"The official `coworld certify` would stop at {failing}."
    undecided = [step for step in report.official_steps if step.status == "unchecked"]
    if not undecided:
        return "All ten steps of the official `coworld certify` would pass."
    passing = len(report.official_steps) - len(undecided)
    text = f"{passing} of the ten official steps would pass; undecided: {', '.join(step.id for step in undecided)}."
    return f"{text} {smoke_remark(report)}".rstrip()


def smoke_remark(report: Report) -> str:
    """Why the step of an episode that finished is still undecided."""
    finished = any(episode.name == "smoke" and episode.ending == Ending.FINISHED for episode in report.episodes)
    for step in report.official_steps:
        if finished and step.id == "smoke-episode" and step.status == "unchecked" and step.undecided:
            return f"The smoke episode finished, but its step also needs {', '.join(step.undecided)}."
    return ""


def strict_text(report: Report) -> str | None:
    """Why the exit code is not what it would be without `--strict`."""
    counts = report.counts()
    if not report.strict or counts[Status.FAIL]:
        return None
    if counts[Status.WARN]:
        return "With --strict, a warning fails the run: exit code 1."
    if report.exit_code() == 3 and not report.obstacle:
        return "With --strict, every check must be judged: exit code 3."
    return None


def finding_lines(result: CheckResult, finding: Finding) -> Iterator[str]:
    label = style(f"{finding.severity}[{result.id}]", fg=_COLOURS[finding.severity], bold=True)
    headline, _, more = inert(finding.message).partition("\n")
    yield f"{label}: {style(headline, bold=True)}"
    yield from (f"  {line}" for line in more.splitlines())
    if place := finding.location:
        pointer = style(f"  {one_line(place.pointer)}", dim=True) if place.pointer else ""
        yield f"  --> {one_line(place.position)}{pointer}"
        if place.excerpt and place.line:
            caret = _columns(one_line(place.excerpt[: place.caret or 0]))
            yield f"  {place.line} | {one_line(place.excerpt)}"
            yield f"  {' ' * len(str(place.line))} | {' ' * caret}{style('^', fg=_COLOURS[finding.severity])}"
    if finding.episode:
        others = f", and {len(finding.also_in)} more" if finding.also_in else ""
        yield f"  in {'hosted ' if finding.hosted else ''}episode {one_line(finding.episode)}{others}"
    for exhibit in finding.exhibits:
        yield f"  {one_line(exhibit.label)}:"
        yield from (style("    | ", dim=True) + line for line in inert(exhibit.text).splitlines()[-_EXHIBIT_LINES:])
    yield from wrapped(finding.remedy, "  fix: ", "       ")
    if finding.reproduce and finding.episode:
        yield style(f"  again: {one_line(finding.reproduce)}", dim=True)


def _columns(text: str) -> int:
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def ids_by_reason(report: Report, status: Status) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for result in report.checks:
        if result.status == status:
            groups.setdefault(result.reason or "", []).append(result.id)
    return groups


def _group(word: str, reason: str, ids: list[str]) -> Iterator[str]:
    heading = wrapped(f"{word}[{', '.join(ids)}]", "", " " * (len(word) + 1))
    yield from (style(line, fg="cyan", bold=True) for line in heading)
    yield from wrapped(reason)


def _summary(report: Report) -> Iterator[str]:
    if report.obstacle:
        yield style(f"{report.obstacle_label}:", fg="red", bold=True)
        yield from wrapped(report.obstacle)
        yield ""
    verdict = style(report.verdict.upper(), fg=_COLOURS[report.verdict], bold=True)
    yield f"{verdict}  {one_line(report.subject)}: {counts_text(report) or 'no check was run'}"
    for line in filter(None, (strict_text(report), official_text(report))):
        yield from wrapped(line, "", "")
    if report.output_dir:
        yield f"Transcript: {one_line(str(Path(report.output_dir, 'transcript.html')))}"
