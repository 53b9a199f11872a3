"""Opens a running game's player page and live view through the prefix proxy."""

import asyncio
from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

from coworld_author.browser.playback import WIDE, Watcher, undisturbed
from coworld_author.browser.prefix_proxy import PrefixProxy
from coworld_author.browser.replays import Visits
from coworld_author.browser.tab import Tab, Target, Window, noting_trouble, open_window
from coworld_author.evidence.browser import WITH_ADDRESS, Visit, VisitName

_POLL_SECONDS = 0.1
_FIRST_FRAME_SECONDS = 1.0
_DRAWING_SECONDS = 0.3


async def visit_live_pages(watcher: Watcher, port: int, token: str | None) -> Visits:
    """`token` is seat 0's, or None for a game with no player page."""
    visits: Visits = {}
    routes: list[VisitName] = ["global", "player"] if token else ["global"]
    unvisited = Visit(trouble="The page before it stopped answering.")
    async with PrefixProxy(port) as proxy:
        with noting_trouble(unvisited):
            async with open_window(
                watcher.browser, Target(proxy.prefix, proxy.prefix), WIDE, watcher.timeout
            ) as window:
                for route in routes:
                    await _visit_route(watcher, window, proxy, route, token, visits)
                    if any(visit.hung or visit.trouble for visit in visits.values()):
                        unvisited.trouble = visits[route].trouble or unvisited.trouble
                        break
    return dict.fromkeys(routes, unvisited) | visits


async def _visit_route(
    watcher: Watcher, window: Window, proxy: PrefixProxy, route: VisitName, token: str | None, visits: Visits
) -> None:
    seat = {"slot": "0", "token": token} if token and route == "player" else {}
    # The address leads nowhere: only the asking matters, and a seat may refuse a second socket.
    address = _with_query(f"{proxy.origin.replace('http', 'ws', 1)}/address/{route}", seat)
    for name, query in ((route, seat), (WITH_ADDRESS[route], {**seat, "address": address})):
        url = _with_query(f"{proxy.prefix}client/{route}", query)
        target = Target(url, proxy.prefix, address=address, secrets=[token] if token else [])
        visit = visits[name] = await undisturbed(partial(_visit_page, watcher, window, target, pictured=name == route))
        if proxy.game_was_gone:
            visit.trouble = "The game stopped answering while its page was open."
        if visit.hung or visit.trouble or not visit.sockets:
            return


async def _visit_page(watcher: Watcher, window: Window, target: Target, *, pictured: bool) -> Visit:
    visit = Visit(width=WIDE[0], height=WIDE[1])
    with noting_trouble(visit):
        async with window.visit(target, visit) as tab:
            await _observe(watcher, tab, pictured=pictured)
    return visit


def _with_query(url: str, query: dict[str, str]) -> str:
    return f"{url}?{urlencode(query)}" if query else url


async def _observe(watcher: Watcher, tab: Tab, *, pictured: bool) -> None:
    visit = tab.visit

    async def wait_for(condition: Callable[[], object], seconds: float) -> None:
        for _ in range(round(seconds / _POLL_SECONDS)):
            if condition() or visit.network_changed:
                return
            await asyncio.sleep(_POLL_SECONDS)
            if not condition():
                # A page that is starved of CPU answers slowly, and so is given longer.
                await tab.glance()

    if not pictured:
        return await wait_for(lambda: visit.sockets, watcher.longest_watch)
    await watcher.wait_for_load(tab)
    if visit.has_scripts:
        await wait_for(lambda: visit.sockets, watcher.longest_watch / 3)
    await wait_for(lambda: all(use.received or use.error for use in visit.sockets), _FIRST_FRAME_SECONDS)
    await asyncio.sleep(_DRAWING_SECONDS)
    await tab.look()
    return None
