"""Finds and starts one browser for a run, whose pages reach only the origins that they are given."""

import asyncio
import contextlib
import importlib
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit

from coworld_author.errors import CannotJudgeError
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.runtimes.interface import LOOPBACK

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page, Playwright, ProxySettings

_T = TypeVar("_T")

VARIABLE = "COWORLD_AUTHOR_BROWSER"

# The headless shell builds no browser window around a page, and so opens one for much less.
_COMMANDS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
)
_MAC_APPS = ("Google Chrome", "Chromium")
_INSTALLERS = {
    "apt-get": "sudo apt-get install chromium",
    "dnf": "sudo dnf install chromium",
    "pacman": "sudo pacman -S chromium",
    "apk": "sudo apk add chromium",
    "zypper": "sudo zypper install chromium",
}
_START_SECONDS = 60
_ANSWER_SECONDS = 30
# Short, since Ctrl-C waits for it. What has not stopped by then is killed.
_STOP_SECONDS = 1.5
_PULSE_SECONDS = 1
_OPEN_PAGES = 6
_FEATURES_OFF = (
    # Each window would otherwise render an address bar that nobody sees, at twice the cost of the page itself.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "InitialWebUI",
    "PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess",
    # The flag replaces Playwright's own list, and these of it matter here.
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "MediaRouter",
    "OptimizationHints",
    "PaintHolding",
)
FLAGS = (
    f"--disable-features={','.join(_FEATURES_OFF)}",
    "--enable-unsafe-swiftshader",  # WebGL with no GPU
    "--autoplay-policy=no-user-gesture-required",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # as the headless shell spells it
)


class NoBrowserError(CannotJudgeError):
    """There is no browser, it does not start, or it has died or frozen."""


def find_browser(configured: str | None = None, project: Path | None = None) -> Path:
    """`configured` is the project's setting: a command, or a path from `project`. The variable outranks it."""
    if named := os.environ.get(VARIABLE) or configured:
        path = os.path.expanduser(named)
        if found := shutil.which(os.path.join(project or "", path) if os.sep in path else path):
            return Path(found).absolute()
        origin = VARIABLE if os.environ.get(VARIABLE) else f"`[browser] executable` in {SETTINGS_NAME}"
        raise NoBrowserError(
            f"{origin} names {named}, which is not a program.",
            f"Correct it, or remove it and run `{install_command()}`.",
        )
    if found := next(filter(None, map(shutil.which, _candidates())), None):
        return Path(found)
    raise NoBrowserError(
        "No Chrome or Chromium was found.",
        f"Run `{install_command()}`, or name one with `[browser] executable` in {SETTINGS_NAME}.",
    )


