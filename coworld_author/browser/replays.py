"""The visits that one replay gets: what to open, at which size, and what to try when it goes wrong."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, urljoin, urlsplit

from coworld_author.browser.chromium import Chromium, authority
from coworld_author.browser.playback import NARROW, WIDE, Enough, Watcher, has_begun, is_playing
from coworld_author.browser.prefix_proxy import PrefixProxy
from coworld_author.browser.tab import Target
from coworld_author.evidence.browser import BrowserRecord, ReplayOrigin, Visit, VisitName, save_visits

Visits = dict[VisitName, Visit]

_CORRUPT = b"\x00\xfe\xff not a replay " + bytes(range(255, -1, -1))
# Long enough that a viewer which does not wait for its replay is sure to speak first.
_REPLAY_DELAY_SECONDS = 0.2


@dataclass(frozen=True)
class StaticViewer:
    bundle: Path
    replay: Path | bytes
    compress: bool = False


@dataclass(frozen=True)
class ServedViewer:
    """The game in replay mode."""

    port: int


Viewer = StaticViewer | ServedViewer
_Watch = Callable[[Target], Awaitable[Visit]]


async def _watch(
    watcher: Watcher,
    viewer: Viewer,
    size: tuple[int, int] = WIDE,
    enough: Enough = is_playing,
    until: float | None = None,
) -> Visit:
    watch = partial(watcher.watch, size=size, enough=enough, until=until)
    if isinstance(viewer, ServedViewer):
        return await _watch_served(watch, viewer)
    return await _watch_static(watch, viewer)


async def _watch_served(watch: _Watch, viewer: ServedViewer) -> Visit:
    """A page that leaves the prefix is opened again with none, so that the rest of it can be judged."""

    async def through(proxy: PrefixProxy) -> Visit:
        async with proxy:
            visit = await watch(Target(f"{proxy.prefix}client/replay", proxy.prefix))
        if proxy.game_was_gone:
            visit.trouble = "The game stopped answering while its replay was open."
        return visit

    prefixed = await through(PrefixProxy(viewer.port))
    if prefixed.trouble or not prefixed.outside_prefix:
        return prefixed
    at_root = await through(PrefixProxy(viewer.port, at_root=True))
    at_root.left_prefix = prefixed.outside_prefix
    return at_root


async def _watch_static(watch: _Watch, viewer: StaticViewer) -> Visit:
    """A viewer may refuse a replay from a stranger's origin, so it is then offered those that it could trust."""
    first = await _watch_from(watch, viewer, "other")
    if first.trouble or first.hung or first.advanced or first.replay_arrived_at is not None:
        return first
    for visit in await asyncio.gather(_watch_from(watch, viewer, "bucket"), _watch_from(watch, viewer, "own")):
        if visit.trouble or visit.advanced or visit.replay_arrived_at is not None:
            return visit
    return first


async def _watch_from(watch: _Watch, viewer: StaticViewer, origin: ReplayOrigin) -> Visit:
    from coworld_author.browser.viewer_host import ViewerHost  # aiohttp is slow to import.

    host = ViewerHost(
        viewer.bundle, viewer.replay, compress=viewer.compress, delay=_REPLAY_DELAY_SECONDS, origin=origin
    )
    async with host:
        read = host.read_replay if origin == "bucket" else None
        visit = await watch(
            Target(host.url, host.bundle_url, embedded=True, replay_url=host.replay_url, read_replay=read)
        )
    visit.compressed, visit.replay_origin = viewer.compress, origin
    if host.replay_was_served and visit.replay_arrived_at is None:
        visit.expects_replay = False  # The browser does not report what every kind of worker fetches.
    return visit


async def watch_wide(watcher: Watcher, viewer: Viewer, until: float | None = None) -> Visits:
    return {"replay": await _watch(watcher, viewer, until=until)}


async def watch_ending(watcher: Watcher, viewer: Viewer, until: float) -> Visits:
    """That it plays at real speed is for another episode to show."""
    return {"ending": await _watch(watcher, viewer, enough=has_begun, until=until)}


async def watch_model_text(watcher: Watcher, viewer: Viewer, name: VisitName, until: float) -> Visits:
    return {name: await _watch(watcher, viewer, NARROW, has_begun, until)}


async def watch_and_rule_out_gzip(watcher: Watcher, viewer: Viewer, until: float | None = None) -> Visits:
    visits = await watch_wide(watcher, viewer, until)
    visit = visits["replay"]
    # One that played before it threw has read the bytes, and a second visit might be over before it throws again.
    broke = not visit.trouble and (len(visit.changes) < 2 if visit.broken else not visit.advanced)
    if broke and isinstance(viewer, StaticViewer) and viewer.compress:
        visits["uncompressed"] = await _watch(watcher, replace(viewer, compress=False))
    return visits


async def watch_narrow(watcher: Watcher, viewer: Viewer, names: Sequence[str]) -> Visits:
    def is_named(visit: Visit) -> bool:
        return not names or visit.unreadable is not None or any(map(visit.shows, names))

    narrow = await _watch(watcher, viewer, NARROW, lambda visit: is_playing(visit) and is_named(visit))
    if is_named(narrow) or narrow.broken or not narrow.drew:
        return {"narrow": narrow}
    return {"narrow": narrow, "widened": await _watch(watcher, viewer, WIDE, is_named)}


async def watch_corrupt(watcher: Watcher, bundle: Path, error_phrases: re.Pattern[str]) -> Visits:
    def has_answered(visit: Visit) -> bool:
        return visit.shown_error(error_phrases) is not None

    return {"corrupt": await _watch(watcher, StaticViewer(bundle, _CORRUPT), NARROW, has_answered)}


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
