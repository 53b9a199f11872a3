import pytest


@pytest.fixture(scope="session")
def made_once(browser_path, made_once):
    """What these tests share is made with a browser."""
    return made_once
