"""Opens a page and writes down what it does."""

import asyncio
import base64
import contextlib
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from coworld_author.browser.chromium import Chromium, NoBrowserError, authority, first_line
from coworld_author.evidence.browser import Miss, Posted, Shot, SocketUse, Visit
from coworld_author.evidence.credentials import mask_credentials

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, ConsoleMessage, Error, Frame, Page, Request, Response, Route, WebSocket

    from coworld_author.browser.pictures import Picture

_SCRIPTS = ("clock.js", "trail.js", "probe.js")
_MOST_ENTRIES = 20
_MOST_LINES = 3000
_FILMSTRIP = 4
_QUOTED_LINES = 12
# A query may hold a seat's token or a signed URL. What follows it in a stack trace is a line and a column.
_QUERY = re.compile(r"((?:https?|wss?)://[^\s?#'\"]*)[?#][^\s'\")]*?((?::\d+){0,2})(?=[\s'\")]|$)")


@dataclass(frozen=True)
class Target:
    url: str
    prefix: str
    """The URL under which the page's own files and sockets are."""
    allowed: Sequence[str] = ()
    """Other origins that it may reach."""
    embedded: bool = False
    """The page of interest is the iframe in `url`."""
    replay_url: str | None = None
    read_replay: Callable[[], bytes] | None = None
    """With this, a request for `replay_url` is answered inside the browser, and goes to no server."""
    address: str | None = None
    secrets: Sequence[str] = ()


class PageHungError(Exception):
    """The page's own script ran for a whole wait without giving way."""


class PageLostError(Exception):
    """The page gave no answer, and its script is not the cause."""


