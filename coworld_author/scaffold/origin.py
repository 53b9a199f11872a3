"""Finds which template a project came from: by its lock, or else by its files."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from coworld_author.errors import UsageError
from coworld_author.manifest.seats import declared
from coworld_author.manifest.source import TEMPLATE_NAME
from coworld_author.scaffold import choices
from coworld_author.scaffold.bases import Bases, Plumbing
from coworld_author.scaffold.choices import Choices
from coworld_author.scaffold.installation import REQUIREMENT
from coworld_author.scaffold.lock import Lock, hash_of, read_lock
from coworld_author.scaffold.template import WORKFLOW, is_authors

_T = TypeVar("_T")

PLUMBING = "plumbing"
# The share of lines that a file must have in common with the template's. A formatter leaves far more.
_LEAST_LIKENESS = 0.3
# One old file may have been kept on purpose.
_SIGNS_OF_AN_UNDOING = 2
_IMAGE = re.compile(r"image: *coworld-([\w-]+):latest")


def read_text(file: Path) -> str | None:
    """The text without what an editor or a checkout adds. None for anything but a readable file of text."""
    try:
        if not file.is_file():
            return None
        data = file.read_bytes()
        # Bytes in another encoding pass through a merge as they are.
        text = data.decode(json.detect_encoding(data), "surrogateescape").replace("\r\n", "\n")
    except (OSError, UnicodeError):
        return None
    if "\0" in text:
        return None
    return text if text.endswith("\n") or not text else text + "\n"


def read_manifest(folder: Path) -> Any:
    """None if it cannot be read, which `validate` reports."""
    try:
        return json.loads(read_text(folder / TEMPLATE_NAME) or "")
    except (ValueError, RecursionError):
        return None


def origin_of(folder: Path) -> Lock | None:
    """The project's lock, or the one that it would have had. None for a game that we did not generate."""
    if lock := read_lock(folder):
        return _before_an_undone_upgrade(folder, lock) or lock
    return _recognised(folder) if os.path.isdir(folder / PLUMBING) else None


def _before_an_undone_upgrade(folder: Path, lock: Lock) -> Lock | None:
    """`git restore .` brings the old files back and leaves a new lock, by which they would all be edits."""
    found = {path: hash_of(text) for path in lock.files if not is_authors(path) and (text := read_text(folder / path))}
    changed = {path for path in found if found[path] != lock.files[path]}
    suspects = [path for path in changed if path.parts[0] == PLUMBING]
    if len(suspects) < _SIGNS_OF_AN_UNDOING:
        return None
    bases = Bases()
    order = {saved: index for index, saved in enumerate(bases.by_hash(lock.chosen))}
    older = [path for path in suspects if order.get(found[path], math.inf) < order.get(lock.files[path], math.inf)]
    if len(older) < _SIGNS_OF_AN_UNDOING:
        return None
    earlier = [
        {path: hash_of(text) for path, text in plumbing.written_for(lock.chosen).items()}
        for plumbing in bases.shipped
        if plumbing.player_runtime == lock.chosen.player_runtime
    ]
    best = max(earlier, key=lambda files: sum(files.get(path) == found[path] for path in changed))
    if any(best.get(path) != found[path] for path in older):
        return None
    restored = changed | {path for path in best if path not in lock.files and os.path.lexists(folder / path)}
    return replace(lock, files={**lock.files, **{path: best[path] for path in restored & best.keys()}}, template="")


def _recognised(folder: Path) -> Lock | None:
    bases, manifest = Bases(), read_manifest(folder)
    # The Compose file first: it has the name that the files were written with, even if the game has another now.
    image = _IMAGE.search(read_text(folder / "compose.yaml") or "")
    names = (image and image[1], declared(manifest, "game", "name"), choices.name_after(folder))
    name = _first_valid(choices.checked_name, *names, "game")
    paths = {path for plumbing in bases.shipped for path in plumbing.files}
    found = {path: read_text(folder / path) or "" for path in paths}
    best = reduce(lambda older, newer: _likelier(older, newer, found), bases.shipped)
    pinned = REQUIREMENT.search(found.get(WORKFLOW, ""))
    tokens = declared(manifest, "game", "config_schema", "properties", "tokens")
    seats = f"{declared(tokens, 'minItems')}-{declared(tokens, 'maxItems')}"
    fewest, most = _first_valid(choices.checked_seats, seats, choices.DEFAULT_SEATS)
    chosen = Choices(
        name=name,
        owner=_first_valid(choices.checked_owner, declared(manifest, "game", "owner"), "unknown"),
        player_runtime=choices.checked_runtime(best.player_runtime),
        fewest=fewest,
        most=most,
        kind=choices.checked_kind(best.kind),
        requirement=pinned[0] if pinned else "",
    )
    files = best.written_for(chosen)
    if _fit({path: text for path, text in files.items() if path.parts[0] == PLUMBING}, found) <= 0:
        return None
    # A file that was copied in from another template is untouched too.
    known = bases.by_hash(chosen)
    files |= {path: found[path] for path in files if found[path] and hash_of(found[path]) in known}
    return Lock(chosen, {path: hash_of(text) for path, text in files.items()}, "", best.version)


def _likelier(older: Plumbing, newer: Plumbing, found: Mapping[PurePosixPath, str]) -> Plumbing:
    """The files that both have decide first, since an upgrade that was undone may leave the others behind."""
    shared = sorted(older.files.keys() & newer.files.keys())

    def fit(plumbing: Plumbing) -> tuple[float, float]:
        return _fit({path: plumbing.files[path] for path in shared}, found), _fit(plumbing.files, found)

    # Of equals, the older. Too new a base would take a later template's change for one that the author undid.
    return max(older, newer, key=fit)


def _fit(template: Mapping[PurePosixPath, str], found: Mapping[PurePosixPath, str]) -> float:
    """Each of the template's files counts for it if the project has one like it, and against it if not."""
    pairs = ((_lines(text), _lines(found[path])) for path, text in template.items())
    return sum(len(ours & theirs) / len(ours | theirs) - _LEAST_LIKENESS for ours, theirs in pairs)


@lru_cache(maxsize=256)  # Most texts are shared by many templates.
def _lines(text: str) -> frozenset[str]:
    return frozenset(map(str.strip, text.split("\n")))


def _first_valid(check: Callable[[str], _T], *candidates: object) -> _T:
    """The last candidate is a default, which passes the check."""
    for candidate in candidates[:-1]:
        try:
            if isinstance(candidate, str):
                return check(candidate)
        except UsageError:
            continue
    return check(str(candidates[-1]))
