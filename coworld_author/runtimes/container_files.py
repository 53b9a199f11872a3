"""Reaches files that a container wrote as root, through the engine."""

import contextlib
import io
import os
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

import docker

from coworld_author.runtimes.engine import ENGINE_ERRORS, explain
from coworld_author.runtimes.interface import MachineError, SharedFolder


def copy_from_container(api: docker.APIClient, container: str, path: PurePosixPath, target: Path) -> None:
    with tempfile.TemporaryFile(dir=target.parent) as spool:
        try:
            chunks, _ = api.get_archive(container, str(path))
        except ENGINE_ERRORS as error:
            raise MachineError(f"Cannot copy {path} out of its container: {explain(error)}.") from None
        spool.writelines(chunks)
        spool.seek(0)
        with tarfile.open(fileobj=spool, mode="r|") as archive:
            member = archive.next()
            content = archive.extractfile(member) if member and member.isreg() else None
            if content is None:
                raise MachineError(f"{path} changed while it was being copied.")
            with target.open("wb") as copy:
                shutil.copyfileobj(content, copy)


def open_up(api: docker.APIClient, container: str, folder: SharedFolder) -> None:
    """Make a stopped container's subfolders deletable.

    Unpacking a folder entry over a folder sets its mode, which needs no shell in the image.
    """
    pending = [folder.host]
    while pending:
        current = pending.pop()
        with contextlib.suppress(*ENGINE_ERRORS):
            if not os.access(current, os.R_OK | os.W_OK | os.X_OK):
                inside = folder.inside / current.relative_to(folder.host)
                api.put_archive(container, str(inside.parent), _open_folder_entry(inside.name))
            with os.scandir(current) as entries:
                pending += [Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False)]


def _open_folder_entry(name: str) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = tarfile.DIRTYPE, 0o777
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(entry)
    return buffer.getvalue()
