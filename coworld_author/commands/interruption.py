"""Turns SIGINT and SIGTERM into one orderly stop."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def _handled_by(handler: Callable[[], object]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A hang-up that `nohup` ignores stays ignored.
    wanted = [number for number in _SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda *_: handler()) for number in wanted}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """The first signal raises `KeyboardInterrupt`. Later ones are ignored, so that clearing up can finish."""
    signalled = False

    def interrupt() -> None:
        nonlocal signalled
        if not signalled:
            signalled = True
            raise KeyboardInterrupt

    with _handled_by(interrupt):
        yield


def uninterrupted() -> contextlib.AbstractContextManager[None]:
    return _handled_by(lambda: None)


async def all_of(works: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Side by side. The first error ends the others, and is raised as it is once they have cleared up."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(work) for work in works]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


def run_to_the_end(work: Coroutine[Any, Any, _T]) -> _T:
    """Run a coroutine. A signal cancels it, lets it clear up, and then raises `KeyboardInterrupt`."""

    async def guarded() -> _T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        # Every probe waits in a thread, and the default pool has only a few.
        loop.set_default_executor(ThreadPoolExecutor(max_workers=48))

        def cancel_once() -> None:
            if not task.cancelling():
                task.cancel()

        with _handled_by(lambda: loop.call_soon_threadsafe(cancel_once)):
            return await work

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # Called from async code, such as a notebook or an async test.
        with ThreadPoolExecutor(max_workers=1) as thread:
            return thread.submit(asyncio.run, guarded()).result()
    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
