"""Connects to the Docker engine, reaches the files that a container wrote as root, and removes what a run made."""

import contextlib
import io
import os
import shutil
import socket
import tarfile
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import docker
from docker.context import ContextAPI
from docker.errors import DockerException

from coworld_author.errors import CannotJudgeError, UnavailableError
from coworld_author.runtimes.interface import LogWriter, MachineError, SharedFolder
from coworld_author.runtimes.leases import Lease, is_abandoned

SEE_THE_DOCTOR = "See `coworld-author doctor`."

# `requests` errors are OSErrors.
ENGINE_ERRORS = (DockerException, OSError)

_LOCAL_HOSTS = {"localhost", "127.0.0.1", "::1"}
RUN_LABEL = "coworld-author.run"
_HOST_LABEL = "coworld-author.host"
_SCRATCH_LABEL = "coworld-author.scratch"


def engine_address() -> str:
    if host := os.environ.get("DOCKER_HOST"):
        return host
    name = os.environ.get("DOCKER_CONTEXT")
    try:
        context = ContextAPI.get_context(name) if name else ContextAPI.get_current_context()
    except Exception as error:  # The SDK raises a bare Exception for a damaged context file.
        raise CannotJudgeError(f"The Docker context cannot be read: {error}", "See `docker context ls`.") from None
    if context is None:
        # The SDK would silently fall back to the default socket.
        raise CannotJudgeError(
            f"There is no Docker context named {name!r}." if name else "The current Docker context does not exist.",
            "Pick one that `docker context ls` shows.",
        )
    return str(context.Host)


def connect() -> docker.APIClient:
    address = engine_address()
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme not in ("unix", "http+unix") and (parts.scheme == "ssh" or parts.hostname not in _LOCAL_HOSTS):
        raise CannotJudgeError(
            f"The Docker engine at {parts.scheme}://{parts.hostname} is on another machine. Episodes share a folder "
            "and loopback ports with their containers, so they need a local engine.",
            "Run coworld-author on that machine, or unset DOCKER_HOST and DOCKER_CONTEXT.",
        )
    try:
        api = docker.from_env(timeout=10, max_pool_size=64).api
    except ENGINE_ERRORS as error:
        if "Permission denied" in str(error):
            raise UnavailableError(
                f"You may not use the Docker engine at {address}.",
                "Join the `docker` group (`sudo usermod -aG docker $USER`), then log in again.",
            ) from None
        raise UnavailableError(
            f"No Docker engine answers at {address}.", "Start Docker, then check it with `docker version`."
        ) from None
    api.timeout = 120
    return api


def explain(error: Exception) -> str:
    """The engine's own words, without the SDK's wrapping."""
    return str(getattr(error, "explanation", None) or "the Docker engine stopped answering")


def default_command(api: docker.APIClient, image: str) -> list[str] | None:
    try:
        config = api.inspect_image(image).get("Config") or {}
    except ENGINE_ERRORS:
        return None
    return [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]


def pass_on(output: Any, stdout: LogWriter, stderr: LogWriter) -> None:
    """Block until a program's output ends."""
    with contextlib.suppress(*ENGINE_ERRORS, ValueError):
        for out, err in output:
            stdout(out) if out else stderr(err or b"")
    with contextlib.suppress(*ENGINE_ERRORS, AttributeError):
        output.close()


def copy_from_container(api: docker.APIClient, container: str, path: PurePosixPath, target: Path) -> None:
    with tempfile.TemporaryFile(dir=target.parent) as spool:
        try:
            chunks, _ = api.get_archive(container, str(path))
        except ENGINE_ERRORS as error:
            raise MachineError(f"Cannot copy {path} out of its container: {explain(error)}.", SEE_THE_DOCTOR) from None
        spool.writelines(chunks)
        spool.seek(0)
        with tarfile.open(fileobj=spool, mode="r|") as archive:
            member = archive.next()
            content = archive.extractfile(member) if member and member.isreg() else None
            if content is None:
                raise MachineError(f"{path} changed while it was being copied.", "Run again.")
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


def labels_for(lease: Lease) -> dict[str, str]:
    return {RUN_LABEL: lease.run_id, _HOST_LABEL: socket.gethostname(), _SCRATCH_LABEL: str(lease.folder)}


def remove_run(api: docker.APIClient, run_id: str) -> Counter[str]:
    mine: dict[str, Any] = {"label": f"{RUN_LABEL}={run_id}"}
    containers, networks = api.containers(all=True, filters=mine), api.networks(filters=mine)
    with ThreadPoolExecutor(max_workers=8) as threads:
        list(threads.map(lambda container: _remove_container(api, container), containers))
    for network in networks:
        api.remove_network(network["Id"])
    return Counter(containers=len(containers), networks=len(networks))


def _remove_container(api: docker.APIClient, container: dict[str, Any]) -> None:
    with contextlib.suppress(*ENGINE_ERRORS):
        api.kill(container["Id"])
    for mount in container.get("Mounts") or []:
        if Path(mount.get("Source", "")).is_relative_to(container["Labels"][_SCRATCH_LABEL]):
            open_up(api, container["Id"], SharedFolder(Path(mount["Source"]), PurePosixPath(mount["Destination"])))
    with contextlib.suppress(*ENGINE_ERRORS):  # Another sweep got there first.
        api.remove_container(container["Id"], force=True, v=True)


def _this_machines() -> dict[str, Any]:
    """Machines that share an engine cannot see each other's locks, so each sweeps only its own."""
    return {"label": f"{_HOST_LABEL}={socket.gethostname()}"}


def remove_abandoned(api: docker.APIClient) -> Counter[str]:
    removed: Counter[str] = Counter()
    here = _this_machines()
    with contextlib.suppress(*ENGINE_ERRORS):
        found = [*api.containers(all=True, filters=here), *api.networks(filters=here)]
        for run_id, scratch in {item["Labels"][RUN_LABEL]: item["Labels"][_SCRATCH_LABEL] for item in found}.items():
            if is_abandoned(Path(scratch)):
                with contextlib.suppress(*ENGINE_ERRORS):
                    removed += remove_run(api, run_id)
    return removed


def abandoned_networks(api: docker.APIClient) -> list[str]:
    with contextlib.suppress(*ENGINE_ERRORS):
        networks = api.networks(filters=_this_machines())
        return [network["Name"] for network in networks if is_abandoned(Path(network["Labels"][_SCRATCH_LABEL]))]
    return []
