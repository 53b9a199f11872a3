"""Keeps seats away from the platform's files and from each other, by giving each a user of its own."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from plumbing import artifacts
from plumbing.wire import log

# CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID and SETUID, all of which a container's root has by default.
NEEDED_CAPABILITIES = sum(1 << bit for bit in (0, 1, 3, 5, 6, 7))


class Account(NamedTuple):
    user: int
    group: int


def isolate(folders: Mapping[int, Path], private_uris: Iterable[str]) -> dict[int, Account]:
    """Hand each seat its folder and return its account; none where that cannot be done."""
    # Only the image sets this, so a game run as a local process never changes who owns anything.
    first_user = os.environ.get("SEAT_FIRST_UID")
    if not first_user or not _has_capabilities():
        log("seats are NOT isolated: they run as the game's own user")
        return {}
    group = int(first_user)
    accounts = {slot: Account(group + slot, group) for slot in folders}
    for slot, folder in folders.items():
        folder.parent.chmod(0o711)
        for path in (folder, *folder.iterdir()):
            os.chown(path, *accounts[slot])
    # A folder that also holds Python, the game or the seats' own files cannot be shut.
    needed = [Path(sys.prefix).resolve(), Path(__file__).resolve(), *(folder.resolve() for folder in folders.values())]
    files = (artifacts.local_path(uri) for uri in private_uris if uri.startswith(("file:", "/")))
    exposed = [
        folder
        for folder in sorted({Path(file).resolve().parent for file in files})
        if any(path.is_relative_to(folder) for path in needed) or not _shut_out(group, folder)
    ]
    log(f"seats are NOT isolated from {exposed[0]}" if exposed else "seats are isolated, each as a user of its own")
    return accounts


def _has_capabilities() -> bool:
    held = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    return held is not None and int(held[1], 16) & NEEDED_CAPABILITIES == NEEDED_CAPABILITIES


def _shut_out(group: int, folder: Path) -> bool:
    """Deny one group alone. The platform's collector, whose user is unknown, keeps the access that it had."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(folder.stat().st_mode)
        if mode & stat.S_IRWXO:
            os.chown(folder, -1, group)
            folder.chmod(mode & ~stat.S_IRWXG)
    except OSError:
        return False
    return True
