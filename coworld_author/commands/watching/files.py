"""Which files a game is made from, and how they have changed since the last look."""

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import watchfiles
from pathspec import GitIgnoreSpec

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.output import LEDGER
from coworld_author.manifest.settings import SETTINGS_NAME, load_settings
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import UnreadableError, decode
from coworld_author.scenarios.saved_cases import CASES

_NEVER_SOURCES = GitIgnoreSpec.from_lines(
    [
        *("/dist/", "/build/", f"{CASES}/", ".*.partial", "*.log"),
        *(".git", ".hg/", ".svn/", ".jj/", ".idea/", ".vscode/", ".history/", ".DS_Store"),
        *("__pycache__/", "*.py[co]", "*.egg-info/", "node_modules/", "nimcache/", ".cache/", ".*_cache/", ".*-cache/"),
        *(".tox/", ".hypothesis/", ".coverage", ".coverage.*"),
        # What editors write beside a file while it is open, or on the way to saving it.
        *(".*.sw[a-px]", "4913", "*~", ".#*", r"\#*#", "*.bak", "*.orig", "*.tmp", "*.tmp.*", "*.kate-swp", "*.crswap"),
        *("*___jb_*___", ".goutputstream-*", ".~lock.*", "._*"),
    ]
)
# A folder with one of these is a virtual environment, a cache, or the output of a run.
_MARKERS = {"pyvenv.cfg", "CACHEDIR.TAG", LEDGER}
_LARGEST_HASHED = 8 * 2**20
_WAIT_MILLISECONDS = 100

_Ignores = Sequence[tuple[Path, GitIgnoreSpec]]


@dataclass(frozen=True)
class Scope:
    folders: frozenset[Path]
    """Watched with all below them, but for what is ignored."""
    vital: frozenset[Path]
    """Watched even if ignored, and never taken for a program's output."""
    ours: frozenset[Path]
    """What a run of ours writes."""


def scope_of(source: ManifestSource, output: Path) -> Scope:
    """The project, and the folders outside it that its images and processes are made from."""
    assert source.path and source.folder
    project, settings = source.project or source.folder, load_settings(source.project).settings
    vital = [source.path, project / SETTINGS_NAME, project / ".env"]
    # A manifest on its own may lie anywhere, such as in the home folder.
    folders = [project, source.folder] if source.project else []
    for named in source.files.named.values() if source.files and not source.is_template else ():
        (folders if named.kind == "folder" else vital).append(named.path)
    with contextlib.suppress(CannotJudgeError):  # The run will say what is wrong with the file.
        if compose := source.compose:
            vital.append(compose.path)
            folders += [Path(each.recipe.context) for each in compose.services if each.recipe]
    if settings.process.enabled:
        folders += [project / entry for entry in (settings.process.workdir, *settings.process.pythonpath)]
    return Scope(
        frozenset(folder.resolve() for folder in folders if os.path.isdir(folder)),
        frozenset(map(_absolute, vital)),
        frozenset({output.resolve(), _absolute(project / settings.model.recording)}),
    )


def _absolute(file: Path) -> Path:
    return Path(os.path.realpath(file.parent), file.name)


@dataclass(frozen=True)
class Change:
    path: Path
    kind: Literal["added", "edited", "touched", "deleted"]
    """A file that is written again as it was is only touched."""
    at: float


@dataclass(frozen=True)
class _Seen:
    stamp: tuple[int, ...]
    content: object


