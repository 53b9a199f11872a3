"""Finds Chrome or Chromium on this machine."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from coworld_author.errors import CannotJudgeError
from coworld_author.settings import SETTINGS_NAME

VARIABLE = "COWORLD_AUTHOR_BROWSER"

# The headless shell builds no browser window around a page, and so opens one for much less.
_COMMANDS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
)
_MAC_APPS = ("Google Chrome", "Chromium")
_INSTALLERS = {
    "apt-get": "sudo apt-get install chromium",
    "dnf": "sudo dnf install chromium",
    "pacman": "sudo pacman -S chromium",
    "apk": "sudo apk add chromium",
    "zypper": "sudo zypper install chromium",
}


class NoBrowserError(CannotJudgeError):
    """There is no browser, or it does not start."""


def find_browser(configured: str | None = None, project: Path | None = None) -> Path:
    """`configured` is the project's setting: a command, or a path from `project`. The variable outranks it."""
    if named := os.environ.get(VARIABLE) or configured:
        path = os.path.expanduser(named)
        if found := shutil.which(os.path.join(project or "", path) if os.sep in path else path):
            return Path(found).absolute()
        origin = VARIABLE if os.environ.get(VARIABLE) else f"`[browser] executable` in {SETTINGS_NAME}"
        raise NoBrowserError(
            f"{origin} names {named}, which is not a program.",
            f"Correct it, or remove it and run `{install_command()}`.",
        )
    if found := next(filter(None, map(shutil.which, _candidates())), None):
        return Path(found)
    raise NoBrowserError(
        "No Chrome or Chromium was found.",
        f"Run `{install_command()}`, or name one with `[browser] executable` in {SETTINGS_NAME}.",
    )


def _candidates() -> Iterator[str]:
    yield from _COMMANDS
    for folder in (Path("/Applications"), Path.home() / "Applications"):
        yield from (f"{folder}/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS)


def install_command() -> str:
    if sys.platform == "darwin":
        return "brew install --cask google-chrome"
    return next((line for tool, line in _INSTALLERS.items() if shutil.which(tool)), _INSTALLERS["apt-get"])
