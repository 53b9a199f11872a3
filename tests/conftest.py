import fcntl
import subprocess

import docker
import pytest

from tests.support.needs import BASE_IMAGE, missing
from tests.support.specimen import SPECIMEN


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


@pytest.fixture(scope="session")
def specimen_image(docker_engine, tmp_path_factory):
    """The specimen's image, built once however many workers ask."""
    with (tmp_path_factory.getbasetemp().parent / "specimen.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = ["docker", "build", "-q", "--platform", "linux/amd64", "-t", "coworld-author-specimen", str(SPECIMEN)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
