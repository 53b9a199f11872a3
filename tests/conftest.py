import docker
import pytest

from tests.support.needs import BASE_IMAGE, missing


def pytest_configure(config):
    config.addinivalue_line("markers", "trips(*check_ids): the test makes these checks fail or warn")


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
