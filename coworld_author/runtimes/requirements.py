"""Installs a project's own Python packages for the process runtime, once, into a virtual environment in the cache."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import site
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

from coworld_author.build.commands import Commands
from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.cache import cache_folder
from coworld_author.evidence.credentials import mask_credentials
from coworld_author.manifest.settings import ProcessSettings
from coworld_author.manifest.text import UnreadableError, decode, printable, read_bytes
from coworld_author.scaffold.lock import LOCK

_READY = "ready"
"""Written last, and touched on each use."""
_KEPT_SECONDS = 30 * 24 * 3600
_SHOWN_LINES = 12
_COMMENT = re.compile(r"(?:^|\s)#.*")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement[= ]|--constraint[= ])\s*(.+)")
# What stands before and after a path: an option or `name @`, and extras, a marker or a hash.
_AROUND_A_PATH = re.compile(r"^(?:-[ef]|--editable[= ]|--find-links[= ]|[\w.\[\],-]+\s*@)\s*|(?:\[|\s*;|\s+--).*$")
# Installing a folder writes these into it.
_LEFT_BY_TOOLS = re.compile(r"\..*|build|dist|target|__pycache__|.*\.egg-info")


def requirements_of(project: Path, process: ProcessSettings) -> Path | None:
    """Only a generated project's file counts unasked. Another's may be for its tools, or for another Python."""
    if process.requirements:
        return project / process.requirements
    usual = project / "requirements.txt"
    return usual if os.path.isfile(usual) and os.path.isfile(project / LOCK) else None


def environment_for(file: Path, say: Callable[[str], None]) -> Path | None:
    """The folder of programs, `python` among them, of an environment with what the file names. None if that is nothing.

    It has to be a real environment, since a game may start `sys.executable` with no variables at all.
    """
    if not _lines(file):
        return None
    identity = [sys.executable, sys.version, _our_packages(), list(_contents(file, file.parent, set()))]
    folder = cache_folder() / "environments" / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:20]
    try:
        folder.parent.mkdir(exist_ok=True)
        with _locked(folder):
            if not ((folder / _READY).exists() and (folder / "bin/python").exists()):
                say(f"Installing what {printable(file.name)} names. Later runs reuse it.")
                _make(folder, file)
                _remove_unused(folder.parent)
            (folder / _READY).touch()
    except OSError as error:
        raise CannotJudgeError(
            f"No environment can be made for {printable(str(file))}: {printable(str(error))}.",
            "Check that the disk has room, or set XDG_CACHE_HOME to a folder that you may write.",
        ) from error
    return folder / "bin"


def _lines(file: Path) -> list[str]:
    name = printable(str(file))
    try:
        text = decode(read_bytes(file, name), name).text
    except UnreadableError as error:
        raise CannotJudgeError(str(error.problem), error.problem.remedy) from None
    return [line for written in text.split("\n") if (line := _COMMENT.sub("", written).strip())]


def _contents(file: Path, project: Path, seen: set[str]) -> Iterator[object]:
    """Its lines, and the state of each local file that they name: a rebuilt wheel keeps its name."""
    seen.add(os.path.realpath(file))
    for line in _lines(file):
        yield line
        if included := _INCLUDE.fullmatch(line):
            other = file.parent / included[1].strip("\"'")
            if os.path.isfile(other) and os.path.realpath(other) not in seen:
                yield from _contents(other, project, seen)
            continue
        place = _AROUND_A_PATH.sub("", line).strip("\"' \\")
        place = unquote(place.removeprefix("file:")) if place.startswith("file:") else place
        # A bare word is a package's name, even if the project has a folder of that name.
        is_a_path = "/" in place or "." in place or line.startswith("-")
        if place and is_a_path and os.path.exists(project / place):
            yield from _file_states(project / place)


def _file_states(path: Path) -> Iterator[object]:
    files = [str(path)] if path.is_file() else []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not _LEFT_BY_TOOLS.fullmatch(name)]
        files += [os.path.join(folder, name) for name in names]
    for file in sorted(files):
        with contextlib.suppress(OSError):
            state = os.stat(file)
            yield os.path.abspath(file), state.st_size, state.st_mtime_ns


def _our_packages() -> list[str]:
    """Processes can import these without a requirements file, and need websockets from there."""
    import websockets

    installed = [*site.getsitepackages(), site.getusersitepackages(), str(Path(websockets.__file__).parents[1])]
    return list(dict.fromkeys(folder for folder in sys.path if folder in installed))


@contextlib.contextmanager
def _locked(folder: Path, flags: int = 0) -> Iterator[None]:
    """Waiting is bounded, since each of the holder's commands has a deadline."""
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | flags)
        yield


def _make(folder: Path, file: Path) -> None:
    """In place, because the programs of an environment hold its path."""
    python = str(folder / "bin/python")
    if uv := shutil.which("uv"):
        create = [uv, "venv", "--quiet", "--no-project", "--python", sys.executable, str(folder)]
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
    else:
        create = [sys.executable, "-I", "-m", "venv", str(folder)]
        install = [python, "-I", "-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check"]
    shutil.rmtree(folder, ignore_errors=True)  # What a killed run left.
    try:
        _run(create, file, "Install uv, or Python's venv module: on Debian, the package python3-venv.")
        remedy = f"Correct the file, or check that the index can be reached. Python is {sys.version.split()[0]} here."
        _run([*install, "-r", file.name], file, remedy)
        # Only now, or the installer would count ours as the project's. They come after its own on the path.
        packages = next(folder.glob("lib/*/site-packages"))
        (packages / "coworld-author.pth").write_bytes(os.fsencode("\n".join([*_our_packages(), ""])))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _run(command: list[str], file: Path, remedy: str) -> None:
    done = Commands().run(command, cwd=file.parent, env={"NO_COLOR": "1"})
    if done.code:
        said = mask_credentials("\n".join(done.tail.splitlines()[-_SHOWN_LINES:]))
        raise CannotJudgeError(f"What {printable(str(file))} names could not be installed:\n{said}\n", remedy)


def _remove_unused(environments: Path) -> None:
    for ready in environments.glob(f"*/{_READY}"):
        with contextlib.suppress(OSError), _locked(ready.parent, fcntl.LOCK_NB):
            if time.time() - ready.stat().st_mtime > _KEPT_SECONDS:
                ready.unlink()
                shutil.rmtree(ready.parent)
