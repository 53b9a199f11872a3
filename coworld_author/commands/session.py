"""The frame around every command that plays episodes: an output folder in, a report out, whatever happens between."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from coworld_author.commands.interruption import interruptible, uninterrupted
from coworld_author.commands.preparation import NotPlayableError, Preparation
from coworld_author.commands.reporting import disk_trouble, report_on, write_outputs
from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.output import OutputFolder
from coworld_author.evidence.terms import INTERRUPTED
from coworld_author.harness.events import Progress
from coworld_author.judge.declaration import Case, Command
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import SettingsSource, load_settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import printable
from coworld_author.report.record import Exhibit, Report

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
        self.wanted = selection.wanted(command)
        self.needs = self.wanted.kinds | self.wanted.needs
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
        run.obstacle = disk_trouble(error)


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