class Files:
    """The system's events only say when to look. What changed is told by comparing, so a save by renaming is one edit.

    Each folder is watched on its own, because an ignored one can hold more than the system will watch.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._seen: dict[Path, _Seen] = {}
        self._folders: set[Path] = set()
        self._events: Generator[set[tuple[watchfiles.Change, str]]] | None = None
        self._must_poll: bool | None = None
        self._looked_at = time.time()
        self._look()

    def rescope(self, scope: Scope) -> None:
        """A file that only comes into view, or goes out of it, has not changed."""
        if scope != self.scope:
            self.scope, earlier = scope, self._seen
            self._look()
            self._seen |= {path: seen for path, seen in earlier.items() if path in self._seen}
            self.close()

    def changes(self) -> list[Change]:
        """Waits a moment for some."""
        is_fresh = self._events is None
        self._events = self._events or watchfiles.watch(
            *self._folders,
            watch_filter=None,
            recursive=False,
            debounce=_WAIT_MILLISECONDS,
            step=_WAIT_MILLISECONDS // 5,
            rust_timeout=_WAIT_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
            force_polling=self._must_poll,
        )
        try:
            has_news = bool(next(self._events))
        except (OSError, RuntimeError) as error:
            # A folder has just gone, or the system has no more watches to give.
            self._must_poll = self._must_poll if isinstance(error, FileNotFoundError) else True
            self.close()
            time.sleep(_WAIT_MILLISECONDS / 1000)
            has_news = True
        return self._look() if has_news or is_fresh else []

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    def _look(self) -> list[Change]:
        since, self._looked_at = self._looked_at, time.time()
        files, folders = _survey(self.scope)
        if folders != self._folders:
            self._folders = folders
            self.close()
        earlier, self._seen = self._seen, {}
        for path in files:
            with contextlib.suppress(OSError):  # It has gone again.
                if stat.S_ISREG((facts := path.stat()).st_mode):
                    stamp, old = (facts.st_mtime_ns, facts.st_size, facts.st_mode, facts.st_ino), earlier.get(path)
                    self._seen[path] = old if old and old.stamp == stamp else _Seen(stamp, _content(path, facts))
        changes = [Change(path, "deleted", _changed_at(path, since)) for path in earlier.keys() - self._seen.keys()]
        for path, seen in self._seen.items():
            if (old := earlier.get(path)) is None:
                changes.append(Change(path, "added", _changed_at(path, since)))
            elif old != seen:
                changes.append(
                    Change(path, "touched" if old.content == seen.content else "edited", _changed_at(path, since))
                )
        return changes


def files_in(scope: Scope) -> set[Path]:
    return _survey(scope)[0]


def _survey(scope: Scope) -> tuple[set[Path], set[Path]]:
    files, folders = set(scope.vital), set[Path]()
    # Outer folders first, so that an inner one keeps their rules unless they hide it.
    for root in sorted(scope.folders):
        pending: list[tuple[Path, _Ignores]] = [(root, [(root, _NEVER_SOURCES), *_ignores_above(root)])]
        for folder, ignores in pending:
            real = Path(os.path.realpath(folder))
            entries = [] if real in folders else _entries(folder)
            if folder != root and (real in scope.ours or any(each.name in _MARKERS for each in entries)):
                continue
            folders.add(real)
            ignores = [*ignores, *_ignores_in(folder)]
            for entry in entries:
                path, is_folder = folder / entry.name, os.path.isdir(entry)
                if path in scope.ours or _is_ignored(path, is_folder, ignores):
                    continue
                if is_folder:
                    pending.append((path, ignores))
                else:
                    files.add(path)
    elsewhere = [*scope.vital, *(Path(os.path.realpath(file)) for file in files if os.path.islink(file))]
    return files, {folder for folder in folders.union(file.parent for file in elsewhere) if os.path.isdir(folder)}


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _content(path: Path, facts: os.stat_result) -> object:
    with contextlib.suppress(OSError):
        if facts.st_size <= _LARGEST_HASHED:
            return facts.st_mode, hashlib.sha256(path.read_bytes()).digest()
    return facts.st_mode, facts.st_mtime_ns, facts.st_size


def _changed_at(path: Path, since: float) -> float:
    """By the file, or for a deleted one by its folder; kept within what we know, since a disk's clock may be off."""
    for place in (path, *path.parents):
        with contextlib.suppress(OSError):
            return min(max(place.stat().st_ctime, since), time.time())
    return since


def _ignores_in(folder: Path) -> _Ignores:
    try:
        lines = decode((folder / ".gitignore").read_bytes(), ".gitignore").text.splitlines()
    except (OSError, UnreadableError):
        return []
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_well_formed, lines)))]


def _is_well_formed(line: str) -> bool:
    """Git passes over a malformed line too."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _ignores_above(root: Path) -> _Ignores:
    """Those of the repository around a folder, unless they hide the whole of it."""
    found: list[tuple[Path, GitIgnoreSpec]] = []
    for folder in (root, *root.parents):
        if folder != root:
            found[:0] = _ignores_in(folder)
        if os.path.lexists(folder / ".git"):
            return [] if _is_ignored(root, True, found) else found
    return []


def _is_ignored(path: Path, is_folder: bool, ignores: _Ignores) -> bool:
    """The nearest file that has a rule for it decides."""
    for folder, spec in reversed(ignores):
        relative = str(path).removeprefix(str(folder)).lstrip("/")
        if (ignored := spec.check_file(f"{relative}/" if is_folder else relative).include) is not None:
            return ignored
    return False
