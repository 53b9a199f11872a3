"""Runs checks, and folds what they yield into statuses, a verdict and the official steps' forecast."""

from collections.abc import Iterable, Sequence
from typing import Literal

from coworld_author.judge.declaration import Case, Check, Outcome, Seen, Skip, Unchecked, Waived
from coworld_author.judge.registry import Selection, checks_for
from coworld_author.report.record import CheckResult, Finding, OfficialStep, Status, Verdict

NOT_SELECTED = "Not selected."
STEPS = (
    "matriculate",
    "source-resolves",
    "images-reachable",
    "fixture-conforms",
    "smoke-episode",
    "results-conform",
    "replay-present",
    "replay-loadable",
    "players-run",
    "supporting-roles",
)

_NEVER_FAILS = "source-resolves"
# A step that has no check of its own for every game still needs the episode.
_ALSO_NEEDS = {"players-run": "contract.finishes"}


# While one of these fails, an episode could only fail for the same cause.
_PRECONDITIONS = (
    "manifest.syntax",
    "manifest.shape",
    "manifest.version",
    "manifest.config-schema",
    "manifest.tokens",
    "manifest.fixture-players",
    "manifest.fixture",
    "manifest.resources",
    "manifest.player-files",
    "manifest.compose",
    "manifest.placeholders",
    "manifest.run",
    "manifest.settings",
)


def fault_before_play(case: Case) -> str | None:
    """The id of a failing check that makes playing pointless."""
    ids = _PRECONDITIONS + (("manifest.viewer-bundle",) if case.source.is_template else ())
    for check in checks_for("validate"):
        outcomes = check.judge(case) if check.id in ids else ()
        if any(isinstance(outcome, Finding) and outcome.severity == "fail" for outcome in outcomes):
            return check.id
    return None


def judge(cases: Sequence[Case], selection: Selection) -> list[CheckResult]:
    """Judge one or more cases of the same command; each check gets one result."""
    checks = checks_for(cases[0].command)
    # Imported once the families are, because the order of declaration is the order in reports.
    from coworld_author.judge.waivers import WAIVERS, WaiverBook

    outcomes: dict[str, list[Outcome | Waived]] = {check.id: [] for check in checks if selection.includes(check)}
    for case in cases:
        book = WaiverBook(case)
        for check in checks:
            if check.id in outcomes:
                outcomes[check.id] += book.apply(check, check.judge(case))
        outcomes.get(WAIVERS, []).extend(book.stale())
    return [_fold(check, outcomes.get(check.id, [Skip(NOT_SELECTED)])) for check in checks]


def verdict_of(results: Iterable[CheckResult], obstacle: str | None = None) -> Verdict:
    statuses = {result.status for result in results}
    if Status.FAIL in statuses:
        return "fail"
    return "partial" if Status.UNCHECKED in statuses or obstacle else "pass"


def _fold(check: Check, outcomes: list[Outcome | Waived]) -> CheckResult:
    findings = _one_per_cause(outcome for outcome in outcomes if isinstance(outcome, Finding))
    waivers = [outcome for outcome in outcomes if isinstance(outcome, Waived)]
    waived = _one_per_cause(waiver.finding for waiver in waivers if waiver.finding)
    for finding in (*findings, *waived):
        finding.remedy = finding.remedy or check.fix
    unchecked = _joined(outcome.reason for outcome in outcomes if isinstance(outcome, Unchecked))
    skipped = _joined(outcome.reason for outcome in outcomes if isinstance(outcome, Skip))
    seen = [outcome.note for outcome in outcomes if isinstance(outcome, Seen)]
    reason = unchecked
    if findings:
        status = Status.FAIL if any(finding.severity == "fail" for finding in findings) else Status.WARN
    elif unchecked:
        status = Status.UNCHECKED
    elif waivers:
        status, reason = Status.WAIVED, _joined(waiver.reason for waiver in waivers)
    elif seen:
        status = Status.PASS
    elif skipped:
        status, reason = Status.SKIP, skipped
    else:
        status, reason = Status.UNCHECKED, "No evidence for this check was collected."
    if status != Status.WAIVED:
        seen += [f"Waived: {waiver.reason}" for waiver in waivers]
    return CheckResult(
        id=check.id,
        title=check.title,
        status=status,
        reason=reason,
        findings=findings,
        waived=waived,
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


def official_steps(results: Sequence[CheckResult]) -> list[OfficialStep]:
    steps = []
    for step in STEPS:
        own = [result for result in results if result.official_step == step]
        needed = [result for result in results if result.id == _ALSO_NEEDS.get(step)]
        status: Literal["pass", "fail", "unchecked"] = "pass"
        if any(finding.official_refuses for result in own for finding in (*result.findings, *result.waived)):
            status = "fail"
        elif step != _NEVER_FAILS and (any(map(_is_open, own + needed)) or any(r.findings or r.waived for r in needed)):
            status = "unchecked"
        steps.append(OfficialStep(id=step, status=status, checks=[result.id for result in own]))
    return steps


def _is_open(result: CheckResult) -> bool:
    waived_a_gap = result.status == Status.WAIVED and not result.waived
    return result.status == Status.UNCHECKED or waived_a_gap or result.reason == NOT_SELECTED
