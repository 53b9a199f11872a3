"""The frame around every command that plays episodes: an output folder in, a report out, whatever happens between."""

import contextlib
import platform
import shlex
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from coworld_author._version import __version__
from coworld_author.checks.hosted.checklist import add_symptoms, checklist_of
from coworld_author.commands.interruption import interruptible, uninterrupted
from coworld_author.commands.preparation import NotPlayableError, Preparation
from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import RUN_RECORD, Evidence, RunRecord
from coworld_author.evidence.output import CHECKLIST, REPORT, TRANSCRIPT, OutputFolder, write_atomically, write_record
from coworld_author.harness.events import Progress
from coworld_author.judge.declaration import DECLARED, Case, Command
from coworld_author.judge.engine import judge, official_steps, verdict_of
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import SettingsSource, load_settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import printable
from coworld_author.report.checklist import release_note
from coworld_author.report.record import CheckResult, EpisodeSummary, Exhibit, Report
from coworld_author.report.standings import player_standings, seat_standings

INTERRUPTED = "The run was interrupted."
_BUILD_LOG_LINES = 15


class Session:
    def __init__(
        self,
        command: Command,
        source: ManifestSource,
        selection: Selection,
        output_dir: Path | None,
        progress: Progress,
        invocation: Sequence[str],
    ) -> None:
        self._command, self._selection, self._began = command, selection, time.monotonic()
        self.needs = frozenset(need for check in selection.chosen(command) for need in check.needs)
        self.output = OutputFolder(output_dir, source.manifest.game.name if source.manifest else "manifest")
        settings = load_settings(source.project)
        run = begin_run(command, invocation, settings)
        self.evidence = Evidence(self.output.path, run)
        self.preparation = Preparation(source, settings, self.output.path, run, progress)

    @property
    def case(self) -> Case:
        ready = self.preparation
        return Case(self._command, ready.source, ready.settings_source, ready.built, self.evidence)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Whatever stops the work inside is noted in the evidence, and `conclude` still gives a report."""
        try:
            with noting_obstacles(self.evidence.run):
                yield
        except NotPlayableError as error:
            self.evidence.run.not_played = str(error)
        except BaseException:
            with self.output, uninterrupted():
                self.preparation.close()
            raise

    def conclude(self) -> Report:
        """Clear up, judge the evidence, and write the report and the transcript."""
        clearing_up = threading.Thread(target=self.preparation.close)
        with self.output, uninterrupted():
            clearing_up.start()
            try:
                run = self.evidence.run
                run.seconds = round(time.monotonic() - self._began, 2)
                run.episodes = [episode.name for episode in self.evidence.attempts]
                report = report_on(self.case, self._selection)
                write_outputs(report, self.evidence)
                return report
            finally:
                clearing_up.join()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def begin_run(command: Command, invocation: Sequence[str], settings: SettingsSource) -> RunRecord:
    return RunRecord(
        command=command,
        invocation=[printable(part) for part in invocation],
        started=now(),
        settings=settings.settings.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    )


@contextlib.contextmanager
def noting_obstacles(run: RunRecord) -> Iterator[None]:
    """An interruption, a full disk or something that this machine lacks ends the block, and is the run's obstacle."""
    try:
        with interruptible():
            yield
    except KeyboardInterrupt:
        run.obstacle = INTERRUPTED
    except CannotJudgeError as error:
        run.obstacle = printable(f"{error.message} {error.remedy or ''}".strip())
    except OSError as error:
        run.obstacle = _disk_trouble(error)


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
    return Report(
        command="certify" if certifying else case.command,
        verdict=verdict_of(results, run.obstacle),
        subject=_subject(case, run),
        checks=results,
        episodes=episodes,
        official_steps=official_steps(results) if certifying else [],
        by_player=player_standings(episodes) if case.command == "run" else [],
        by_seat=seat_standings(episodes) if case.command == "run" else [],
        checklist=checklist_of(case, results) if run.hosted else [],
        obstacle=run.obstacle,
        provenance=_provenance(case, run),
        output_dir=printable(str(case.evidence.folder)),
    )