def _candidates() -> Iterator[str]:
    yield from _COMMANDS
    for folder in (Path("/Applications"), Path(os.path.expanduser("~/Applications"))):
        yield from (f"{folder}/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS)


def install_command() -> str:
    if sys.platform == "darwin":
        return "brew install --cask google-chrome"
    return next((line for tool, line in _INSTALLERS.items() if shutil.which(tool)), _INSTALLERS["apt-get"])


class Chromium:
    """Every call to the browser goes through `ask` or `within`, so none can wait for ever."""

    def __init__(
        self, configured: str | None = None, project: Path | None = None, *, answer_seconds: float = _ANSWER_SECONDS
    ) -> None:
        from coworld_author.browser.processes import BrowserProcesses  # psutil is slow to import.

        self._configured, self._project = configured, project
        self.answer_seconds = answer_seconds
        self.processes = BrowserProcesses()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._starting: asyncio.Task[Browser] | None = None
        self._pulse: asyncio.Task[None] | None = None
        self._lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._room = asyncio.Semaphore(_OPEN_PAGES)
        # The fence is a proxy that never listens. Unlike request routing, it also holds sockets, workers and redirects.
        self._dead_end = socket.socket()
        self._dead_end.bind((LOOPBACK, 0))
        self.version = ""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        try:
            if self._browser:
                await _briefly(self.within(_STOP_SECONDS, self._browser.close()))
            self._lose("was closed")
            for task in (self._starting, self._pulse):
                if task:
                    await _briefly(task)
            self.processes.end_browser()  # It may have been starting.
            if self._playwright:
                # The driver removes the browser's profile as it stops.
                await _briefly(self._playwright.stop())
        finally:
            self.processes.end_browser()
            self._dead_end.close()
            await _briefly(self.processes.end_driver())

    async def within(self, seconds: float, call: Awaitable[_T]) -> _T:
        """Raises `TimeoutError` after so long, and `NoBrowserError` as soon as the browser is lost."""
        answer = asyncio.ensure_future(call)
        try:
            either: list[asyncio.Future[Any]] = [answer, self._lost]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                return answer.result()
        finally:
            answer.cancel()
        if self._lost.done():
            raise self._loss()
        raise TimeoutError

    async def ask(self, call: Awaitable[_T]) -> _T:
        """For a call that no page can hold up, so that silence means a frozen browser."""
        try:
            return await self.within(self.answer_seconds, call)
        except TimeoutError:
            self._lose(f"gave no answer for {self.answer_seconds:g} s")
            raise self._loss() from None

    def _lose(self, how: str) -> None:
        if not self._lost.done():
            self._lost.set_result(how)
            self.processes.end_browser()

    def _loss(self) -> NoBrowserError:
        return NoBrowserError(
            f"The browser {self._lost.result()}, which is this machine's fault and not the game's.",
            "Run again; if memory is short, with fewer --jobs.",
        )

    def start(self) -> "asyncio.Task[Browser]":
        self._starting = self._starting or asyncio.create_task(self._launch())
        return self._starting

    async def _launch(self) -> "Browser":
        executable = find_browser(self._configured, self._project)
        await asyncio.to_thread(importlib.import_module, "playwright.async_api")
        from playwright.async_api import async_playwright

        try:
            # `close` lets this step finish, since a driver that is left half started cannot be stopped.
            async with asyncio.timeout(_START_SECONDS):
                self._playwright = await async_playwright().start()
            if self._lost.done():
                raise self._loss()
            launch = self._playwright.chromium.launch(
                executable_path=executable,
                args=[*FLAGS, self.processes.flag],
                proxy=self._fence(()),
                handle_sigint=False,
                timeout=0,
            )
            browser = self._browser = await self.within(2 * self.answer_seconds, launch)
        except Exception as error:  # A driver that dies raises a bare Exception.
            self.processes.end_browser()
            cause = "it gave no answer" if isinstance(error, TimeoutError) else first_line(error)
            raise NoBrowserError(
                f"The browser at {executable} did not start ({cause}).",
                f"See what `{executable} --headless` says, or get another with `{install_command()}`.",
            ) from None
        self.processes.find()
        browser.on("disconnected", lambda _: self._lose("died"))
        self._pulse = asyncio.create_task(self._take_pulse(browser))
        self.version = browser.version
        return browser

    async def _take_pulse(self, browser: "Browser") -> None:
        """Finds a frozen browser while we wait for a page, which may rightly take much longer."""
        with contextlib.suppress(Exception):
            session = await self.ask(browser.new_browser_cdp_session())
            while not self._lost.done():
                await self.ask(session.send("Browser.getVersion"))
                await asyncio.wait([self._lost], timeout=_PULSE_SECONDS)
        self._lose("died")

    def _fence(self, allowed: Iterable[str]) -> "ProxySettings":
        bypass = ["<-loopback>", *filter(None, map(authority, allowed))]
        return {"server": f"http://{LOOPBACK}:{self._dead_end.getsockname()[1]}", "bypass": ",".join(bypass)}

    @contextlib.asynccontextmanager
    async def page(self, allowed: Iterable[str], width: int, height: int) -> AsyncIterator["Page"]:
        """A page with storage of its own. `allowed` holds origins, or URLs that stand for theirs."""
        browser = await asyncio.shield(self.start())
        async with self._room:
            if self._lost.done():
                raise self._loss()
            context = await self.ask(
                browser.new_context(
                    viewport={"width": width, "height": height}, proxy=self._fence(allowed), accept_downloads=False
                )
            )
            try:
                yield await self.ask(context.new_page())
            finally:
                await _briefly(self.within(_STOP_SECONDS, context.close()))


async def _briefly(stopping: Awaitable[object]) -> None:
    """What has died or frozen cannot be stopped politely, and need not be."""
    with contextlib.suppress(Exception):
        async with asyncio.timeout(_STOP_SECONDS):
            await stopping


def authority(url: str) -> str | None:
    """`host:port`; None for anything but a web address with a plain host, since a bypass rule takes wildcards."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "ws": 80, "https": 443, "wss": 443}[parts.scheme]
    except (ValueError, KeyError):
        return None
    host = parts.hostname or ""
    if not host[:1].strip(".") or not all(letter.isalnum() or letter in ".-_:" for letter in host):
        return None
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
