"""Finds the game that `init` is pointed at."""

import os
from itertools import islice
from pathlib import Path

from coworld_author.errors import UsageError
from coworld_author.manifest.seats import declared
from coworld_author.manifest.source import DIST, ManifestSource, load_source, manifests_in
from coworld_author.manifest.text import printable

_MOST_FOLDERS = 20_000
_MOST_NAMED = 10
# These hold what was built or installed, such as the official package with its example games.
_NOT_SEARCHED = {DIST, "node_modules", "site-packages", "nimcache", "nimbledeps", "__pycache__"}
_NEW = "`coworld-author new` starts a game."


def find_game(path: Path) -> ManifestSource:
    """The manifest at a path, in a folder, or else the only one below that folder. It may have any fault."""
    name = printable(str(path))
    if not os.path.isdir(path):
        source = load_source(path)
        if not path.name.startswith("coworld_manifest") and not isinstance(declared(source.document, "game"), dict):
            raise UsageError(f"{name} is not a Coworld manifest.", f"Give a game's folder or its manifest. {_NEW}")
        return source
    found = manifests_in(path) or _manifests_below(path)
    if not found:
        raise UsageError(
            f"There is no game in {name}: neither it nor a folder within it holds a coworld_manifest*.json.",
            f"Give a game's folder or its manifest. {_NEW}",
        )
    if len(found) > 1:
        listed = "".join(f"\n  {printable(str(each))}" for each in found[:_MOST_NAMED])
        more = f"\n  and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
        raise UsageError(f"{name} holds several games:{listed}{more}", "Run `init` once for each, with its path.")
    return load_source(found[0])


def _manifests_below(top: Path) -> list[Path]:
    found = []
    for folder, folders, _ in islice(os.walk(top), _MOST_FOLDERS):
        here = manifests_in(Path(folder))
        found += here
        folders[:] = [] if here else sorted(name for name in folders if name[0] != "." and name not in _NOT_SEARCHED)
    return found