def write_outputs(report: Report, evidence: Evidence) -> None:
    """A disk that cannot take them becomes the report's obstacle."""
    from coworld_author.report.transcript import render_transcript

    try:
        write_record(evidence.folder / RUN_RECORD, evidence.run)
        write_record(evidence.folder / REPORT, report)
        write_atomically(evidence.folder / TRANSCRIPT, render_transcript(report, evidence).encode(errors="replace"))
        if report.checklist:
            write_atomically(evidence.folder / CHECKLIST, release_note(report).encode(errors="replace"))
    except OSError as error:
        report.obstacle = report.obstacle or _disk_trouble(error)
        report.verdict, report.output_dir = verdict_of(report.checks, report.obstacle), None


def summary_of(episode: Episode) -> EpisodeSummary:
    record = episode.record
    return EpisodeSummary(
        name=record.name,
        purpose=record.purpose,
        scores=episode.scores,
        players=[seat.player if seat.role == "baseline" else f"{seat.player} ({seat.role})" for seat in record.seats],
        ending=record.ending,
        seconds=round(record.seconds, 2),
    )


def _disk_trouble(error: OSError) -> str:
    place = f" {error.filename}" if error.filename else ""
    return printable(f"Cannot write{place}: {error.strerror or error}. Free some space, or change --output-dir.")


def _add_reproduce_commands(results: list[CheckResult], evidence: Evidence) -> None:
    kinds = {episode.name: set(episode.record.kinds) for episode in evidence.attempts}
    for result in results if evidence.run.invocation else ():
        needs = set(DECLARED[result.id].needs)
        for finding in result.findings:
            arguments = [*evidence.run.invocation, "--select", result.id]
            # A check that compares episodes needs all of them, and selecting it plays those.
            alone = not DECLARED[result.id].compares or needs.isdisjoint(kinds.get(finding.episode or "", ()))
            if finding.episode and evidence.run.command in ("certify", "run") and alone:
                arguments += ["--scenario", finding.episode.partition(".attempt-")[0]]
            finding.reproduce = shlex.join(arguments)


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
        "server": run.hosted and run.hosted.server,
        "release": run.hosted and run.hosted.coworld_id,
        "requests": run.hosted and ", ".join(request.id for request in run.hosted.requests),
        "runtime": run.runtime,
        "runtime note": run.runtime_note,
        **{f"image {image.reference}": image.id for image in run.images or ()},
        "coworld-author": __version__,
        "python": platform.python_version(),
        "started": run.started,
        "build time": f"{run.build.seconds:.1f} s" if run.build and run.build.ok else None,
        "total time": f"{run.seconds:.1f} s",
    }
    return {name: value for name, value in facts.items() if isinstance(value, str) and value}


@contextlib.contextmanager
def preparing(
    source: ManifestSource, settings: SettingsSource, folder: Path, progress: Progress
) -> Iterator[Preparation]:
    preparation = Preparation(source, settings, folder, RunRecord(command="play"), progress)
    try:
        with interruptible():
            yield preparation
    except NotPlayableError as error:
        raise _cause(preparation.run) or error from None
    except OSError as error:
        raise CannotJudgeError(f"Cannot write under {folder}: {error.strerror or error}.", "Free some space.") from None
    finally:
        with uninterrupted():
            preparation.close()


def _cause(run: RunRecord) -> CoworldAuthorError | None:
    if run.build and not run.build.ok:
        log = Exhibit(label="Build log", text="\n".join(run.build.log.splitlines()[-_BUILD_LOG_LINES:]))
        return failure(run.build.message, run.build.remedy, [log])
    for image in run.images or ():
        if image.problem:
            message = f"The image {image.reference} cannot be used: {image.problem.rstrip('.')}."
            return failure(message, "Build it again, or correct its name.")
    return None


def failure(message: str, remedy: str, exhibits: Iterable[Exhibit] = ()) -> CoworldAuthorError:
    lines = [message]
    for exhibit in exhibits:
        if exhibit.text:
            lines += [f"  {exhibit.label}:", *(f"    | {line}" for line in exhibit.text.splitlines())]
    return CoworldAuthorError("\n".join(lines), remedy)
