"""Pins `source_url` to a commit, from what the local repository knows."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from coworld_author.build.commands import Commands

_SOURCE = re.compile(r"https?://github\.com/(?P<repository>[^/]+/[^/]+)/(?:tree|blob)/(?P<rest>[^?#]+)")
_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?github\.com[:/](?P<repository>[^/]+/[^/]+?)(?:\.git)?/?")
_COMMIT = re.compile(r"[0-9a-f]{40}")


def pinned_source_urls(urls: Iterable[str], project: Path, commands: Commands) -> dict[str, str]:
    """Map each URL that names a branch of the project's own `origin` to the same URL at a commit."""
    sources = [source for url in set(urls) if (source := _SOURCE.match(url)) and not _COMMIT.match(source["rest"])]
    if not sources or shutil.which("git") is None:
        return {}

    def git(*arguments: str) -> str | None:
        answer = commands.ask(["git", "-C", str(project), *arguments])
        return answer.output if answer.code == 0 else None

    origin = _REMOTE.fullmatch(git("remote", "get-url", "origin") or "")
    head = git("rev-parse", "--verify", "HEAD") if origin else None
    if origin is None or head is None:
        return {}
    listing = git("for-each-ref", "--format=%(refname:strip=3) %(objectname)", "refs/remotes/origin") or ""
    branches = dict(line.split(" ") for line in listing.splitlines())
    pinned = {}
    for source in sources:
        if source["repository"].lower() != origin["repository"].lower():
            continue
        # A branch's name may hold slashes, so only git can tell where it ends and the path begins.
        rest = source["rest"]
        branch = next((name for name in branches if f"{rest}/".startswith(f"{name}/")), rest.partition("/")[0])
        tip = branches.get(branch)
        # HEAD is what is being built, unless the URL names a branch that HEAD does not contain.
        commit = head if tip is None or git("merge-base", "--is-ancestor", tip, head) is not None else tip
        url, start = source.string, source.start("rest")
        pinned[url] = url[:start] + commit + url[start + len(branch) :]
    return pinned
