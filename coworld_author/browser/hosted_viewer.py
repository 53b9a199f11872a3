"""Watches a replay in the platform's own viewer. Only here does a page reach beyond this machine."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs, urljoin, urlsplit

from coworld_author.browser.chromium import Chromium, authority
from coworld_author.browser.tab import Target
from coworld_author.browser.watching import Watcher
from coworld_author.evidence.browser import BrowserRecord, Visit, save_visits


def watch_hosted_viewer(
    viewer_url: str, folder: Path, *, allow: Iterable[str] = (), executable: str | None = None, timeout: float = 60.0
) -> BrowserRecord:
    """Write `browser.json` and screenshots in `folder`. The page reaches its own origin and those in `allow`."""

    async def watch() -> BrowserRecord:
        async with Chromium(executable) as browser:
            if authority(viewer_url):
                visit = await Watcher(browser, timeout).watch(_target(viewer_url, tuple(allow)))
            else:
                visit = Visit(trouble="The platform's viewer URL is not a web address.")
            return save_visits(folder, browser.version, {"replay": visit})

    return asyncio.run(watch())


def _target(viewer_url: str, allowed: tuple[str, ...]) -> Target:
    # It is opened on its own, since the platform need not let a stranger's page embed it.
    parts = urlsplit(viewer_url)
    named = parse_qs(parts.fragment).get("replay") or parse_qs(parts.query).get("replay")
    prefix = urljoin(viewer_url, ".." if parts.path.endswith("/client/replay") else ".")
    return Target(viewer_url, prefix, allowed, replay_url=named[0] if named and authority(named[0]) else None)
