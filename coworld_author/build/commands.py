"""Child processes that never outlive the build, or their deadline."""

import math
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import IO

from coworld_author.defaults import BUILD_SECONDS_VARIABLE, DEFAULT_BUILD_SECONDS
from coworld_author.errors import CannotJudgeError, UsageError

_KEPT_BYTES = 2**20
_TAIL_LINES = 40
_POLL_SECONDS = 0.005
_GRACE_SECONDS = 2.0
_ANSWER_SECONDS = 60.0


def step_seconds() -> float:
    """How long one long step may take: building or pulling an image, or the viewer hook."""
    given = os.environ.get(BUILD_SECONDS_VARIABLE) or DEFAULT_BUILD_SECONDS
    with suppress(ValueError):
        if 0 < float(given) < math.inf:
            return float(given)
    raise UsageError(f"{BUILD_SECONDS_VARIABLE} must be a number above 0, not {given!r}.")


class Stopped(KeyboardInterrupt):
    """The build was asked to stop, and has ended its child processes."""


@dataclass(frozen=True)
class Finished:
    """A command that ran to its end."""

    code: int
    output: str
    """The last MiB of stdout and stderr together, or of stdout alone for a question."""
    errors: str = ""

    @property
    def tail(self) -> str:
        return "\n".join((self.output + self.errors).strip().splitlines()[-_TAIL_LINES:])


@dataclass(frozen=True)
class Commands:
    """Runs commands, from any thread, until `stop` is set."""

    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Finished:
        """Run a command for its effect, keeping its output in order."""
        seconds = step_seconds()
        with tempfile.TemporaryFile() as log:
            code = self._wait(command, cwd, env or {}, log, log, seconds)
            output = _end_of(log)
        if code is None:
            last_line = output.strip().rpartition("\n")[2][-200:]
            said = f"Its last line was: {last_line}" if last_line else "It printed nothing."
            raise CannotJudgeError(
                f"`{_name_of(command)}` did not finish within {seconds:g} s, and was stopped. {said}",
                f"Run it by hand to see what it waits for. If it is only slow, raise {BUILD_SECONDS_VARIABLE}.",
            )
        return Finished(code, output)

    def ask(self, command: Sequence[str]) -> Finished:
        """Run a command for its answer, keeping warnings out of it."""
        seconds = min(_ANSWER_SECONDS, step_seconds())
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            code = self._wait(command, None, {}, output, errors, seconds)
            if code is None:
                remedy = "Run it by hand to see what it waits for. A Docker engine may need a restart."
                raise CannotJudgeError(f"`{_name_of(command)}` gave no answer within {seconds:g} s.", remedy)
            return Finished(code, _end_of(output).strip(), _end_of(errors))

    def git(self, folder: Path, *arguments: str) -> str | None:
        """What git answers in that folder; None if it refuses, or is not installed."""
        if shutil.which("git") is None:
            return None
        answer = self.ask(["git", "-C", str(folder), *arguments])
        return answer.output if answer.code == 0 else None

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopped

    def _wait(
        self,
        command: Sequence[str],
        cwd: Path | None,
        env: Mapping[str, str],
        output: IO[bytes],
        errors: IO[bytes],
        seconds: float,
    ) -> int | None:
        """Return the exit code, or None for a command that was ended at its deadline."""
        self.check_stop()
        deadline = time.monotonic() + seconds
        # Files, not pipes: a hook's background child could hold a pipe open for ever. A session of its own lets us
        # end the command together with all that it started.
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        try:
            while (code := child.poll()) is None:
                if self.stop.wait(_POLL_SECONDS):
                    raise Stopped
                if time.monotonic() > deadline:
                    _end_group(child)
                    return None
        except BaseException:
            _end_group(child)
            raise
        return code


def _name_of(command: Sequence[str]) -> str:
    """Without its options and paths, since a build argument may be a credential."""
    return " ".join([Path(command[0]).name, *takewhile(str.isalpha, command[1:])])


def _end_group(child: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):  # macOS denies signalling a group of zombies.
            os.killpg(child.pid, number)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES))
    return file.read().decode("utf-8", "replace")


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Turn an ending signal into `stop`, and deliver it to its usual handler once the block has cleaned up.

    So no signal lands in the middle of replacing the output. Off the main thread this does nothing.
    """
    received: list[int] = []

    def note(number: int, _frame: FrameType | None) -> None:
        received.append(number)
        # From another thread, since the interrupted one may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {n: signal.signal(n, note) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
