"""A release's steps and ids, for a terminal, the transcript and the release note."""

from collections.abc import Iterator

from click import style

from coworld_author.report.record import Report, Status
from coworld_author.report.release_record import ReleaseSummary, StepState
from coworld_author.report.terminal import details, ticked, wrapped
from coworld_author.report.untrusted import markdown_text

STATUS_OF_STEP: dict[StepState, Status] = {
    "done": Status.PASS,
    "failed": Status.FAIL,
    "stopped": Status.WARN,
    "pending": Status.UNCHECKED,
    "skipped": Status.SKIP,
}


def release_facts(release: ReleaseSummary) -> dict[str, str]:
    facts = {
        "version": release.version,
        "certified against": release.previous,
        "visibility": release.visibility,
        "release": release.coworld_id,
        "canonical": None if release.canonical is None else "yes" if release.canonical else "no",
        "package sha256": release.package_sha256,
        **{f"policy of {policy.player}": f"{policy.label} ({policy.id})" for policy in release.policies},
        "requests": ", ".join(release.requests),
        "secrets": ", ".join(release.secrets),
        "submissions": ", ".join(key for policy in release.policies for key in policy.submissions.values()),
    }
    return {name: value for name, value in facts.items() if value}


def release_lines(report: Report) -> Iterator[str]:
    if (release := report.release) is None:
        return
    yield style("Dry run: nothing was sent" if release.dry_run else "Release", bold=True)
    for step in release.steps:
        if step.state != "skipped" or step.detail:
            yield ticked(STATUS_OF_STEP[step.state], step.title, step.state)
            yield from details(step.detail)
    for warning in release.warnings:
        yield from wrapped(warning, "  note: ", "        ")
    if release.plan:
        yield "Without --dry-run, it would go on to:"
        for line in release.plan:
            yield from wrapped(line, "  - ", "    ")


def release_markdown(release: ReleaseSummary) -> Iterator[str]:
    for step in release.steps:
        if step.state != "skipped":
            state = "" if step.state == "done" else f" (**{step.state}**)"
            yield f"- [{' ' if state else 'x'}] {step.title}{state}. {markdown_text(step.detail)}".rstrip()
    yield ""
    yield from ("| Fact | Value |", "|---|---|")
    yield from (f"| {markdown_text(name)} | {markdown_text(value)} |" for name, value in release_facts(release).items())
    yield ""
    for warning in release.warnings:
        yield from (f"Note: {markdown_text(warning)}", "")
