import fcntl
import os

import pytest

from tests.support.chromium import require_browser


@pytest.fixture(scope="session")
def browser_path():
    return require_browser()


@pytest.fixture(scope="session")
def made_once(browser_path, tmp_path_factory):
    """Fill a folder once, however many workers ask for it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_for(name, fill):
        with (shared / f"browser-{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            folder = shared / f"browser-{name}"
            if not folder.exists():
                folder.mkdir()
                fill(folder)
        return folder

    return folder_for
