"""Keeps the clock, the programs, the background tasks and the recorders of one episode or server."""

import asyncio
import contextlib
import re
import time
from collections import deque
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from coworld_author.analysis.noise import mask_clocks
from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode_record import ProgramRecord, Surface
from coworld_author.evidence.recorders import FrameRecorder, LogRecorder, Watchlist
from coworld_author.evidence.terms import Capability
from coworld_author.profile import GameProfile
from coworld_author.runtimes.interface import Exit, Launch, MachineError, Program, Runtime, StartError

POLL_SECONDS = 0.02

_LARGEST_HEARTBEAT = 32 * 2**10
_DYING_SECONDS = 30


class Supervisor:
    def __init__(self, runtime: Runtime, folder: Path, watchlist: Watchlist, profile: GameProfile) -> None:
        self._counter = re.compile(rf'(?:{profile.counter_keys.pattern.pattern})"\s*:\s*[\d.]+'.encode(), re.IGNORECASE)
        self.runtime, self.folder, self.watchlist, self.profile = runtime, folder, watchlist, profile
        self._began = time.monotonic()
        self.last_progress = 0.0
        self.counting_is_progress = True
        """False where the seats' actions can be seen, and the game may count the time for which it waits."""
        self.programs: list[LiveProgram] = []
        self.logs: list[LogRecorder] = []
        self.log_times: dict[str, list[tuple[int, float]]] = {}
        self._recordings: list[FrameRecorder] = []
        self._tasks: list[asyncio.Task[Any]] = []
        self._recent_frames: deque[int] = deque(maxlen=256)

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def restart_clock(self) -> None:
        self._began = time.monotonic()

    def note_progress(self) -> None:
        self.last_progress = self.now()

    def note_frame(self, data: bytes) -> None:
        """A frame is progress unless it is a heartbeat: one seen before, clock times apart."""
        if self.now() - self.last_progress <= 0.25:
            return
        if len(data) <= _LARGEST_HEARTBEAT:
            data = mask_clocks(data)
            if not self.counting_is_progress:
                data = b"" if is_small_talk(data, self.profile) else self._counter.sub(b"", data)
        if (mark := hash(data)) not in self._recent_frames:
            self._recent_frames.append(mark)
            self.note_progress()

    def log(self, name: str, surface: Surface, viewer: int | None = None) -> LogRecorder:
        self.logs.append(LogRecorder(self.folder / name, self.watchlist, surface, viewer, self.now))
        if surface == "game-log":
            self.log_times[name] = self.logs[-1].times
        return self.logs[-1]

    def recording(self, name: str, surface: Surface, viewer: int | None = None) -> FrameRecorder:
        self._recordings.append(FrameRecorder(self.folder / name, self.watchlist, surface, viewer))
        return self._recordings[-1]

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def until(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = self.now() + seconds
        while not condition():
            if self.now() >= deadline:
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    def raise_faults(self) -> None:
        """Surface what went wrong in the background: with the machine, or in a task of ours."""
        self.raise_losses()
        for error in (*(log.error for log in self.logs), *(frames.error for frames in self._recordings)):
            if error:
                raise error
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            if not task.cancelled():
                task.result()

    def raise_losses(self) -> None:
        for started in self.programs:
            if started.lost:
                raise MachineError(f"The {started.label} was lost: {started.lost}.", "Run again.")

    async def start(
        self, launch: Launch, record: ProgramRecord, stdout: LogRecorder, stderr: LogRecorder
    ) -> "LiveProgram":
        started = LiveProgram(self, launch.label, record)
        record.image = launch.image
        if Capability.MEMORY_LIMITS in self.runtime.capabilities:
            record.memory_limit, record.memory_limit_declared = launch.limits.memory, launch.limits.memory_declared
        try:
            started.adopt(await self.runtime.start(launch, stdout.write, stderr.write))
        except StartError as error:
            record.start_error = str(error)
        self.programs.append(started)
        return started

    async def stop(self) -> None:
        """End every program and task. The programs' folders stay readable until `remove`."""
        # Marked first, so that a player which dies of its game's death is not blamed.
        for started in self.programs:
            started.record.stopped_by_us |= started.running
        # What a program logs about our hanging up on it is not evidence.
        for log in self.logs:
            log.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, *(started.kill() for started in self.programs), return_exceptions=True)
        for recording in self._recordings:
            recording.close()

    async def remove(self) -> None:
        await asyncio.gather(*(started.program.remove() for started in self.programs if started.program))


class LiveProgram:
    """A program, and the record of its life."""

    def __init__(self, supervisor: Supervisor, label: str, record: ProgramRecord) -> None:
        self._supervisor, self.label, self.record = supervisor, label, record
        self.program: Program | None = None
        self.lost: str | None = None

    def adopt(self, program: Program) -> None:
        self.program = program
        self.record.started_at, self.record.shared = self._supervisor.now(), program.is_shared
        program.exit.add_done_callback(self._note_exit)

    def _note_exit(self, future: asyncio.Future[Exit]) -> None:
        outcome = future.result()
        self.record.exited_at = self._supervisor.now()
        self.record.exit_code, self.record.out_of_memory = outcome.code, outcome.out_of_memory
        self.lost = outcome.lost

    @property
    def running(self) -> bool:
        return self.program is not None and self.record.exited_at is None

    @property
    def port(self) -> int | None:
        return self.program.port if self.program else None

    async def ended_within(self, seconds: float) -> bool:
        if self.program:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self.program.exit), seconds)
        return not self.running

    async def terminate(self, grace: float) -> None:
        if self.program and self.running:
            self.record.stopped_by_us = True
            await self.program.terminate()
            self.record.obeyed_sigterm = await self.ended_within(grace)
            self.record.ignored_sigterm_for = None if self.record.obeyed_sigterm else grace

    async def kill(self) -> None:
        if self.program and self.running:
            self.record.stopped_by_us = True
            await self.program.kill()
            if not await self.ended_within(_DYING_SECONDS):
                self.lost = "its end was not reported even after it was killed, so the engine may have frozen"
