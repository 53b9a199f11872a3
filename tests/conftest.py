import contextlib
import fcntl
import os
import re
import shutil
import subprocess

import docker
import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright

from coworld_author.browser.chromium import NoBrowserError, find_browser
from tests.support.needs import BASE_IMAGE, missing
from tests.support.specimen import SPECIMEN


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="Rewrite the reports in tests/snapshots.")
    parser.addoption("--long", action="store_true", help="Also run the tests that are marked `long`, as CI=true does.")


def pytest_configure():
    # The tests start the command hundreds of times, and each start would compile it and its packages anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def runs_long_tests(config):
    return config.getoption("--long") or os.environ.get("CI") == "true" or config.getoption("markexpr") == "long"


def pytest_terminal_summary(terminalreporter, config):
    if not runs_long_tests(config):
        terminalreporter.write_line("Tests that are marked `long` were left out, unless named. --long runs them too.")


@pytest.hookimpl(tryfirst=True)  # Before `-m` reads the markers.
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long"):
            item.add_marker("slow")
        # A test gets an engine or a browser only through a fixture, so these markers cannot be forgotten.
        for fixture, marker in (("docker_engine", "docker"), ("browser_path", "browser")):
            if fixture in item.fixturenames:
                item.add_marker(marker)
                item.add_marker("slow")
    # These run one at a time. Together at the front, they keep one worker busy, and no other waits for its turn.
    items.sort(key=lambda item: "both_cores" not in item.fixturenames)
    if not runs_long_tests(config):
        named = {argument.partition("::")[2].partition("[")[0] for argument in config.args}
        left_out = {item for item in items if item.get_closest_marker("long") and item.originalname not in named}
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@contextlib.contextmanager
def alone(tmp_path_factory, name):
    """Hold a lock that all the workers share, and give a shared path of the same name."""
    base = tmp_path_factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with path.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield path


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def docker_engine():
    """A client for a real engine that has the base image."""
    try:
        client = docker.from_env()
        client.images.get(BASE_IMAGE)
    except docker.errors.ImageNotFound:
        missing(f"the base image is not here: docker pull {BASE_IMAGE}")
    except docker.errors.DockerException:
        missing("no Docker engine answers")
    yield client
    client.close()


@pytest.fixture(scope="session")
def specimen_image(docker_engine, tmp_path_factory):
    """The specimen's image, built once however many workers ask."""
    with alone(tmp_path_factory, "specimen-image"):
        command = ["docker", "build", "-q", "--platform", "linux/amd64", "-t", "coworld-author-specimen", str(SPECIMEN)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def both_cores(tmp_path_factory):
    """For a whole certification in containers, which keeps a small machine busy by itself: one runs at a time."""
    with alone(tmp_path_factory, "both-cores"):
        yield


@pytest.fixture(scope="session")
def browser_path():
    try:
        return find_browser()
    except NoBrowserError as error:
        return missing(error.message)


@pytest.fixture
def browser_page(browser_path):
    """A page in the machine's real browser."""
    # A page that Playwright fetched does not count as local, and would be refused its socket.
    options = {"executable_path": browser_path, "args": ["--disable-features=LocalNetworkAccessChecks"]}
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        page = browser.new_page()
        # Chromium drops its requests whenever another test's container comes or goes. Playwright's own client does not.
        page.route(re.compile(r"^http://(127\.0\.0\.1|localhost):"), _fetch)
        yield page
        page.unroute_all(behavior="ignoreErrors")


def _fetch(route):
    try:
        route.fulfill(response=route.fetch(max_redirects=0))
    except BrowserError:  # The server has gone, which the page may see for itself.
        with contextlib.suppress(BrowserError):
            route.abort()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Fill a folder once, however many workers ask for it."""

    def folder_for(name, fill):
        with alone(tmp_path_factory, name) as folder:
            if not folder.exists():
                folder.mkdir()
                try:
                    with pytest.MonkeyPatch.context() as patch:
                        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
                        fill(folder)
                except BaseException:
                    shutil.rmtree(folder)
                    raise
        return folder

    return folder_for
