"""A run's lease, a locked scratch folder that labels all that it starts; and the removal of what dead runs left."""

import contextlib
import fcntl
import os
import secrets
import shutil
import signal
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from coworld_author.evidence.cache import cache_folder
from coworld_author.runtimes.interface import Backend, MachineError

_LOCK = "lock"
_PREFIX = "coworld-author-run-"
RUN_VARIABLE = "_COWORLD_AUTHOR_RUN"
"""Inherited by whatever a local process starts, so that a child which leaves its process group is still found."""
_PROCESS_LIST = "processes"


def _scratch_roots() -> list[Path]:
    # The home folder comes first, because engines in a virtual machine often share nothing else.
    return [cache_folder() / "scratch", Path(tempfile.gettempdir())]


class Lease:
    def __init__(self, *, plain_path: bool = False) -> None:
        """`plain_path` prefers a folder whose path needs no escaping, in a URI or in a list of paths."""
        self.run_id = secrets.token_hex(6)
        roots = _scratch_roots()
        if plain_path:
            roots.sort(key=lambda root: quote(os.fsencode(root)) != str(root))
        for root in roots:
            try:
                root.mkdir(parents=True, exist_ok=True)
                # Locked under another name first, so that no sweep sees it unlocked.
                staging = Path(tempfile.mkdtemp(prefix=".new-", dir=root))
                self._lock = (staging / _LOCK).open("w")
                fcntl.flock(self._lock, fcntl.LOCK_EX)
                self.folder = staging.rename(root / f"{_PREFIX}{self.run_id}").resolve()
                return
            except OSError as error:
                failure = error
        raise MachineError(f"Cannot make a scratch folder: {failure.strerror}.", "Free some space, or set TMPDIR.")

    def new_folder(self) -> Path:
        """A folder that any user inside a container may write; its parent keeps this machine's users out."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o777)
        return folder

    def release(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.close()


def is_abandoned(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return True
    except OSError:
        return False  # Held, or another user's.
    return True


def abandoned_folders() -> Iterator[Path]:
    for root in _scratch_roots():
        for folder in root.glob(f"{_PREFIX}*"):
            try:
                ours = not folder.is_symlink() and folder.stat().st_uid == os.getuid()
            except OSError:
                continue
            if ours and is_abandoned(folder):
                yield folder


def remember_process(lease: Lease, pid: int) -> None:
    """The start time goes with the id, because ids are reused."""
    import psutil

    with contextlib.suppress(psutil.Error, OSError), (lease.folder / _PROCESS_LIST).open("a") as listing:
        listing.write(f"{pid} {psutil.Process(pid).create_time()}\n")


def end_process_tree(pid: int) -> None:
    """As in a container, children end with the main process, even those in a process group of their own."""
    import psutil

    children = []
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(pid).children(recursive=True)
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    for child in children:
        with contextlib.suppress(psutil.Error):
            child.kill()


def end_strays(folder: Path) -> int:
    """End the processes of the run with this scratch folder that have outlived their parents, and count them."""
    import psutil

    ended = 0
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.uids().real == os.getuid() and process.environ().get(RUN_VARIABLE) == folder.name:
                process.kill()
                ended += 1
    return ended


def sweep(backends: Iterable[Backend]) -> Counter[str]:
    """Remove what killed runs left on this machine, and count it. Live runs are left alone."""
    removed = sum((backend.sweep() for backend in backends), Counter[str]())
    for folder in abandoned_folders():
        removed["processes"] += _end_processes(folder)
        shutil.rmtree(folder, ignore_errors=True)
        removed["scratch folders"] += not folder.exists()
    return +removed


def _end_processes(folder: Path) -> int:
    import psutil

    try:
        entries = [line.split() for line in (folder / _PROCESS_LIST).read_text().splitlines()]
    except OSError:
        return 0
    ended = 0
    for pid, started in (entry for entry in entries if len(entry) == 2):
        with contextlib.suppress(psutil.Error, OSError):
            if abs(psutil.Process(int(pid)).create_time() - float(started)) < 1:
                end_process_tree(int(pid))
                ended += 1
    return ended + end_strays(folder)