class Tab:
    def __init__(self, window: "Window", target: Target, visit: Visit) -> None:
        self._browser, self._page, self._session = window.browser, window.page, window.session
        self._target, self.visit, self._timeout = target, visit, window.timeout
        self._began = time.time()
        self._reachable = set(map(authority, (target.url, target.prefix, *target.allowed)))
        self._pending: set[Request] = set()
        self._film: list[tuple[int, bytes]] = []
        self._last: tuple[bytes, Picture] | None = None
        self._arrived = False
        self._listeners: dict[Any, Any] = {
            "framenavigated": self._on_navigation,
            "pageerror": self._on_error,
            "console": self._on_console,
            "request": self._on_request,
            "response": self._on_response,
            "requestfinished": lambda request: self._pending.discard(request),
            "requestfailed": self._on_failure,
            "websocket": self._on_socket,
        }
        visit.expects_replay = target.replay_url is not None

    @property
    def downloading(self) -> bool:
        return bool(self._pending)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator["Tab"]:
        for event, listener in self._listeners.items():
            self._page.on(event, listener)
        try:
            if self._target.read_replay:
                await self._browser.ask(self._page.route(f"{self._target.replay_url}*", self._hand_over_replay))
            await self._in_time(self._page.goto(self._target.url, wait_until="commit", timeout=0))
            yield self
        except PageHungError:
            self.visit.hung = True
        finally:
            for event, listener in self._listeners.items():
                self._page.remove_listener(event, listener)
            self.visit.seconds = self._since(time.time())
            for index, jpeg in _spread(self._film):
                self.visit.keep_picture(index, jpeg)

    async def _hand_over_replay(self, route: "Route") -> None:
        assert self._target.read_replay
        # The page may have been closed by now.
        with contextlib.suppress(Exception):
            body = await asyncio.to_thread(self._target.read_replay)
            self._note_replay(time.time())
            headers = {"Access-Control-Allow-Origin": "*", "Content-Type": "application/octet-stream"}
            await self._browser.ask(route.fulfill(body=body, headers=headers))

    async def load(self) -> None:
        """Wait for the load event, which a page with an endless download never fires."""
        with contextlib.suppress(TimeoutError):
            await self._browser.within(self._timeout / 4, self._page.wait_for_load_state(timeout=0))

    async def glance(self) -> bool:
        """Note what the page has posted, and say whether it has loaded."""
        state = await self.ask("glance()")
        if state:
            self._note_posted(state["posted"])
            self.visit.has_scripts = state["scripts"] > 0
        return bool(state and state["loaded"])

    async def hurry(self) -> None:
        await self.ask("hurry()")

    async def let_it_draw(self) -> None:
        await self.ask("drawn()")

    @contextlib.contextmanager
    def noting_apart(self, aside: Visit) -> Iterator[None]:
        """What the page does meanwhile is kept out of its visit."""
        kept = self.visit, self._film
        self.visit, self._film = aside, []
        try:
            yield
        except PageHungError:
            aside.hung = True
        finally:
            self.visit, self._film = kept

    async def look(self, *, measure: bool = False) -> None:
        from coworld_author.browser import pictures

        # The page is read second, so that the text on record is never older than the picture.
        shot = self._session.send("Page.captureScreenshot", {"format": "jpeg", "quality": 80, "optimizeForSpeed": True})
        jpeg = base64.b64decode((await self._in_time(shot))["data"])
        at = self._since(time.time())
        state = await self.ask(f"look({json.dumps(measure)})") or {}
        if state:
            self._note(state)
        if self._last and self._last[0] == jpeg:
            picture, changed = self._last[1], False
        else:
            picture, changed = await asyncio.to_thread(pictures.measure, jpeg, state.get("canvas")), bool(self._last)
            self._film.append((len(self.visit.shots), jpeg))
            if len(self._film) > 16 * _FILMSTRIP:
                self._film = self._film[::2]
        self._last = jpeg, picture
        self.visit.shots.append(Shot(at=at, changed=changed, blank=picture.blank, canvas_blank=picture.canvas_blank))

    async def ask(self, call: str) -> Any:
        """Calls the probe. None while the page is between two documents."""
        from playwright.async_api import Error

        frames = self._page.main_frame.child_frames if self._target.embedded else [self._page.main_frame]
        if not frames or not frames[0].url.startswith("http"):
            return None
        try:
            answer = await self._in_time(frames[0].evaluate(f"window.__coworldProbe?.{call}"))
        except Error as error:
            if re.search("closed|crashed", error.message):
                raise
            return None
        return json.loads(answer) if isinstance(answer, str) else None

    async def _in_time(self, question: Awaitable[Any]) -> Any:
        try:
            return await self._browser.within(self._timeout, question)
        except TimeoutError:
            if await self._script_is_running():
                raise PageHungError from None
            raise PageLostError(f"no answer for {self._timeout:g} s") from None

    async def _script_is_running(self) -> bool:
        """Chromium interrupts a script to give its metrics, but not to evaluate. A frozen process does neither."""
        seconds = min(self._timeout, self._browser.answer_seconds)
        try:
            await self._browser.within(seconds, self._session.send("Performance.getMetrics"))
        except TimeoutError:
            return False
        try:
            await self._browser.within(seconds / 4, self._session.send("Runtime.evaluate", {"expression": "0"}))
        except TimeoutError:
            return True
        return False

    def _note(self, state: dict[str, Any]) -> None:
        visit = self.visit
        self._note_posted(state["posted"])
        visit.text = list(dict.fromkeys([*visit.text, *map(self.redacted, state["text"])]))[:_MOST_LINES]
        visit.last_text = [self._tidy(line) for line in state["text"][:_QUOTED_LINES]]
        visit.clipped = [self.redacted(line) for line in state["clipped"][:_MOST_LINES]]
        visit.unreadable = visit.unreadable or state["unreadable"]
        visit.overflow, visit.text_states, visit.webgl = state["overflow"], state["textStates"], state["webgl"]
        visit.at_ready, visit.drawings, visit.says_loading = state["atReady"], state["drawings"], state["saysLoading"]
        visit.expects_replay &= not state["sharesWorker"]
        for violation in state["violations"]:
            kind = violation["directive"].partition("-src")[0]
            _add(visit.misses, Miss(url=self._tidy(violation["url"]), kind=kind, cause="policy"))

    def _note_posted(self, posted: list[dict[str, Any]]) -> None:
        self.visit.posted = [
            Posted(
                type=self._tidy(entry["type"]), at=self._since(entry["at"] / 1000), message=self._tidy(entry["message"])
            )
            for entry in posted
        ]

    def _since(self, moment: float) -> float:
        return round(moment - self._began, 3)

    def redacted(self, text: str) -> str:
        for secret in self._target.secrets:
            text = text.replace(secret, "<token>")
        return mask_credentials(_QUERY.sub(r"\1\2", text))

    def _tidy(self, text: str) -> str:
        """With no port or prefix in it, the same fault reads the same in every run."""
        prefix = urlsplit(self._target.prefix)
        origin = rf"(?:http|ws)s?://{re.escape(prefix.netloc)}"
        text = re.sub(rf"{origin}(?:{re.escape(prefix.path)}|(?=/))", "", self.redacted(text[:4000]))
        return text.encode(errors="replace").decode()[:2000]

    def _on_navigation(self, frame: "Frame") -> None:
        if frame is self._page.main_frame and not self._arrived:
            # Until now, the page before this one was still speaking.
            visit, self._arrived = self.visit, True
            visit.errors, visit.console, visit.sockets = [], [], []
            visit.misses = [miss for miss in visit.misses if miss.kind == "document"]
            visit.raised_at = None
            self._pending.clear()

    def _on_error(self, error: "Error") -> None:
        headline = f"{error.name}: {error.message}" if error.name else error.message
        frames = [line for line in (error.stack or "").splitlines() if line.lstrip().startswith("at ")]
        frames = [line for line in frames if "<anonymous>:" not in line]  # Those of our own clock.
        text = self._tidy("\n".join([headline, *frames[:8]]))
        if text not in self.visit.errors and len(self.visit.errors) < _MOST_ENTRIES:
            self.visit.errors.append(text)
            self.visit.raised_at = self._since(time.time())

    def _on_console(self, message: "ConsoleMessage") -> None:
        if message.type == "error":
            _add(self.visit.console, self._tidy(message.text))

    def _on_request(self, request: "Request") -> None:
        if request.resource_type not in ("eventsource", "media") and request.url.startswith("http"):
            self._pending.add(request)

    def _is_replay(self, request: "Request") -> bool:
        while request.redirected_from:
            request = request.redirected_from
        replay = self._target.replay_url
        return replay is not None and urlsplit(request.url)[:3] == urlsplit(replay)[:3]

    def _on_response(self, response: "Response") -> None:
        request = response.request
        if response.status >= 400:
            self._pending.discard(request)
            escaped = self._place(request.url) == "outside-prefix" and not self._is_replay(request)
            self._miss(request, "outside-prefix" if escaped else "status", str(response.status))
        elif self._is_replay(request):
            # By the browser's clock, as `ready` is: events reach us in no fixed order.
            timing = request.timing
            self._note_replay((timing["startTime"] + max(0, timing["responseStart"])) / 1000)

    def _note_replay(self, moment: float) -> None:
        if self.visit.replay_arrived_at is None:
            self.visit.replay_arrived_at = self._since(moment)

    def _on_failure(self, request: "Request") -> None:
        self._pending.discard(request)
        failure = request.failure or ""
        # The page may cancel a request, and the probe reports what the policy blocks.
        if request.url.startswith("http") and not re.search("ABORTED|csp", failure, re.I):
            self._miss(request, "fenced" if self._place(request.url) == "elsewhere" else "network", failure)

    def _miss(self, request: "Request", cause: Any, detail: str) -> None:
        kind = "replay" if self._is_replay(request) else request.resource_type
        miss = Miss(url=self._tidy(request.url), kind=kind, cause=cause, detail=detail)
        is_icon = kind in ("other", "manifest") and re.search(r"\.(ico|png|svg|webmanifest)$|manifest\.json$", miss.url)
        if not is_icon and all(known.url != miss.url for known in self.visit.misses):
            _add(self.visit.misses, miss)

    def _on_socket(self, socket: "WebSocket") -> None:
        use = SocketUse(url=self._tidy(socket.url), place=self._place(socket.url))
        if len(self.visit.sockets) < _MOST_ENTRIES:
            self.visit.sockets.append(use)
        socket.on("framereceived", lambda _: setattr(use, "received", use.received + 1))
        socket.on("socketerror", lambda error: setattr(use, "error", use.error or self._tidy(error)))

    def _place(self, url: str) -> Any:
        target, path = self._target, urlsplit(url).path
        if target.address and authority(url) == authority(target.address) and path == urlsplit(target.address).path:
            return "address"
        if authority(url) == authority(target.prefix):
            return "prefix" if path.startswith(urlsplit(target.prefix).path) else "outside-prefix"
        return "prefix" if authority(url) in self._reachable else "elsewhere"


