"""The processes of one browser, which Playwright can end only while they still answer."""

import asyncio
import contextlib
import secrets

import psutil

from coworld_author.runtimes.leases import end_process_tree

_POLL_SECONDS = 0.05


class BrowserProcesses:
    """Start the browser with `flag`, which it ignores and which tells it from every other."""

    def __init__(self) -> None:
        self.flag = f"--coworld-author-browser={secrets.token_hex(8)}"
        self.browser: psutil.Process | None = None
        self.driver: psutil.Process | None = None
        self._ended = False

    def find(self) -> None:
        """Playwright's driver is our child, and the browser is the driver's."""
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                for grandchild in child.children():
                    if self.flag in " ".join(grandchild.cmdline()):
                        self.driver, self.browser = child, grandchild
                        return

    def end_browser(self) -> None:
        """Only once, since the id of a process that has ended is given out again."""
        if self.browser is None:
            self.find()
        if self.browser and not self._ended:
            self._ended = True
            end_process_tree(self.browser.pid)

    async def end_driver(self) -> None:
        """Waits for it to be gone, since asyncio complains of a child that outlives the event loop."""
        if self.driver and self.driver.is_running():
            with contextlib.suppress(psutil.Error):
                self.driver.kill()
            while self.driver.is_running():
                await asyncio.sleep(_POLL_SECONDS)
            await asyncio.sleep(_POLL_SECONDS)
