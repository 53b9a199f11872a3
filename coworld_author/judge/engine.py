"""Runs checks, and folds what they yield into statuses, a verdict and the official steps' forecast."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from coworld_author.errors import DamagedEvidenceError
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import (
    DECLARED,
    Blocked,
    Case,
    Check,
    Outcome,
    Seen,
    Skip,
    Spoiled,
    Unchecked,
    Waived,
)
from coworld_author.judge.obstacles import spoiled_judging, undone_work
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
_NEED_THE_EPISODE = ("smoke-episode", "results-conform", "replay-present", "replay-loadable", "players-run")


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
    # For each check, what blocks those that require it: by episode, or under None for every episode.
    blockers: dict[str, dict[str | None, Unchecked]] = {}
    for check in with_prerequisites(checks, case.command):
        inherited = {name: root for required in check.requires for name, root in blockers.get(required, {}).items()}
        outcomes[check.id] = found = _safely(_run, case, check, inherited)
        blockers[check.id] = {outcome.episode: outcome for outcome in found if isinstance(outcome, Spoiled)}
        blockers[check.id] |= {finding.episode: Blocked(check.id) for finding in _failures(found)} | inherited
    return outcomes


def _safely(function: Callable[..., Iterable[Outcome]], *arguments: Any, episode: str | None = None) -> list[Outcome]:
    """A check that stops halfway has said nothing that can be trusted."""
    try:
        return list(function(*arguments))
    except DamagedEvidenceError as error:
        return [Spoiled(error.message, Cause.DAMAGED_EVIDENCE, episode=episode)]
    except Exception as error:
        # The error's own message could quote a secret.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        reason = f"An error in coworld-author, not in the game: {type(error).__name__} at {place}."
        return [Spoiled(reason, Cause.INTERNAL_ERROR, episode=episode)]


def _run(case: Case, check: Check, blockers: dict[str | None, Unchecked]) -> Iterable[Outcome]:
    def guarded(case: Case, *subject: Any) -> Iterable[Outcome]:
        """`subject` starts with the episode, for a check that takes one at a time."""
        if lack := case.lacks(*check.capabilities):
            return [lack]
        for episode, blocker in blockers.items():
            if episode is None or not subject or episode == subject[0].name:
                return [blocker]
        return _safely(check.judge, case, *subject, episode=subject[0].name if subject else None)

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
    """Why the run has not done its job, where no reported failure says so. It becomes the report's obstacle."""
    return spoiled_judging(case, results) or _unreported_failure(case, results) or undone_work(case, results)


def _unreported_failure(case: Case, results: Sequence[CheckResult]) -> str | None:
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
    unchecked.sort(key=lambda outcome: not isinstance(outcome, Spoiled))  # The first one gives the cause.
    skipped = [outcome for outcome in outcomes if isinstance(outcome, Skip)]
    seen = [outcome.note for outcome in outcomes if isinstance(outcome, Seen)]
    hints = [outcome for outcome in outcomes if isinstance(outcome, Seen)]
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
        cause=next((outcome.cause for outcome in (*reasons, *hints) if outcome.cause), None),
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


def official_steps(case: Case, results: Sequence[CheckResult]) -> list[OfficialStep]:
    """The official certifier plays only the smoke episode, so no other episode leaves a step open, or closes it."""
    assert case.evidence
    evidence = case.evidence
    unplayed = [entry for entry in evidence.run.unplayed if Kind.SMOKE in entry.kinds]
    attempts = [episode for episode in evidence.attempts if Kind.SMOKE in episode.record.kinds]
    smoke = replace(evidence, run=evidence.run.model_copy(update={"unplayed": unplayed}), attempts=attempts)
    finished = any(episode.record.ending == Ending.FINISHED for episode in smoke.episodes)
    selected = [DECLARED[r.id] for r in results if r.official_step and r.cause != Cause.NOT_SELECTED]
    outcomes = _outcomes(replace(case, evidence=smoke), selected)
    decided = {check.id for check in selected if _decides(outcomes[check.id])}
    if case.game_hosted:
        decided.add("players.exit")  # The official certifier does not ask how a file player ended.
    steps = []
    for step in STEPS:
        own = [result for result in results if result.official_step == step]
        undecided = [result.id for result in own if result.id not in decided and step != _NEVER_FAILS]
        status: Literal["pass", "fail", "unchecked"] = "pass"
        # A result keeps one finding for each cause, which need not be the smoke episode's.
        found = [item for result in own for item in (*result.findings, *result.waived, *outcomes.get(result.id, ()))]
        if any(isinstance(item, Finding) and item.official_refuses for item in found):
            status = "fail"
        elif undecided or (step in _NEED_THE_EPISODE and not finished):
            status = "unchecked"
        steps.append(OfficialStep(id=step, status=status, checks=[result.id for result in own], undecided=undecided))
    return steps


def _decides(outcomes: Sequence[Outcome]) -> bool:
    return bool(outcomes) and not any(isinstance(outcome, Unchecked) for outcome in outcomes)
