"""What a command needs from a runtime before it plays, and what an episode needs from it."""

import asyncio
import contextlib
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Protocol

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.folder import Pointer, RunRecord
from coworld_author.evidence.terms import Capability, Need
from coworld_author.manifest.settings import Settings
from coworld_author.manifest.source import ManifestSource

LOOPBACK = "127.0.0.1"

_NEXT_TO_NO_SPACE = 2**20

LogWriter = Callable[[bytes], None]


class StartError(Exception):
    """The program's command cannot be run; the author's fault."""


class MachineError(CannotJudgeError):
    """The engine or the disk failed; nobody's game is at fault."""


@dataclass(frozen=True)
class SharedFolder:
    """A scratch folder, as we see it and as a program sees it."""

    host: Path
    inside: PurePosixPath

    def uri(self, name: str) -> str:
        return Path(self.inside, name).as_uri()


@dataclass(frozen=True)
class Listener:
    """Where a program is told to listen, and how other programs reach it."""

    bind: str
    port: int
    peer_host: str


@dataclass(frozen=True)
class Limits:
    cpus: float | None = None
    memory: int | None = None
    memory_declared: bool = False
    gpu: bool = False


@dataclass(frozen=True, eq=False)
class Group:
    """Launches of one image and command that differ only in their variables, and are ended together."""

    size: int


@dataclass(frozen=True)
class Launch:
    label: str
    image: str
    command: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    listener: Listener | None = None
    extra_ports: Mapping[int, int] = field(default_factory=dict)
    folder: SharedFolder | None = None
    limits: Limits = field(default_factory=Limits)
    confined: bool = False
    """Drop every capability, as hosted players have."""
    closed: bool = False
    """Keep it from every outside host, if the runtime can. It reaches only programs that are closed too, and us."""
    group: Group | None = None
    """The runtime may give them all one container. Such a launch has no listener, ports or folder."""


@dataclass(frozen=True)
class Exit:
    code: int | None
    out_of_memory: bool = False
    lost: str | None = None
    """Why the program vanished, when the machine is at fault."""


def exit_of(code: int, folder: SharedFolder | None, *, out_of_memory: bool = False) -> Exit:
    """A program that fails while the folder that we gave it is full has not been given a fair try."""
    with contextlib.suppress(OSError):
        if code and folder and shutil.disk_usage(folder.host).free < _NEXT_TO_NO_SPACE:
            return Exit(code, lost=f"its scratch folder, {folder.host}, is on a full disk. Free some space")
    return Exit(code, out_of_memory)


class Program(Protocol):
    port: int | None
    """Its listener's port on our loopback."""
    direct: tuple[str, int] | None
    """Its listener's own address, where `port` is only forwarded to it and we can reach both."""
    exit: asyncio.Future[Exit]
    """Done once it has ended and all of its output has been written."""
    is_shared: bool
    """Whether it shares a container with its group. A signal to one of them ends them all."""

    def hosts_tried(self) -> list[str]:
        """The outside names and addresses that a closed program tried, as far as the runtime could see."""

    async def memory(self) -> int | None:
        """The bytes that it and its children hold, without cached files. None once it has ended."""

    async def terminate(self) -> None: ...

    async def kill(self) -> None: ...

    def copy_out(self, name: str, target: Path) -> None:
        """Copy a regular file of its folder that we may not read ourselves. Blocks."""

    async def remove(self) -> None:
        """Release the program and its folder."""


class Runtime(Protocol):
    name: str
    capabilities: frozenset[Capability]

    @property
    def harness_bind(self) -> str:
        """The address on which our relay and endpoints listen."""

    @property
    def harness_host(self) -> str:
        """The name by which programs reach them."""

    def shared_folder(self, mount_point: str) -> SharedFolder: ...

    def listener(self, port: int) -> Listener: ...

    async def start(self, launch: Launch, stdout: LogWriter, stderr: LogWriter) -> Program: ...

    def close(self) -> None:
        """End and remove all that was started."""


class Backend:
    """A runtime before anything is played on it. Making one raises `UnavailableError` if this machine lacks it."""

    fallback_note = ""
    """What the report says when `auto` falls back to it."""

    @staticmethod
    def refusal(source: ManifestSource, settings: Settings) -> str | None:
        """Why it cannot play this project."""
        return None

    def install(self, source: ManifestSource, settings: Settings, say: Callable[[str], None]) -> None:
        """Before `open`, provide what the project's programs need and no image brings."""

    def open(self, source: ManifestSource, settings: Settings) -> Runtime:
        raise NotImplementedError

    def examine_images(
        self, run: RunRecord, uses: Mapping[str, list[Pointer]], needs: frozenset[Need], say: Callable[[str], None]
    ) -> None:
        """Fill in `run.images`, and raise if one that plays is missing."""

    def default_command(self, image: str) -> list[str] | None:
        """What an image starts when it is given no command; None when it is not here."""
        return None

    def local_image(self, image_id: str) -> str | None:
        """The name under which another machine's image can be started here; None when it is not here."""
        return None

    def export_image(self, image_id: str) -> Iterator[bytes]:
        """In parts, for another machine's `import_image`."""
        raise NotImplementedError

    def import_image(self, image_id: str, archive: Path) -> None:
        raise NotImplementedError

    def sweep(self) -> Counter[str]:
        """Remove what killed runs left outside their scratch folders, and count it."""
        return Counter()

    def unswept(self) -> list[str]:
        """A sentence for each thing that the sweep could not remove."""
        return []

    def close(self) -> None:
        """Called after its runtime has closed."""


def settle(loop: asyncio.AbstractEventLoop, future: asyncio.Future[Exit], outcome: Exit) -> None:
    """Report an exit from a watcher thread, which may outlive the loop."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(lambda: None if future.done() else future.set_result(outcome))
