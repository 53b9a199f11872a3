"""Finds a game's headless mode. A game that was generated before there was one is lent today's."""

import os

from coworld_author.evidence.study import StudyRecord
from coworld_author.manifest.settings import Settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.resources import resource_folder

_BORROWED = ("__init__", "config", "headless", "interface", "policy", "referee", "wire")
# The borrowed modules lie beside the request, and the project's own supply the rest of the package.
_BORROWING = (
    "import os, runpy, sys; sys.path.insert(0, os.path.dirname(sys.argv[1])); import plumbing; "
    "plumbing.__path__.append('plumbing'); runpy.run_module('plumbing.headless', run_name='__main__')"
)


def find_headless(record: StudyRecord, source: ManifestSource, settings: Settings) -> None:
    """A generated game is known by its command, so that a built or downloaded one is too."""
    assert source.manifest
    run = source.manifest.game.runnable.run
    if settings.balance.headless is not None:
        record.headless = settings.balance.headless
    elif run[1:] == ["-m", "plumbing.server"]:
        record.borrows_headless = not (source.project and os.path.isfile(source.project / "plumbing/headless.py"))
        record.headless = [run[0], "-c", _BORROWING] if record.borrows_headless else [*run[:2], "plumbing.headless"]


def borrowed_files() -> dict[str, bytes]:
    """Today's plumbing plays the rules of every earlier template, as `upgrade` relies on too."""
    plumbing = resource_folder("templates") / "game/common/plumbing"
    return {f"plumbing/{name}.py": (plumbing / f"{name}.py").read_bytes() for name in _BORROWED}
