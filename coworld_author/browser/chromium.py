"""Finds and starts one browser for a run, whose pages reach only the origins that they are given."""

import asyncio
import contextlib
import importlib
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from coworld_author.errors import CannotJudgeError
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.runtimes.interface import LOOPBACK

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page, ProxySettings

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
_START_SECONDS = 120
_STOP_SECONDS = 15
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
    """There is no browser, or it does not start."""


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
    for folder in (Path("/Applications"), Path.home() / "Applications"):
        yield from (f"{folder}/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS)


def install_command() -> str:
    if sys.platform == "darwin":
        return "brew install --cask google-chrome"
    return next((line for tool, line in _INSTALLERS.items() if shutil.which(tool)), _INSTALLERS["apt-get"])


class Chromium:
    def __init__(self, configured: str | None = None, project: Path | None = None) -> None:
        self._configured, self._project = configured, project
        self._closing = contextlib.AsyncExitStack()
        self._starting: asyncio.Task[Browser] | None = None
        self._room = asyncio.Semaphore(_OPEN_PAGES)
        # The fence is a proxy that never listens. Unlike request routing, it also holds sockets, workers and redirects.
        self._dead_end = self._closing.enter_context(socket.socket())
        self._dead_end.bind((LOOPBACK, 0))
        self.version = ""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._starting:
            # A start that is cancelled half way would leave its processes behind.
            await asyncio.gather(self._starting, return_exceptions=True)
        # A browser that has died cannot be closed, and need not be.
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._closing.aclose(), _STOP_SECONDS)

    def start(self) -> "asyncio.Task[Browser]":
        self._starting = self._starting or asyncio.create_task(self._launch())
        return self._starting

    async def _launch(self) -> "Browser":
        executable = find_browser(self._configured, self._project)
        await asyncio.to_thread(importlib.import_module, "playwright.async_api")
        from playwright.async_api import async_playwright

        try:
            playwright = await self._closing.enter_async_context(async_playwright())
            browser = await playwright.chromium.launch(
                executable_path=executable,
                args=FLAGS,
                proxy=self._fence(()),
                handle_sigint=False,
                timeout=1000 * _START_SECONDS,
            )
        except Exception as error:  # A driver that dies raises a bare Exception.
            raise NoBrowserError(
                f"The browser at {executable} did not start ({first_line(error)}).",
                f"See what `{executable} --headless` says, or get another with `{install_command()}`.",
            ) from None
        self._closing.push_async_callback(browser.close)
        self.version = browser.version
        return browser

    def _fence(self, allowed: Iterable[str]) -> "ProxySettings":
        bypass = ["<-loopback>", *filter(None, map(authority, allowed))]
        return {"server": f"http://{LOOPBACK}:{self._dead_end.getsockname()[1]}", "bypass": ",".join(bypass)}

    @contextlib.asynccontextmanager
    async def page(self, allowed: Iterable[str], width: int, height: int) -> AsyncIterator["Page"]:
        """A page with storage of its own. `allowed` holds origins, or URLs that stand for theirs."""
        browser = await asyncio.shield(self.start())
        async with self._room:
            context = await browser.new_context(
                viewport={"width": width, "height": height}, proxy=self._fence(allowed), accept_downloads=False
            )
            try:
                yield await context.new_page()
            finally:
                with contextlib.suppress(Exception):
                    await asyncio.wait_for(context.close(), _STOP_SECONDS)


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
