"""Runs a group of programs in one container. Starting a container costs about seven times what joining one does."""

import asyncio
import contextlib
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from coworld_author.runtimes import engine
from coworld_author.runtimes.engine import ENGINE_ERRORS
from coworld_author.runtimes.interface import Exit, Group, Launch, LogWriter, StartError, settle

if TYPE_CHECKING:
    from coworld_author.runtimes.containers import Container, DockerRuntime

# A container ends with its first process, so that must be none of the group's.
_KEEP_OPEN = ("sleep", "2147483647")
_KILLED = 137
_POLL_SECONDS = 0.05


class SharedContainers:
    def __init__(self, runtime: "DockerRuntime") -> None:
        self._runtime = runtime
        self._opened = WeakKeyDictionary[Group, asyncio.Task["_Shared | None"]]()
        self._without_sleep: set[str] = set()

    async def start(self, launch: Launch, stdout: LogWriter, stderr: LogWriter) -> "Member | None":
        """None if it needs a container of its own. Starting that also explains whatever went wrong here."""
        if launch.group is None:
            return None
        if launch.group not in self._opened:
            self._opened[launch.group] = asyncio.create_task(self._open(launch, launch.group.size))
        shared = await asyncio.shield(self._opened[launch.group])
        if shared:
            member = Member(self._runtime, shared)
            with contextlib.suppress(*ENGINE_ERRORS):
                await self._runtime.call(member.start, launch, stdout, stderr)
                return member
        return None

    async def _open(self, launch: Launch, size: int) -> "_Shared | None":
        runtime, limits = self._runtime, launch.limits
        default = None if launch.command else await runtime.call(engine.default_command, runtime.api, launch.image)
        command = default or list(launch.command)
        if launch.image in self._without_sleep or not command:
            return None
        limits = replace(limits, cpus=limits.cpus and limits.cpus * size, memory=limits.memory and limits.memory * size)
        keeper = replace(launch, label="seats", command=_KEEP_OPEN, env={}, limits=limits, group=None)
        try:
            return _Shared(await runtime.start_container(keeper, _drop, _drop), command)
        except StartError:
            self._without_sleep.add(launch.image)
            return None


def _drop(_: bytes) -> None:
    pass


class _Shared:
    """Every member asks for the kill and the removal, and the engine is asked once."""

    def __init__(self, container: "Container", command: list[str]) -> None:
        self.container, self.command = container, command
        self.is_killed = self.is_removed = False


class Member:
    """One program in a shared container."""

    is_shared = True
    port: int | None = None
    direct: tuple[str, int] | None = None

    def __init__(self, runtime: "DockerRuntime", shared: _Shared) -> None:
        self._api, self._shared, self._loop = runtime.api, shared, asyncio.get_running_loop()
        self.exit: asyncio.Future[Exit] = self._loop.create_future()

    def start(self, launch: Launch, stdout: LogWriter, stderr: LogWriter) -> None:
        made = self._api.exec_create(self._shared.container.id, self._shared.command, environment=dict(launch.env))
        output = self._api.exec_start(made["Id"], stream=True, demux=True)
        threading.Thread(target=self._watch, args=(made["Id"], output, stdout, stderr), daemon=True).start()

    def _watch(self, exec_id: str, output: Any, stdout: LogWriter, stderr: LogWriter) -> None:
        engine.pass_on(output, stdout, stderr)
        settle(self._loop, self.exit, self._wait(exec_id))

    def _wait(self, exec_id: str) -> Exit:
        """The engine has no call that waits for such a program, which may close its output long before it ends."""
        while not self._shared.is_killed:
            try:
                state = self._api.exec_inspect(exec_id)
            except (*ENGINE_ERRORS, ValueError):
                return Exit(None, lost="its container, or the Docker engine, has gone")
            if not state["Running"] and state["ExitCode"] is not None:
                return Exit(state["ExitCode"])
            time.sleep(_POLL_SECONDS)
        return Exit(_KILLED)

    def hosts_tried(self) -> list[str]:
        return self._shared.container.hosts_tried()

    async def memory(self) -> int | None:
        return None

    async def terminate(self) -> None:
        await self.kill()

    async def kill(self) -> None:
        if not self._shared.is_killed:
            self._shared.is_killed = True
            await self._shared.container.kill()

    def copy_out(self, name: str, target: Path) -> None:
        raise FileNotFoundError(name)  # It has no folder.

    async def remove(self) -> None:
        if not self._shared.is_removed:
            self._shared.is_removed = True
            await self._shared.container.remove()
