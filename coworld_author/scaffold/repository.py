"""Questions for git. Without it, each has a plain default."""

import os
import subprocess
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    """The top of the git repository. In a worktree or a submodule, `.git` is a file."""
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def main_branch(root: Path) -> str:
    if remote := ask_git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("origin/")
    usual = (name for name in ("main", "master") if ask_git(root, "rev-parse", "--verify", f"refs/heads/{name}"))
    return next(usual, None) or ask_git(root, "symbolic-ref", "--short", "HEAD") or "main"


def is_ignored(root: Path, file: Path) -> bool:
    return bool(ask_git(root, "check-ignore", "--no-index", "--", str(file)))


def has_large_files(root: Path) -> bool:
    """Whether it keeps files in Git LFS, of which a plain checkout has only pointers."""
    return bool(ask_git(root, "ls-files", "--", ":(attr:filter=lfs)"))


def ask_git(folder: Path, *arguments: str) -> str | None:
    """None if git refuses, or is not installed."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, timeout=20, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout).strip()
