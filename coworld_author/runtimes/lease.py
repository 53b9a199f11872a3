"""A run's scratch folder. Its lock is held while the run lives, which tells live runs from orphans."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from coworld_author.evidence.output import runs_folder
from coworld_author.runtimes.interface import MachineError

_LOCK = "lock"
_PREFIX = "coworld-author-run-"


def _scratch_roots() -> list[Path]:
    # The home folder comes first, because engines in a virtual machine often share nothing else.
    return [runs_folder().parent / "scratch", Path(tempfile.gettempdir())]


class Lease:
    def __init__(self) -> None:
        self.run_id = secrets.token_hex(6)
        for root in _scratch_roots():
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
