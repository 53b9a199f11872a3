"""One seat's process, as the game sees it: frames in, answers out, and a private log."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from asyncio.subprocess import PIPE, Process
from pathlib import Path

from plumbing.interface import View
from plumbing.isolation import Account
from plumbing.model_calls import CHANNEL, ENDPOINT
from plumbing.model_relay import relay
from plumbing.outbox import Outbox
from plumbing.seats import Seats
from plumbing.wire import MAX_MESSAGE_BYTES

PROJECT = Path(__file__).resolve().parent.parent
MAX_LOG_BYTES = 1024 * 1024
EXIT_SECONDS = 2.0
# For a seat that was answering to the end: on a busy machine, even a sound one can take seconds to exit.
PATIENT_EXIT_SECONDS = 10.0
INHERITED = ("PATH", "LD_LIBRARY_PATH", "SEAT_MEMORY_MIB", "SEAT_CPU_SECONDS")
# Sets iterate alike in every run, and numerical libraries start no threads, which a seat may not have.
ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class SeatProcess:
    def __init__(self, seats: Seats, slot: int, process: Process, channel: socket.socket | None) -> None:
        self._seats = seats
        self._slot = slot
        self._process = process
        self._output = bytearray()
        self._killed_for: str | None = None
        self._watching = asyncio.gather(self._pass_answers(), self._keep_output(), process.wait())
        self._relaying = asyncio.create_task(relay(channel, slot)) if channel else None

    @classmethod
    async def start(cls, seats: Seats, slot: int, folder: Path, account: Account | None) -> "SeatProcess":
        environment = ENVIRONMENT | {name: os.environ[name] for name in INHERITED if name in os.environ}
        # Each seat asks for model calls on a socket of its own, so the game knows whom to charge.
        ours, theirs = socket.socketpair() if os.environ.get(ENDPOINT) else (None, None)
        if theirs:
            environment[CHANNEL] = str(theirs.fileno())
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-Bsu", "-m", "plumbing.player", folder),
            cwd=PROJECT,
            env=environment,
            pass_fds=[theirs.fileno()] if theirs else [],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            limit=MAX_MESSAGE_BYTES,
            user=account.user if account else None,
            group=account.group if account else None,
            extra_groups=[] if account else None,
        )
        if theirs:
            theirs.close()
        return cls(seats, slot, process, ours)

    async def stop(self, *, finished: bool) -> None:
        if self._relaying:
            self._relaying.cancel()
        seat = self._seats[self._slot]
        grace = EXIT_SECONDS if seat.expected or seat.missed_in_a_row else PATIENT_EXIT_SECONDS
        await asyncio.wait([self._watching], timeout=grace if finished else 0)
        self._kill("it was still running when the episode ended")
        await asyncio.wait([self._watching], timeout=EXIT_SECONDS)

    def log(self) -> bytes:
        notes = ["the rest of the output was dropped"] if len(self._output) > MAX_LOG_BYTES else []
        notes += [self._ending()] if self._process.returncode else []
        return bytes(self._output[:MAX_LOG_BYTES]) + "".join(f"\n[game] {note}\n" for note in notes).encode()

    def status(self) -> View:
        code = self._process.returncode
        if code is None:
            return {"slot": self._slot, "state": "running"}
        return {"slot": self._slot, "state": "exited", "exit_code": code, "reason": self._ending()}

    def _ending(self) -> str:
        code = self._process.returncode
        if code == -signal.SIGXCPU:
            return "stopped because it used up its CPU time"
        if code == -signal.SIGKILL and self._killed_for:
            return f"stopped because {self._killed_for}"
        return f"exited with status {code}"

    async def _pass_answers(self) -> None:
        frames, answers = self._process.stdin, self._process.stdout
        assert frames is not None and answers is not None
        outbox = Outbox(frames.transport, lambda frame: frames.write(f"{frame}\n".encode()))
        try:
            # The first line says that the player has loaded.
            if await answers.readline():
                self._seats.attach(self._slot, outbox.send)
            while line := await answers.readline():
                self._seats.receive(self._slot, line)
                # Reading never pauses while answers are waiting, so a flood would hold up the clock.
                await asyncio.sleep(0)
        except ValueError:
            self._kill(f"it sent an answer of more than {MAX_MESSAGE_BYTES} bytes")
        self._seats.give_up(self._slot)
        # The process is not seen to end until its pipes are empty.
        while await answers.read(MAX_MESSAGE_BYTES):
            pass

    async def _keep_output(self) -> None:
        assert self._process.stderr is not None
        while chunk := await self._process.stderr.read(64 * 1024):
            if len(self._output) <= MAX_LOG_BYTES:
                self._output += chunk

    def _kill(self, reason: str) -> None:
        if self._process.returncode is None:
            self._killed_for = self._killed_for or reason
            # Not `Process.kill`, which may reap the child behind the event loop's back and lose its status.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)
