"""Joins the local and the hosted report into a release's one report, transcript and release note."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from coworld_author._version import __version__
from coworld_author.commands.releasing import plan
from coworld_author.commands.releasing.certifying import with_the_gap
from coworld_author.commands.releasing.record import CERTIFICATION, HOSTED
from coworld_author.commands.releasing.state import Releasing
from coworld_author.commands.reporting import write_report
from coworld_author.commands.session import now
from coworld_author.commands.validate import load_report
from coworld_author.errors import CoworldAuthorError
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.hosted.official_install import OFFICIAL_VERSION
from coworld_author.judge.engine import verdict_of
from coworld_author.judge.registry import FAMILIES
from coworld_author.manifest.text import counted, printable
from coworld_author.report.record import WORST_FIRST, CheckResult, Report, Status
from coworld_author.report.release_record import FamilyEvidence, ReleaseStep, ReleaseSummary, StepId, StepState
from coworld_author.report.text import counts_text

_TITLES: dict[StepId, str] = {
    "preflight": "Look for what would stop the release",
    "build": "Build the package",
    "certify": "Certify it here",
    "upload": "Upload it",
    "secrets": "Store its secrets",
    "promotion": "Pass upload smoke and hosted certification",
    "policies": "Upload the baselines as policies",
    "verify": "Verify it on the platform",
    "submit": "Submit the baselines to the league",
}
_LOCAL_STEPS = ("preflight", "build", "certify")


def conclude(run: Releasing, obstacle: str | None, *, write: bool) -> Report:
    if write and run.record.coworld_id:
        # A run that stopped early must not cost the verdicts that the folder holds.
        saved = None if run.local else _saved_report(run.folder / CERTIFICATION)
        run.local = run.local or (saved and with_the_gap(saved, run.record.previous_gap))
        run.hosted = run.hosted or _saved_report(run.folder / HOSTED)
    local, hosted, summary = run.local, run.hosted, _summary(run)
    checks = joined_checks(local, hosted)
    sides = [side for side in (local, hosted) if side]
    report = Report(
        command="release",
        verdict="fail" if summary.failed else verdict_of(checks, obstacle),
        subject=f"{run.title} ({summary.coworld_id})" if summary.coworld_id else run.title,
        checks=checks,
        episodes=[episode for side in sides for episode in side.episodes],
        # They are a forecast, which an upload has overtaken.
        official_steps=local.official_steps if local and not summary.coworld_id else [],
        model_use=local.model_use if local else None,
        checklist=hosted.checklist if hosted else [],
        release=summary,
        obstacle=obstacle and printable(obstacle),
        provenance={
            "manifest": run.source.name,
            **(hosted.provenance if hosted else {}),
            **(local.provenance if local else {}),
            "coworld-author": __version__,
            "official CLI": OFFICIAL_VERSION,
            **{f"{step} ended": at for step, at in run.record.ended.items()},
        },
        output_dir=printable(str(run.folder)) if write else None,
    )
    report.provenance.pop("total time", None)
    report = report.as_strict() if run.options.strict else report
    if write:
        here = _saved_evidence(run.folder / CERTIFICATION) if local else None
        there = _saved_evidence(run.folder / HOSTED) if hosted else None
        both = Evidence(run.folder, here.run if here else RunRecord(command="release", started=now()))
        both.attempts = [episode for side in (here, there) if side for episode in side.attempts]
        write_report(report, both)
    return report


def _saved_report(folder: Path) -> Report | None:
    with contextlib.suppress(CoworldAuthorError):
        return load_report(folder)
    return None


def _saved_evidence(folder: Path) -> Evidence | None:
    with contextlib.suppress(CoworldAuthorError):
        return Evidence.load(folder)
    return None


def joined_checks(local: Report | None, hosted: Report | None) -> list[CheckResult]:
    """A check that ran on both sides has the worse of its two statuses, and the findings of both."""
    joined = {result.id: result for result in _moved(local, CERTIFICATION)}
    for there in _moved(hosted, HOSTED):
        for finding in (*there.findings, *there.waived):
            finding.hosted = True
        here = joined.setdefault(there.id, there)
        if here is there:
            continue
        there.reason = there.reason and f"Hosted: {there.reason}"
        worse = min(here, there, key=lambda result: WORST_FIRST.index(result.status))
        both = {
            "findings": here.findings + there.findings,
            "waived": here.waived + there.waived,
            "waiver_reasons": list(dict.fromkeys(here.waiver_reasons + there.waiver_reasons)),
            "notes": here.notes + [f"Hosted: {note}" for note in there.notes],
        }
        joined[there.id] = worse.model_copy(update=both)
    return sorted(joined.values(), key=lambda result: _rank(result.family))


def _rank(family: str) -> int:
    return FAMILIES.index(family) if family in FAMILIES else len(FAMILIES)


def _moved(report: Report | None, folder: str) -> Iterator[CheckResult]:
    """Its results, with their screenshots' paths as seen from the release's folder."""
    for result in report.model_copy(deep=True).checks if report else ():
        for exhibit in (exhibit for finding in (*result.findings, *result.waived) for exhibit in finding.exhibits):
            exhibit.image = exhibit.image and f"{folder}/{exhibit.image}"
        yield result


def _side_by_side(local: Report | None, hosted: Report | None) -> Iterator[FamilyEvidence]:
    def counts(report: Report | None, family: str) -> dict[str, int]:
        own = Counter(each.status for each in (report.checks if report else ()) if each.id.startswith(f"{family}."))
        return {status.value: own[status] for status in WORST_FIRST if own[status] and status != Status.SKIP}

    for family in FAMILIES:
        row = FamilyEvidence(family=family, local=counts(local, family), hosted=counts(hosted, family))
        if row.local or row.hosted:
            yield row


def _summary(run: Releasing) -> ReleaseSummary:
    record, dry_run = run.record, run.options.dry_run
    steps = []
    for step, title in _TITLES.items():
        state = _state_of(run, step)
        detail = _detail(run, step) if state in ("done", "failed") else ""
        steps.append(ReleaseStep(id=step, title=title, state=state, detail=detail))
    return ReleaseSummary(
        name=record.name,
        version=record.version,
        server=record.server,
        dry_run=dry_run,
        visibility=record.visibility or run.options.visibility,
        coworld_id=record.coworld_id,
        canonical=record.canonical,
        previous=record.previous,
        package_sha256=record.package,
        policies=list(record.policies.values()),
        requests=record.requests,
        secrets=list(record.secrets),
        steps=steps,
        plan=[action.text for action in plan.actions(run, None)] if dry_run else [],
        warnings=run.warnings,
        evidence=list(_side_by_side(run.local, run.hosted)),
    )


def _state_of(run: Releasing, step: StepId) -> StepState:
    if step in run.states:
        return run.states[step]
    unasked = {"secrets": not run.options.secrets, "submit": not run.options.league}
    if run.record.coworld_id and step in run.record.ended:
        # It may have ended with other options than this run's.
        is_due = any(action.step == step and not action.done for action in plan.actions(run, run.platform))
        return "pending" if is_due else "done"
    return "skipped" if unasked.get(step) or (run.options.dry_run and step not in _LOCAL_STEPS) else "pending"


def _detail(run: Releasing, step: StepId) -> str:
    record = run.record
    match step:
        case "certify" if run.local:
            against = f" Against {record.previous}." if record.previous else ""
            return f"{counts_text(run.local)}, in {counted(len(run.local.episodes), 'episode')}.{against}"
        case "upload" if record.coworld_id:
            return f"{record.coworld_id}, {record.visibility}."
        case "secrets":
            return ", ".join(record.secrets)
        case "promotion" if record.canonical is not None:
            return f"It is {'' if record.canonical else 'not '}the canonical version, which leagues play."
        case "policies":
            return ", ".join(policy.label for policy in record.policies.values())
        case "verify" if run.hosted:
            requests = f" Requests: {', '.join(record.requests)}." if record.requests else ""
            return f"{counts_text(run.hosted)}, in {counted(len(run.hosted.episodes), 'episode')}.{requests}"
        case "submit":
            return ", ".join(key for policy in record.policies.values() for key in policy.submissions.values())
    return ""
