"""Turns a run's evidence, fresh or saved, into its report and the files beside it."""

import platform
import shlex

from coworld_author._version import __version__
from coworld_author.analysis.balance.study import study_of
from coworld_author.checks.hosted.checklist import add_symptoms, checklist_of
from coworld_author.evidence.episode import RESULTS, Episode
from coworld_author.evidence.folder import RUN_RECORD, Collected, Evidence, RunRecord
from coworld_author.evidence.output import CHECKLIST, REPORT, TRANSCRIPT, write_atomically, write_record
from coworld_author.evidence.terms import Kind, Role
from coworld_author.judge.declaration import DECLARED, Case
from coworld_author.judge.engine import judge, official_steps, unreported_cause, verdict_of
from coworld_author.judge.registry import Selection
from coworld_author.manifest.saved import SavedProject
from coworld_author.manifest.text import printable
from coworld_author.report.balance import summary_of_study
from coworld_author.report.checklist import release_note
from coworld_author.report.model_use import model_callers, use_sentences
from coworld_author.report.record import CheckResult, EpisodeSummary, Report
from coworld_author.report.standings import player_standings, seat_standings


def report_on(case: Case, selection: Selection) -> Report:
    """Judge a run's evidence, fresh or saved."""
    assert case.evidence
    run = case.evidence.run
    results = judge([case], selection)
    _add_reproduce_commands(results, case.evidence)
    if run.hosted:
        add_symptoms(results)
    certifying = case.command in ("quick", "certify")
    episodes = [summary_of(episode) for episode in case.evidence.attempts]
    obstacle = run.obstacle or unreported_cause(case, results)
    report = Report(
        command="certify" if certifying else case.command,
        verdict=verdict_of(results, obstacle),
        subject=_subject(case, run),
        checks=results,
        episodes=episodes,
        official_steps=official_steps(case, results) if certifying else [],
        by_player=player_standings(episodes) if case.command == "run" else [],
        by_seat=seat_standings(episodes) if case.command == "run" else [],
        model_callers=model_callers(case.evidence.episodes) if case.command == "run" else [],
        model_use=run.model_use,
        balance=summary_of_study(study) if (study := study_of(case.evidence)) else None,
        checklist=checklist_of(case, results) if run.hosted else [],
        obstacle=obstacle,
        provenance=_provenance(case, run),
        output_dir=printable(str(case.evidence.folder)),
    )
    return report.as_strict() if run.strict else report


def note_what_is_judged(case: Case, selection: Selection) -> None:
    """Put into a fresh run's record what its checks read besides the episodes, so that it can be judged again."""
    assert case.evidence
    run, wanted = case.evidence.run, selection.wanted(case.command)
    run.project = SavedProject.of(case.settings_source, None if run.hosted else case.source, case.built).dump()
    run.collected = Collected(
        select=list(selection.select),
        ignore=list(selection.ignore),
        kinds=sorted(wanted.kinds),
        needs=sorted(wanted.needs),
    )


def write_outputs(report: Report, evidence: Evidence) -> None:
    """A disk that cannot take them becomes the report's obstacle."""
    try:
        evidence.seal()
        write_record(evidence.folder / RUN_RECORD, evidence.run)
    except OSError as error:
        _note_unwritten(report, error)
    else:
        write_report(report, evidence)


def write_report(report: Report, evidence: Evidence) -> None:
    from coworld_author.report.transcript import render_transcript

    try:
        write_record(evidence.folder / REPORT, report)
        write_atomically(evidence.folder / TRANSCRIPT, render_transcript(report, evidence).encode(errors="replace"))
        if report.checklist or report.release:
            write_atomically(evidence.folder / CHECKLIST, release_note(report).encode(errors="replace"))
    except OSError as error:
        _note_unwritten(report, error)


def _note_unwritten(report: Report, error: OSError) -> None:
    report.obstacle = report.obstacle or disk_trouble(error)
    report.output_dir = None
    if report.verdict == "pass":
        report.verdict = "partial"


def summary_of(episode: Episode) -> EpisodeSummary:
    record = episode.record
    return EpisodeSummary(
        name=record.name,
        purpose=record.purpose,
        scores=None if RESULTS in episode.damage else episode.scores,
        players=[
            seat.player if seat.role == Role.BASELINE else f"{seat.player} ({seat.role})" for seat in record.seats
        ],
        ending=record.ending,
        seconds=round(record.seconds, 2),
    )


def disk_trouble(error: OSError) -> str:
    place = f" {error.filename}" if error.filename else ""
    return printable(f"Cannot write{place}: {error.strerror or error}. Free some space, or change --output-dir.")


def _add_reproduce_commands(results: list[CheckResult], evidence: Evidence) -> None:
    kinds = {episode.name: set(episode.record.kinds) for episode in evidence.attempts}
    for result in results if evidence.run.invocation else ():
        check = DECLARED[result.id]
        for finding in result.findings:
            arguments = [*evidence.run.invocation, "--select", result.id]
            # A check that compares episodes needs all of them, and selecting it plays those.
            alone = not check.compares or check.kinds.isdisjoint(kinds.get(finding.episode or "", ()))
            alone = alone and Kind.COMPAT not in kinds.get(finding.episode or "", ())
            if finding.scenario and evidence.run.command in ("certify", "run") and alone:
                arguments += ["--scenario", finding.scenario]
            finding.reproduce = finding.reproduce or shlex.join(arguments)


def _subject(case: Case, run: RunRecord) -> str:
    game = case.source.manifest.game if case.source.manifest else None
    if run.hosted is None:
        return game.name if game else case.source.name
    judged = run.hosted.requests[0].id if run.hosted.request_only else run.hosted.coworld_id
    return f"{game.name} {game.version} ({judged})" if game else judged


def _provenance(case: Case, run: RunRecord) -> dict[str, str]:
    built = case.built.manifest if case.built else None
    facts = {
        "manifest": case.source.name,
        "manifest sha256": run.manifest_sha256,
        "game version": built.game.version if built else None,
        "compared with": run.previous and " ".join(filter(None, (run.previous.label, run.previous.version))),
        "server": run.hosted and run.hosted.server,
        "release": run.hosted and run.hosted.coworld_id,
        "requests": run.hosted and ", ".join(request.id for request in run.hosted.requests),
        "runtime": run.runtime,
        "runtime note": run.runtime_note,
        **{f"image {image.reference}": image.id for image in run.images or ()},
        "model": " ".join(use_sentences(run.model_use)),
        "coworld-author": __version__,
        "python": platform.python_version(),
        "started": run.started,
        "build time": f"{run.build.seconds:.1f} s" if run.build and run.build.ok and run.build.seconds else None,
        "total time": f"{run.seconds:.1f} s",
    }
    return {name: value for name, value in facts.items() if isinstance(value, str) and value}
