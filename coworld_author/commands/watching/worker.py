"""One run of `certify` in a process of its own, which can be stopped from any thread and gives its memory back.

The job goes in on stdin, so that no secret is on a command line. Events, and then the outcome, come back on stdout.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from coworld_author.commands.certify import certify
from coworld_author.commands.interruption import interruptible
from coworld_author.commands.watching.saves import RunTimes
from coworld_author.errors import CannotJudgeError, CoworldAuthorError, UsageError
from coworld_author.evidence.episode import Episode
from coworld_author.harness.events import Began, Cancelled, Ended, Event, Prepared
from coworld_author.judge.registry import all_checks
from coworld_author.report.record import Report

Outcome = Report | CoworldAuthorError

_CLEARING_UP_SECONDS = 90
_LEAVING_SECONDS = 5


class Worker:
    """Make it ahead of need: it does its imports while it waits for a job."""

    def __init__(self) -> None:
        # With our own search path, since a project's folder may hold a module named like one that we need.
        program = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
        # In a session of its own, so that Ctrl-C reaches only us, and we stop it once.
        self._process = subprocess.Popen(
            [sys.executable, "-c", program, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._outcome: Outcome | None = None
        self.times = RunTimes(time.time())

    def start(self, arguments: Mapping[str, Any]) -> None:
        assert self._process.stdin
        self.times = RunTimes(time.time())
        with contextlib.suppress(OSError):  # It has died, which its outcome will say.
            pickle.dump(dict(arguments), self._process.stdin)
            self._process.stdin.flush()
        self._reader.start()

    def _read(self) -> None:
        assert self._process.stdout
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while not isinstance(message := pickle.load(self._process.stdout), Outcome):
                if isinstance(message, Prepared) and message.in_containers:
                    self.times.contained = time.time()
                self._events.put(message)
            self._outcome = message
        self.times.ended = time.time()

    @property
    def is_busy(self) -> bool:
        return self._reader.is_alive() or not self._events.empty()

    def events(self) -> Iterator[Event]:
        while not self._events.empty():
            yield self._events.get()

    def outcome(self) -> Outcome:
        """Once it is no longer busy."""
        if self._outcome is not None:
            return self._outcome
        message = f"The run ended with no report: its process exited with status {self._process.wait()}."
        return CannotJudgeError(message, "Save a file to try again. `coworld-author clean` removes what it left.")

    def close(self) -> None:
        """Stop its run, if it has one, and wait until that has been cleared up."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        if self._reader.ident:
            self._reader.join(_CLEARING_UP_SECONDS)
        if self._reader.ident and self._outcome is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_LEAVING_SECONDS)
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()


def serve() -> None:
    """The worker's own side."""
    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)

    def send(message: Event | Outcome) -> None:
        if isinstance(message, Began):
            message = Began(replace(message.scenario, behaviours=()))
        elif isinstance(message, Ended):
            message = Ended(Episode(message.episode.folder, message.episode.record))
        elif isinstance(message, Cancelled):
            message = Cancelled(message.name)
        with lock, contextlib.suppress(OSError):
            replies.write(pickle.dumps(message))
            replies.flush()

    all_checks()
    with contextlib.suppress(EOFError, KeyboardInterrupt), interruptible():
        arguments = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_stop_when_stdin_ends, daemon=True).start()
        try:
            send(certify(**arguments, progress=send))
        except CoworldAuthorError as error:
            # Not every subclass can be made again from its pickle.
            send(
                (UsageError if error.exit_code == UsageError.exit_code else CannotJudgeError)(
                    error.message, error.remedy
                )
            )


def _stop_when_stdin_ends() -> None:
    """That is how the watcher asks. It also happens if the watcher is killed, so a run never outlives it."""
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
