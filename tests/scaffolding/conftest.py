import pytest

from coworld_author.scaffold import installation


@pytest.fixture(autouse=True)
def installed_from(monkeypatch):
    """Says what the installer recorded. By default nothing, so that no test depends on this checkout's remotes."""

    def record(direct_url):
        monkeypatch.setattr(installation, "_direct_url", lambda: direct_url)

    record(None)
    return record
