"""The process runtime: the manifest's `run` commands, on this machine, for a project that opts in."""

import asyncio
import contextlib
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from coworld_author.evidence.cache import writable_home
from coworld_author.manifest.settings import SETTINGS_NAME, Settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.runtimes import interface
from coworld_author.runtimes.leases import RUN_VARIABLE, Lease, end_process_tree, end_strays, remember_process
from coworld_author.runtimes.registry import capabilities_of
from coworld_author.runtimes.requirements import environment_for, requirements_of

_PYTHON = re.compile(r"python(3(\.\d+)?)?")
# A container sees none of the author's environment, and neither should these.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH")
# Below the range that outgoing connections draw from.
_PORTS = range(20_000, 32_000)


class ProcessBackend(interface.Backend):
    fallback_note = "Ran as local processes instead, so no image was checked."
    _programs: Path | None = None

    @staticmethod
    def refusal(source: ManifestSource, settings: Settings) -> str | None:
        manifest, project, process = source.manifest, source.project, settings.process
        assert manifest
        if project is None:
            return f"{source.name} is a manifest on its own, and its commands are never run on this machine"
        if not process.enabled:
            return f"the project has not opted in with `enabled = true` under [process] in {SETTINGS_NAME}"
        if not (project / process.workdir).is_dir():
            return f"its workdir, {process.workdir}, is not a folder"
        if process.requirements and not os.path.isfile(project / process.requirements):
            return f"its requirements, {process.requirements}, are not a file"
        players = [] if manifest.game_hosted else manifest.player
        if not manifest.game.runnable.run or not all(player.run for player in players):
            return "the game and each player need a `run` command"
        return "a `startup` gate needs a container of its own" if any(player.startup for player in players) else None

    def install(self, source: ManifestSource, settings: Settings, say: Callable[[str], None]) -> None:
        assert source.project
        if file := requirements_of(source.project, settings.process):
            self._programs = environment_for(file, say)

    def open(self, source: ManifestSource, settings: Settings) -> "ProcessRuntime":
        assert source.project
        project, process = source.project.resolve(), settings.process
        pythonpath = [project / entry for entry in process.pythonpath]
        return ProcessRuntime(project / process.workdir, pythonpath, self._programs)


