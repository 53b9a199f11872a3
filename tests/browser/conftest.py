import pytest

from tests.support.chromium import require_browser


@pytest.fixture(scope="session")
def browser_path():
    return require_browser()


@pytest.fixture(scope="session")
def made_once(browser_path, made_once):
    """What these tests share is made with a browser."""
    return made_once
