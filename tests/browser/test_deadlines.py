"""A real browser that dies or freezes, and a page that freezes itself."""

import asyncio
import contextlib
import signal

import psutil
import pytest

from coworld_author.browser.chromium import VARIABLE, Chromium, NoBrowserError
from coworld_author.browser.playback import WIDE, Watcher
from coworld_author.browser.replays import StaticViewer, watch_wide
from coworld_author.browser.tab import Target, noting_trouble, open_window
from coworld_author.browser.viewer_host import ViewerHost
from coworld_author.evidence.browser import Visit
from tests.browser.viewers import replay, write_bundle

FOR_EVER = 3600


def run(work):
    """A wait with no deadline fails the test, and does not hang it."""
    return asyncio.run(asyncio.wait_for(work, 120))


def family(browser):
    return [browser.processes.driver, *browser.processes.driver.children(recursive=True)]


def survivors(processes):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, psutil.wait_procs(list(filter(lives, processes)), timeout=2)[1]))


@pytest.mark.long
@pytest.mark.parametrize(
    ("victim", "sent", "says"),
    [
        ("browser", signal.SIGKILL, "The browser"),
        ("browser", signal.SIGSTOP, "gave no answer"),
        ("driver", signal.SIGSTOP, "gave no answer"),
    ],
)
def test_a_browser_that_is_lost_as_its_page_opens_is_this_machines_fault(tmp_path, browser_path, victim, sent, says):
    async def watch():
        async with Chromium() as browser:
            await browser.start()
            browser.answer_seconds, processes = 1, family(browser)
            getattr(browser.processes, victim).send_signal(sent)
            viewer = StaticViewer(write_bundle(tmp_path / "viewer"), replay())
            visits = [await watch_wide(Watcher(browser, FOR_EVER), viewer) for _ in range(2)]
        return [seen["replay"] for seen in visits], processes

    (first, second), processes = run(watch())
    assert says in first.trouble
    assert "this machine's fault" in second.trouble
    assert not first.hung
    assert survivors(processes) == []


@contextlib.asynccontextmanager
async def loaded_page(browser, folder, visit):
    """The tab, and its window. After the load, a page's deadline is short."""
    async with ViewerHost(write_bundle(folder), replay()) as host:
        target = Target(host.url, host.bundle_url, embedded=True)
        with noting_trouble(visit):
            async with open_window(browser, target, WIDE, 60) as window, window.visit(target, visit) as tab:
                await tab.load()
                tab._timeout = 2
                yield tab, window


@pytest.mark.long
def test_a_script_that_never_gives_way_is_told_from_a_renderer_that_is_frozen_or_dead(tmp_path, browser_path):
    spinning, frozen, dead = Visit(), Visit(), Visit()

    async def watch():
        async with Chromium() as browser:
            async with loaded_page(browser, tmp_path / "spinning", spinning) as (tab, window):
                await window.page.frames[1].evaluate("void setTimeout(() => { for (;;); })")
                await asyncio.sleep(0.1)
                await tab.look()
            for visit, sent in ((frozen, signal.SIGSTOP), (dead, signal.SIGKILL)):
                async with loaded_page(browser, tmp_path / sent.name, visit) as (tab, _):
                    for process in family(browser):
                        with contextlib.suppress(psutil.NoSuchProcess):
                            if "--type=renderer" in " ".join(process.cmdline()):
                                process.send_signal(sent)
                    await tab.look()

    run(watch())
    assert [(visit.hung, bool(visit.trouble)) for visit in (spinning, frozen, dead)] == [
        (True, False),
        (False, True),
        (False, True),
    ]


@pytest.mark.long
def test_an_interruption_does_not_wait_for_a_frozen_browser_and_leaves_none_of_it(tmp_path, browser_path):
    processes = []

    async def watch():
        async with Chromium(answer_seconds=FOR_EVER) as browser, browser.page([], *WIDE) as page:
            processes.extend(family(browser))
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            asyncio.current_task().cancel()
            await browser.ask(page.title())

    with pytest.raises(asyncio.CancelledError):
        run(watch())
    assert len(processes) > 2
    assert survivors(processes) == []


@pytest.mark.slow
def test_a_browser_that_never_finishes_starting_is_ended(tmp_path, monkeypatch):
    (tmp_path / "chrome").write_text("#!/bin/sh\nsleep 600\n")
    (tmp_path / "chrome").chmod(0o755)
    monkeypatch.setenv(VARIABLE, str(tmp_path / "chrome"))

    async def start():
        async with Chromium(answer_seconds=1) as browser:
            with pytest.raises(NoBrowserError, match="it gave no answer"):
                await browser.start()
        return [browser.processes.browser, browser.processes.driver]

    assert survivors(run(start())) == []
