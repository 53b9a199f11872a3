"""Finds the pinned official CLI, and installs it on first use. It has an environment of its own."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from coworld_author.build.commands import Commands
from coworld_author.defaults import OFFICIAL_PYTHON_VARIABLE
from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.cache import cache_folder
from coworld_author.report.publishing import without_addresses

OFFICIAL_VERSION = "0.1.64"

_REQUIREMENT = f"coworld=={OFFICIAL_VERSION}"
_PYTHONS = ("3.12", "3.11")
_BY_HAND = f"Install {_REQUIREMENT} under Python 3.11 or 3.12, and put that interpreter in {OFFICIAL_PYTHON_VARIABLE}."
_ASK_VERSION = "import importlib.metadata as m; print(m.version('coworld'))"


def official_python(say: Callable[[str], None]) -> Path:
    commands = Commands()
    if given := os.environ.get(OFFICIAL_PYTHON_VARIABLE):
        python = Path(shutil.which(given) or given).absolute()
        if (found := _version_in(python, commands)) != OFFICIAL_VERSION:
            has = f"has coworld {found}" if found else "is not an interpreter that has the official CLI"
            raise CannotJudgeError(f"{OFFICIAL_PYTHON_VARIABLE} names {python}, which {has}.", _BY_HAND)
        return python
    home = cache_folder() / f"official-{OFFICIAL_VERSION}"
    python, whole = home / "bin" / "python", home / "installed"
    with Path(f"{home}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (whole.exists() and _version_in(python, commands) == OFFICIAL_VERSION):
            say(f"Installing the official CLI ({_REQUIREMENT}) in {home}")
            shutil.rmtree(home, ignore_errors=True)
            for command in _install_commands(home, python):
                # Not from the project's folder, whose own settings for uv would apply.
                if (done := commands.run(command, cwd=home.parent)).code != 0:
                    said = without_addresses(" ".join(done.tail.splitlines()[-3:]))
                    raise CannotJudgeError(f"The official CLI could not be installed: {said}", _BY_HAND)
            whole.touch()
    return python


def _version_in(python: Path, commands: Commands) -> str | None:
    try:
        answer = commands.ask([str(python), "-I", "-c", _ASK_VERSION])
    except OSError:
        return None
    return answer.output if answer.code == 0 else None


def _install_commands(home: Path, python: Path) -> list[list[str]]:
    ours = sys.executable if f"{sys.version_info.major}.{sys.version_info.minor}" in _PYTHONS else None
    base = ours or next(filter(None, (shutil.which(f"python{version}") for version in _PYTHONS)), None)
    if uv := shutil.which("uv"):
        return [
            [uv, "venv", "--python", base or _PYTHONS[0], str(home)],
            [uv, "pip", "install", "--python", str(python), _REQUIREMENT],
        ]
    if base is None:
        raise CannotJudgeError("The official CLI needs Python 3.11 or 3.12, or uv to fetch one.", _BY_HAND)
    return [[base, "-m", "venv", str(home)], [str(python), "-m", "pip", "install", _REQUIREMENT]]