def _add(entries: list[Any], entry: object) -> None:
    if entry not in entries and len(entries) < _MOST_ENTRIES:
        entries.append(entry)


def _spread(film: list[tuple[int, bytes]]) -> list[tuple[int, bytes]]:
    if len(film) <= _FILMSTRIP:
        return film
    return [film[round(step * (len(film) - 1) / (_FILMSTRIP - 1))] for step in range(_FILMSTRIP)]


@dataclass(frozen=True)
class Window:
    """One page of the browser, in which several targets may be opened in turn."""

    browser: Chromium
    page: "Page"
    session: "CDPSession"
    timeout: float

    def visit(self, target: Target, visit: Visit) -> contextlib.AbstractAsyncContextManager[Tab]:
        return Tab(self, target, visit).opened()


@contextlib.asynccontextmanager
async def open_window(
    browser: Chromium, target: Target, size: tuple[int, int], timeout: float, *, follows_trail: bool = False
) -> AsyncIterator[Window]:
    """With `follows_trail`, the page's clock can be run fast."""
    source = "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _SCRIPTS)
    script = f'(() => {{"use strict";\n{source}\nprobe({json.dumps(follows_trail)});\n}})();'
    async with browser.page((target.url, target.prefix, *target.allowed), *size) as page:
        await browser.ask(page.add_init_script(script))
        yield Window(browser, page, await browser.ask(page.context.new_cdp_session(page)), timeout)


@contextlib.contextmanager
def noting_trouble(visit: Visit) -> Iterator[None]:
    """A browser that is absent or fails leaves this visit unwatched, and stops nothing else."""
    try:
        yield
    except Exception as error:  # Playwright raises a bare Exception when its driver goes away.
        if isinstance(error, NoBrowserError):
            visit.trouble = error.with_remedy
        elif type(error) in (Exception, PageLostError) or type(error).__module__.startswith("playwright"):
            cause = mask_credentials(_QUERY.sub(r"\1", first_line(error)))
            visit.trouble = f"The browser could not keep the page open ({cause}); run again."
        else:
            raise
