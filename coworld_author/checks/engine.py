"""Runs checks and folds what they yield into statuses."""

from collections.abc import Iterable, Sequence

from coworld_author.checks.case import Case
from coworld_author.checks.catalogue import Selection, checks_for
from coworld_author.checks.declaration import Check, Outcome, Seen, Skip, Unchecked
from coworld_author.report.record import CheckResult, Finding, Status, Verdict

NOT_SELECTED = "Not selected."


def judge(cases: Sequence[Case], selection: Selection) -> list[CheckResult]:
    """Judge one or more cases of the same command; each check gets one result."""
    results = []
    for check in checks_for(cases[0].command):
        if selection.includes(check):
            results.append(_fold(check, [outcome for case in cases for outcome in check.judge(case)]))
        else:
            results.append(_fold(check, [Skip(NOT_SELECTED)]))
    return results


def verdict_of(results: Iterable[CheckResult], obstacle: str | None = None) -> Verdict:
    statuses = {result.status for result in results}
    if Status.FAIL in statuses:
        return "fail"
    return "partial" if Status.UNCHECKED in statuses or obstacle else "pass"


def _fold(check: Check, outcomes: list[Outcome]) -> CheckResult:
    findings = _one_per_cause(outcome for outcome in outcomes if isinstance(outcome, Finding))
    for finding in findings:
        finding.remedy = finding.remedy or check.fix
    unchecked = _joined(outcome.reason for outcome in outcomes if isinstance(outcome, Unchecked))
    skipped = _joined(outcome.reason for outcome in outcomes if isinstance(outcome, Skip))
    seen = [outcome.note for outcome in outcomes if isinstance(outcome, Seen)]
    reason = unchecked
    if findings:
        status = Status.FAIL if any(finding.severity == "fail" for finding in findings) else Status.WARN
    elif unchecked:
        status = Status.UNCHECKED
    elif seen:
        status = Status.PASS
    elif skipped:
        status, reason = Status.SKIP, skipped
    else:
        status, reason = Status.UNCHECKED, "No evidence for this check was collected."
    return CheckResult(
        id=check.id,
        title=check.title,
        status=status,
        reason=reason,
        findings=findings,
        notes=list(dict.fromkeys(filter(None, seen))),
        official_step=check.step,
    )


def _one_per_cause(findings: Iterable[Finding]) -> list[Finding]:
    """A fault that shows in several episodes is one finding."""
    kept: dict[object, Finding] = {}
    for finding in findings:
        first = kept.setdefault((finding.message, finding.severity) if finding.episode else id(finding), finding)
        if finding.episode and finding.episode not in (first.episode, *first.also_in):
            first.also_in.append(finding.episode)
    return list(kept.values())


def _joined(reasons: Iterable[str]) -> str | None:
    return " ".join(dict.fromkeys(reasons)) or None
