"""Judges a project again on each save. A round is a run of the last failures alone, and then a whole run."""

import contextlib
import inspect
import os
import threading
import time
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

from coworld_author.commands.certify import certify
from coworld_author.commands.interruption import uninterrupted
from coworld_author.commands.reporting import disk_trouble
from coworld_author.commands.session import output_for
from coworld_author.commands.watching.files import Files, scope_of
from coworld_author.commands.watching.history import History
from coworld_author.commands.watching.publishing import Publisher
from coworld_author.commands.watching.saves import Saves
from coworld_author.commands.watching.worker import Outcome, Worker
from coworld_author.errors import CannotJudgeError, CoworldAuthorError, UsageError
from coworld_author.harness.events import Busy, Events, Listener
from coworld_author.judge.registry import Selection
from coworld_author.manifest.source import load_source
from coworld_author.manifest.text import printable, some_of
from coworld_author.report.record import Report

_OUT_OF_DATE = "This verdict is from before the last save."


def watch(
    path: str | os.PathLike[str] = ".",
    *,
    stop: threading.Event | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
    **options: Any,
) -> Generator[Report, None, None]:
    """Certify a project now and after each save, and yield each whole report. `options` are those of `certify`.

    A save during a run cancels it, and that run yields nothing. Each report takes the last one's place in
    `output_dir`. Watching ends when `stop` is set, from any thread, or when the generator is closed. Wrong arguments
    raise; a fault of the project never does, once watching has begun.
    """
    inspect.signature(certify).bind(path, **options)
    Selection(options.get("select", ()), options.get("ignore", ())).chosen(
        "quick" if options.get("quick") else "certify"
    )
    source = load_source(Path(path))
    if output_dir and source.project and source.project.resolve().is_relative_to(Path(output_dir).resolve()):
        message = "The output folder holds the project, so saves could not be told from what each run writes."
        raise UsageError(message, "Give --output-dir a folder of its own.")
    with contextlib.ExitStack() as stack:
        output = output_for(source, output_dir, resume=True)
        publisher = stack.enter_context(contextlib.closing(Publisher(output)))
        files = stack.enter_context(contextlib.closing(Files(scope_of(source, output.path))))
        watcher = _Watcher(
            Path(path), options, output.path, publisher, files, Events(progress), stop or threading.Event()
        )
        yield from stack.enter_context(contextlib.closing(watcher)).rounds()


class _Watcher:
    def __init__(
        self,
        path: Path,
        options: Mapping[str, Any],
        output: Path,
        publisher: Publisher,
        files: Files,
        events: Events,
        stop: threading.Event,
    ) -> None:
        self._path, self._options, self._output, self._publisher = path, options, output, publisher
        self._files, self._events, self._stop = files, events, stop
        self._history, self._saves, self._spare = History(), Saves(self._tell_of_output), Worker()
        self._saved = set[Path]()
        self._has_begun = False

    def close(self) -> None:
        self._spare.close()

    def rounds(self) -> Generator[Report, None, None]:
        while not self._stop.is_set():
            outcome, news = self._round(), list[str]()
            self._saves.end_round(played=isinstance(outcome, Report) and bool(outcome.episodes))
            if isinstance(outcome, Report):
                try:
                    with uninterrupted():
                        self._publisher.publish(outcome, news := self._history.take(outcome))
                except CannotJudgeError as error:
                    outcome = error
                else:
                    yield outcome
            if isinstance(outcome, UsageError) and not self._has_begun:
                raise outcome
            if isinstance(outcome, CoworldAuthorError):
                news = [f"error: {outcome.message}", *([f"  fix: {outcome.remedy}"] if outcome.remedy else [])]
                self._publisher.show(f"{_OUT_OF_DATE} That could not be judged: {outcome.message}")
            if outcome is not None:
                self._has_begun = True
                for line in (*news, "Watching for changes. Press Ctrl-C to stop."):
                    self._events.say(line)
            self._wait_for_a_save()

    def _round(self) -> Outcome | None:
        """None if a save, or `stop`, cut it short."""
        self._publisher.show(f"{_OUT_OF_DATE} Judging again…")
        if first := self._history.first(self._options):
            self._events.say(f"The last failures first: {some_of(first['select'])}")
            if (outcome := self._run(first)) is None:
                return None
            # An error here may be only that the failing scenario is gone. The whole run meets any other.
            news = self._history.early_news(outcome, first["select"]) if isinstance(outcome, Report) else []
            for line in (*news, "Now all the checks."):
                self._events.say(line)
            self._publisher.show("\n".join([f"{_OUT_OF_DATE} Judging again…", *news]))
        return self._run(self._options)

    def _run(self, options: Mapping[str, Any]) -> Outcome | None:
        try:
            draft = self._publisher.new_draft()
            worker, self._spare = self._spare, Worker()
        except OSError as error:
            return CannotJudgeError(disk_trouble(error))
        except CoworldAuthorError as error:
            return error
        try:
            self._events.emit(Busy(True))
            worker.start({**options, "path": self._path, "output_dir": draft})
            self._saves.note_run(worker.times)
            while worker.is_busy and not (self._look_for_saves() or self._saved or self._stop.is_set()):
                for event in worker.events():
                    self._events.emit(event)
            if was_cut_short := worker.is_busy:
                self._events.say("Stopping this run.")
        finally:
            with uninterrupted():
                worker.close()
            self._events.emit(Busy(False))
        self._look_for_saves()
        return None if was_cut_short or self._saved else worker.outcome()

    def _look_for_saves(self) -> bool:
        saved = self._saves.among(self._files.changes(), self._files.scope.vital)
        self._saved.update(saved)
        return bool(saved)

    def _wait_for_a_save(self) -> None:
        """And for the quiet after it, so that a burst of saves is judged once."""
        last_save = time.monotonic()
        while not self._saved or time.monotonic() - last_save < self._saves.quiet_seconds:
            if self._stop.is_set():
                return
            if self._look_for_saves():
                last_save = time.monotonic()
        self._events.say(f"Changed: {some_of(sorted(map(_shown, self._saved)))}")
        self._saved.clear()
        with contextlib.suppress(CoworldAuthorError):  # The run will meet it too, and say so.
            self._files.rescope(scope_of(load_source(self._path), self._output))

    def _tell_of_output(self, path: Path) -> None:
        self._events.say(
            f"{_shown(path)} seems to be written by the build or the game, so it does not restart a run. "
            "If it is yours, save it again after the verdict; if not, add it to .gitignore."
        )


def _shown(path: Path) -> str:
    return printable(min(str(path), os.path.relpath(path), key=len))