class ProcessRuntime:
    name = "process"
    capabilities = capabilities_of(name)
    harness_bind = harness_host = interface.LOOPBACK

    def __init__(self, workdir: Path, pythonpath: Sequence[Path], programs: Path | None) -> None:
        """`programs` is the `bin` folder of the project's own environment, if it has one."""
        self._workdir = workdir
        self._python = str(programs / "python") if programs else sys.executable
        # A game is written for the platform's paths, and may not unescape a URI.
        self._lease = Lease(plain_path=True)
        self._env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._env |= {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1", RUN_VARIABLE: self._lease.folder.name}
        if "HOME" not in self._env or not writable_home():
            self._env["HOME"] = str(self._lease.new_folder())
        if pythonpath:
            self._env["PYTHONPATH"] = os.pathsep.join(map(self._listable, pythonpath))
        if programs:
            self._env["PATH"] = os.pathsep.join([self._listable(programs), self._env.get("PATH", os.defpath)])
        self._claims: dict[int, socket.socket] = {}
        self._processes: list[LocalProcess] = []

    def _listable(self, folder: Path) -> str:
        """A list of paths cannot escape its separator, so a path that holds one is given as a link."""
        if os.pathsep not in str(folder):
            return str(folder)
        link = self._lease.new_folder() / "link"
        link.symlink_to(folder)
        return str(link)

    def shared_folder(self, mount_point: str) -> interface.SharedFolder:
        folder = self._lease.new_folder()
        return interface.SharedFolder(folder, PurePosixPath(folder))

    def listener(self, port: int) -> interface.Listener:
        for candidate in random.SystemRandom().sample(_PORTS, 200):
            # Holding the UDP port of that number keeps other runs off it until the game has bound it.
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind((interface.LOOPBACK, candidate))
                with socket.socket() as trial:
                    trial.bind((interface.LOOPBACK, candidate))
            except OSError:
                claim.close()
                continue
            self._claims[candidate] = claim
            return interface.Listener(interface.LOOPBACK, candidate, interface.LOOPBACK)
        raise interface.MachineError("No loopback port is free.", "Close some programs, or lower --jobs.")

    async def start(
        self, launch: interface.Launch, stdout: interface.LogWriter, stderr: interface.LogWriter
    ) -> "LocalProcess":
        command = list(launch.command)
        if _PYTHON.fullmatch(PurePosixPath(command[0]).name):
            command[0] = self._python
        try:
            popen = subprocess.Popen(
                command,
                cwd=self._workdir,
                env={**self._env, **launch.env},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
            raise interface.StartError(f"{error.filename}: {error.strerror}") from None
        except ValueError as error:
            raise interface.StartError(str(error)) from None
        remember_process(self._lease, popen.pid)
        claim = self._claims.pop(launch.listener.port, None) if launch.listener else None
        process = LocalProcess(popen, launch, claim, stdout, stderr)
        self._processes = [*(each for each in self._processes if not each.exit.done()), process]
        return process

    def close(self) -> None:
        for process in self._processes:
            process.end()
        if self._processes:
            end_strays(self._lease.folder)
        for claim in self._claims.values():
            claim.close()
        self._lease.release()


class LocalProcess:
    is_shared = False

    def __init__(
        self,
        popen: subprocess.Popen[bytes],
        launch: interface.Launch,
        claim: socket.socket | None,
        stdout: interface.LogWriter,
        stderr: interface.LogWriter,
    ) -> None:
        self._popen, self._folder, self._claim = popen, launch.folder, claim
        self._loop = asyncio.get_running_loop()
        self.port = launch.listener.port if launch.listener else None
        self.direct: tuple[str, int] | None = None
        self.exit: asyncio.Future[interface.Exit] = self._loop.create_future()
        self._pumps = [
            threading.Thread(target=_pump, args=pair, daemon=True)
            for pair in ((popen.stdout, stdout), (popen.stderr, stderr))
        ]
        for thread in (*self._pumps, threading.Thread(target=self._watch, daemon=True)):
            thread.start()

    def _watch(self) -> None:
        code = self._popen.wait()
        # As in a container, children end with the main process.
        with contextlib.suppress(OSError):
            os.killpg(self._popen.pid, signal.SIGKILL)
        for pump in self._pumps:
            pump.join(timeout=2)
        if self._claim:
            self._claim.close()
        interface.settle(self._loop, self.exit, interface.exit_of(code if code >= 0 else 128 - code, self._folder))

    def end(self) -> None:
        if self._popen.returncode is None:
            end_process_tree(self._popen.pid)

    def hosts_tried(self) -> list[str]:
        return []

    async def memory(self) -> int | None:
        return await asyncio.to_thread(_memory_of, self._popen.pid) if self._popen.returncode is None else None

    async def terminate(self) -> None:
        if self._popen.returncode is None:
            with contextlib.suppress(OSError):
                os.kill(self._popen.pid, signal.SIGTERM)

    async def kill(self) -> None:
        self.end()

    def copy_out(self, name: str, target: Path) -> None:
        assert self._folder
        source = self._folder.host / name
        source.chmod(0o600)
        shutil.copyfile(source, target)

    async def remove(self) -> None:
        if self._folder:
            await asyncio.to_thread(shutil.rmtree, self._folder.host, ignore_errors=True)


def _memory_of(pid: int) -> int | None:
    import psutil

    try:
        parent = psutil.Process(pid)
        usages = [process.memory_info() for process in (parent, *parent.children(recursive=True))]
    except psutil.Error:
        return None
    return sum(usage.rss - getattr(usage, "shared", 0) for usage in usages) or None


def _pump(pipe: IO[bytes], write: interface.LogWriter) -> None:
    with pipe:
        while chunk := pipe.read(1 << 16):
            write(chunk)
