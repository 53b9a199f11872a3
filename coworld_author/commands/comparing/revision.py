"""Writes out a git revision of a project, leaving the work tree and the index as they are."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from coworld_author.build.commands import Commands
from coworld_author.errors import CannotJudgeError
from coworld_author.manifest.text import printable

_SUBMODULE_PATHS = ("config", "--file", ".gitmodules", "--get-regexp", r"submodule\..*\.path")
_git = Commands().git


@dataclass(frozen=True)
class Revision:
    commit: str
    project: Path
    """Where the project's folder is in the copy."""
    version: str | None
    """From a tag such as v1.2.0."""


def write_revision(project: Path, name: str, scratch: Path) -> Revision | None:
    """None if there is no such revision. The whole repository is written, since a build may read any of it."""
    if name.startswith("-") or "\0" in name:
        return None
    top = _git(project, "rev-parse", "--show-toplevel")
    commit = top and _git(project, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
    if not top or not commit:
        return None
    copy = scratch / "revision" / Path(top).name
    _write_tree(Path(top), commit, copy, scratch / "index")
    tags = (_git(project, "tag", "--points-at", commit) or "").split()
    versions = sorted(filter(None, map(version_in, [name] if name in tags else tags)))
    inside = _git(project, "rev-parse", "--show-prefix") or ""
    return Revision(commit, copy / inside, str(versions[-1]) if versions else None)


def _write_tree(repository: Path, commit: str, target: Path, index: Path) -> None:
    """Through an index of our own. `git archive` would leave out what is marked `export-ignore`."""
    target.mkdir(parents=True, exist_ok=True)
    index.unlink(missing_ok=True)
    git = ["git", "-C", str(repository), "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]
    for step in (["read-tree", commit], ["checkout-index", "--all", "--force", f"--prefix={target}/"]):
        done = Commands().run([*git, *step], env={"GIT_INDEX_FILE": str(index)})
        if done.code:
            raise CannotJudgeError(
                f"git could not write out commit {commit[:12]}: {printable(done.tail)}",
                "If the clone is shallow or partial, fetch that commit whole.",
            )
    for line in (_git(target, *_SUBMODULE_PATHS) or "").splitlines():
        path = line.partition(".path ")[2]
        pinned = _git(repository, "rev-parse", "--verify", "--quiet", f"{commit}:{path}")
        if pinned and (repository / path / ".git").exists():
            _write_tree(repository / path, pinned, target / path, index)


def version_in(tag: str) -> Version | None:
    """Of `1.2.0`, `v1.2.0` or `GAME-v1.2.0`."""
    try:
        return Version(tag.rpartition("-v")[2])
    except InvalidVersion:
        return None
