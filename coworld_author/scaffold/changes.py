"""Decides what an upgrade does to each file. Nothing is written here."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from coworld_author.scaffold.bases import Bases
from coworld_author.scaffold.files import is_executable
from coworld_author.scaffold.lock import Lock, hash_of
from coworld_author.scaffold.merging import aside, first_marker, merged
from coworld_author.scaffold.origin import PLUMBING, read_text
from coworld_author.scaffold.template import is_authors

Action = Literal["add", "replace", "merge", "remove", "keep", "conflict"]

# The one file of the author's that the plumbing cannot do without, and that an older project lacks.
_REQUIREMENTS = PurePosixPath("requirements.txt")


@dataclass(frozen=True)
class FileChange:
    """What an upgrade does to one file."""

    path: str
    """From the project's folder, with forward slashes."""
    action: Action
    reason: str = ""


@dataclass(frozen=True)
class Step:
    path: PurePosixPath
    action: Action
    reason: str = ""
    text: str | None = None
    """What to write."""
    is_aside: bool = False
    """Whether that goes beside the file."""
    waits: bool = False
    """Whether an earlier conflict keeps the file from being upgraded, so that its base stays as it was."""


class Planner:
    def __init__(self, folder: Path, origin: Lock, template: Mapping[PurePosixPath, str]) -> None:
        self._folder, self._origin, self._template = folder, origin, template

    def steps(self) -> Iterator[Step]:
        for path in sorted({*self._template, *self._origin.files}):
            if not is_authors(path):
                step = self._upgraded(path) if path in self._template else self._retired(path)
                if step:
                    yield step
            elif path == _REQUIREMENTS and path in self._template and not os.path.lexists(self._folder / path):
                yield Step(path, "add", "yours from now on", self._template[path])

    @cached_property
    def _bases(self) -> dict[str, str]:
        return Bases().by_hash(self._origin.chosen)

    def _upgraded(self, path: PurePosixPath) -> Step | None:
        file, theirs, recorded = self._folder / path, self._template[path], self._origin.files.get(path)
        is_current = recorded == hash_of(theirs)
        if os.path.lexists(self._folder / aside(path)):
            return Step(path, "conflict", f"take what you need from {aside(path)}, and delete that", waits=True)
        if not os.path.lexists(file):
            if recorded is None:
                return Step(path, "add", text=theirs)
            if path.parts[0] == PLUMBING:
                return Step(path, "add", "it was missing, and the rest of the plumbing needs it", theirs)
            return None if is_current else Step(path, "keep", "you deleted it, so it stays deleted")
        ours = read_text(file)
        if ours == theirs:
            return Step(path, "replace", "it could not be run", theirs) if _is_spoiled_script(path, file) else None
        if ours and (line := first_marker(ours)):
            return Step(path, "conflict", f"a marker remains at line {line}", waits=True)
        if is_current:
            return None
        if recorded is None or ours is None or os.path.islink(file):
            what = "a link" if os.path.islink(file) else "not a readable file of text" if ours is None else "your own"
            reason = f"it is {what}, so the new text goes to {aside(path)}: take what you need, and delete that"
            return Step(path, "conflict", reason, theirs, is_aside=True)
        if hash_of(ours) == recorded:
            return Step(path, "replace", text=theirs)
        return self._merged(path, ours, theirs, recorded)

    def _merged(self, path: PurePosixPath, ours: str, theirs: str, recorded: str) -> Step:
        base = self._bases.get(recorded)
        # Git would take an empty file for one that agrees with the empty base.
        text = merged(path, ours if base or ours else "\n", base or "", theirs)
        if not (line := first_marker(text)):
            return Step(path, "merge", "your edits are kept", text)
        if base is not None:
            cause = "you and the template changed the same lines"
        else:
            cause = "the text that you edited is not known, so every difference is marked"
        return Step(path, "conflict", f"{cause}: keep what is right at line {line}, and delete the markers", text)

    def _retired(self, path: PurePosixPath) -> Step | None:
        file = self._folder / path
        if not os.path.lexists(file):
            return None
        ours = read_text(file)
        if ours is not None and hash_of(ours) == self._origin.files[path] and not os.path.islink(file):
            return Step(path, "remove", "the template no longer has it")
        return Step(path, "keep", "the template no longer has or uses it, but you changed it; it is yours now")


def _is_spoiled_script(path: PurePosixPath, file: Path) -> bool:
    """A checkout or an archive may change a script's line ends or drop its mode."""
    if not is_executable(path) or file.is_symlink():
        return False
    data = file.read_bytes()
    return not (file.stat().st_mode & 0o100 and data.startswith(b"#!") and b"\r" not in data)
