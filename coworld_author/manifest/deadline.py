"""Runs a pure function under a limit on CPU time.

A schema's pattern can backtrack for hours inside `re`, where only a signal can reach it, and only the main thread
takes signals. So other threads hand the call to a child process. CPU time keeps a busy machine from changing a verdict.
"""

import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

T = TypeVar("T")


class OutOfTime(BaseException):
    """The limit was reached. Not an `Exception`, so that no library on the stack can swallow it."""


def within_cpu_seconds(seconds: float, function: Callable[..., T], *arguments: Any) -> T:
    """Call a module-level function that never raises; raise `OutOfTime` past the limit."""
    if threading.current_thread() is not threading.main_thread():
        return cast(T, _in_child(seconds, function, arguments))
    previous = signal.signal(signal.SIGVTALRM, _expire)
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            return function(*arguments)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def _expire(*_: object) -> NoReturn:
    raise OutOfTime


def _in_child(seconds: float, function: Callable[..., object], arguments: tuple[Any, ...]) -> object:
    # -P: the working directory is the author's project, whose modules must not shadow ours.
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((seconds, function, arguments)),
        capture_output=True,
        check=False,
    )
    if child.returncode != 0:
        raise OutOfTime
    return pickle.loads(child.stdout)


if __name__ == "__main__":
    limit, called, given = pickle.load(sys.stdin.buffer)
    pickle.dump(within_cpu_seconds(limit, called, *given), sys.stdout.buffer)
