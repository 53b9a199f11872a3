import httpx
import pytest

from coworld_author.commands.verify import verify
from coworld_author.hosted import client, following
from coworld_author.hosted.transport import Connections
from tests.hosted.observatory import COW, TOKEN, Observatory
from tests.hosted.played import Played
from tests.hosted.wire import shortcut_to


@pytest.fixture(scope="session")
def played(made_once):
    return Played(made_once("hosted-episodes", Played.play))


@pytest.fixture(autouse=True)
def own_credentials(tmp_path, monkeypatch):
    """No test reads the real credential file, or a project's settings."""
    monkeypatch.setenv("SOFTMAX_CONFIG_DIR", str(tmp_path / "softmax"))
    monkeypatch.setenv("COWORLD_AUTHOR_TOKEN", TOKEN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(following, "FIRST_POLL_SECONDS", 0.001)


@pytest.fixture
def observatory(played):
    stand_in = Observatory(played)
    yield stand_in
    stand_in.close()


@pytest.fixture
def no_sockets(observatory, monkeypatch):
    """Sockets are half the cost of a run."""
    transport = shortcut_to(observatory.api, observatory.storage)
    monkeypatch.setattr(Connections, "_new_pool", lambda _: httpx.AsyncClient(transport=transport))


@pytest.fixture
def ordinary(observatory):
    return observatory.add_request()


@pytest.fixture
def seeded(observatory):
    return observatory.add_request(seeded=True)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def verified(observatory, out):
    """Runs `verify` against the stand-in, with no browser unless `ignore` says otherwise."""

    def run(*requests, seeded=None, target=COW, **options):
        options = {"ignore": ["hosted.viewer"], "output_dir": out, "server": observatory.url, **options}
        ids = [request.id for request in requests]
        return verify(target, requests=ids, seeded_requests=[seeded.id] if seeded else [], **options)

    return run
