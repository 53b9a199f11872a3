"""Runs checks, and folds what they yield into statuses, a verdict and the official steps' forecast."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Check, Outcome, Seen, Skip, Unchecked, Waived
from coworld_author.judge.registry import Selection, checks_for, with_prerequisites
from coworld_author.judge.waivers import WAIVERS, WaiverBook
from coworld_author.report.record import Cause, CheckResult, Finding, OfficialStep, Status, Verdict

_NOT_SELECTED = Skip("Not selected.", Cause.NOT_SELECTED)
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


def judge(cases: Sequence[Case], selection: Selection) -> list[CheckResult]:
    """Judge one or more cases of the same command; each check gets one result."""
    checks = checks_for(cases[0].command)
    chosen = {check.id: check for check in checks if selection.includes(check)}
    outcomes: dict[str, list[Outcome | Waived]] = {check_id: [] for check_id in chosen}
    waivers = chosen.pop(WAIVERS, None)
    for case in cases:
        book, found = WaiverBook(case), _outcomes(case, chosen.values())
        for check in chosen.values():
            outcomes[check.id] += book.apply(check, found[check.id])
        if waivers:
            outcomes[WAIVERS] += waivers.judge(replace(case, stale_waivers=book.stale()))
    return [_fold(check, outcomes.get(check.id, [_NOT_SELECTED])) for check in checks]


def _outcomes(case: Case, checks: Iterable[Check]) -> dict[str, list[Outcome]]:
    """What these checks and their prerequisites yield."""
    case = replace(case)  # The evidence may have grown since anything was computed from it.
    outcomes: dict[str, list[Outcome]] = {}
    # For each check, the one that blocks those that require it: by episode, or under None for every episode.
    blockers: dict[str, dict[str | None, str]] = {}
    for check in with_prerequisites(checks, case.command):
        inherited = {name: root for required in check.requires for name, root in blockers.get(required, {}).items()}
        outcomes[check.id] = list(_run(case, check, inherited))
        blockers[check.id] = {finding.episode: check.id for finding in _failures(outcomes[check.id])} | inherited
    return outcomes


def _run(case: Case, check: Check, blockers: dict[str | None, str]) -> Iterable[Outcome]:
    def guarded(case: Case, *subject: Any) -> Iterable[Outcome]:
        """`subject` starts with the episode, for a check that takes one at a time."""
        if lack := case.lacks(*check.capabilities):
            return [lack]
        for episode, check_id in blockers.items():
            if episode is None or not subject or episode == subject[0].name:
                return [Blocked(check_id)]
        return check.judge(case, *subject)

    if skip := check.unless(case):
        return [skip]
    if check.id in case.given:
        return case.given[check.id]
    return check.on.outcomes(case, guarded) if check.on else guarded(case)


def _failures(outcomes: Iterable[Outcome]) -> list[Finding]:
    return [outcome for outcome in outcomes if isinstance(outcome, Finding) and outcome.severity == "fail"]


def _stoppers(case: Case, checks: Iterable[Check]) -> list[tuple[Check, Finding]]:
    """The failures that can keep an episode from being played, or from finishing."""
    checks = [check for check in checks if check.stops == "play" or (check.stops and case.source.is_template)]
    outcomes = _outcomes(case, checks)
    return [(check, finding) for check in checks for finding in _failures(outcomes[check.id])]


def fault_before_play(case: Case) -> str | None:
    """The id of a failing check that makes playing pointless."""
    return next((check.id for check, _ in _stoppers(case, checks_for("validate"))), None)


def unreported_cause(case: Case, results: Sequence[CheckResult]) -> str | None:
    """A failure that is not among the results, and that stopped play or left none of the selected checks judged."""
    checks = {check.id: check for check in checks_for(case.command)}
    status = {result.id: result.status for result in results}
    left = [result for result in results if result.status == Status.UNCHECKED and result.cause != Cause.NO_CAPABILITY]
    none_judged = set(status.values()) <= {Status.UNCHECKED, Status.SKIP}
    causes: list[tuple[Check, Finding]] = []
    if left and case.evidence and case.evidence.run.not_played:
        causes = _stoppers(case, checks.values())
    elif case.evidence and any(checks[result.id].on for result in left):
        episodes = case.evidence.episodes
        unfinished = {item.name: item.record.kinds for item in episodes if item.record.ending != Ending.FINISHED}
        if none_judged or len(unfinished) == len(episodes) or any(Kind.SMOKE in kinds for kinds in unfinished.values()):
            stoppers = _stoppers(case, (check for check in checks.values() if check.on))
            causes = [(check, finding) for check, finding in stoppers if finding.episode in unfinished]
    if none_judged and not causes:
        named = [checks[check_id] for result in left for check_id in result.blocked_by if check_id in checks]
        outcomes = _outcomes(case, named)
        causes = [(check, finding) for check in named for finding in _failures(outcomes[check.id])]
        if not causes and (unselected := [check.id for check in named if status[check.id] == Status.SKIP]):
            return f"{unselected[0]} must be fixed first; select it to see why."  # It only warns, or was not played.
    if not causes or any(status[check.id] == Status.FAIL for check, _ in causes):
        return None
    check, finding = causes[0]
    place = f" in episode {finding.episode}" if finding.episode else ""
    if finding.location:
        place += f" at {finding.location.position}"
    return f"{check.id} fails{place}. {finding.message} {finding.remedy or check.fix}"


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
    unchecked = [outcome for outcome in outcomes if isinstance(outcome, Unchecked)]
    skipped = [outcome for outcome in outcomes if isinstance(outcome, Skip)]
    seen = [outcome.note for outcome in outcomes if isinstance(outcome, Seen)]
    accepted = list(dict.fromkeys(waiver.reason for waiver in waivers))
    reasons: Sequence[Unchecked | Skip] = unchecked
    if findings:
        status = Status.FAIL if _failures(findings) else Status.WARN
    elif unchecked:
        status = Status.UNCHECKED
    elif waivers:
        status = Status.WAIVED
    elif seen:
        status = Status.PASS
    elif skipped:
        status, reasons = Status.SKIP, skipped
    else:
        status, reasons = Status.UNCHECKED, [Unchecked("No evidence for this check was collected.")]
    if status != Status.WAIVED:
        seen += [f"Waived: {reason}" for reason in accepted]
    return CheckResult(
        id=check.id,
        title=check.title,
        status=status,
        reason=_joined(accepted if status == Status.WAIVED else (outcome.reason for outcome in reasons)),
        cause=next((outcome.cause for outcome in reasons if outcome.cause), None),
        blocked_by=list(dict.fromkeys(outcome.blocked_by for outcome in unchecked if outcome.blocked_by)),
        findings=findings,
        waived=waived,
        waiver_reasons=accepted,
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
    return result.status == Status.UNCHECKED or waived_a_gap or result.cause == Cause.NOT_SELECTED
