import functools
import os
import shutil
from pathlib import Path

import pytest

import coworld_author
from coworld_author.commands.releasing import certifying, package, preflight
from coworld_author.hosted import client, following
from coworld_author.hosted.official import OfficialCli
from tests.hosted.observatory import TOKEN
from tests.hosted.played import Played
from tests.releasing import quick
from tests.standin.platform import Platform
from tests.standin.runners import SavedEpisodes


@pytest.fixture(scope="session")
def played(made_once):
    return Played(made_once("hosted-episodes", Played.play))


@pytest.fixture
def platform(played):
    with Platform(SavedEpisodes(played)) as stand_in:
        yield stand_in


@pytest.fixture
def project(tmp_path, made_once):
    made = made_once("released-project", lambda folder: coworld_author.new_project(folder / "tally", seats=2))
    return shutil.copytree(made / "tally", tmp_path / "tally")


@pytest.fixture
def no_engine(tmp_path, monkeypatch):
    (docker := tmp_path / "docker").write_text(quick.DOCKER)
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("ARCHIVED", "index.json")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


@pytest.fixture
def release(project, platform, no_engine, tmp_path, monkeypatch):
    """Releases version 1.0.0 into `out`, with all real but the images and the official CLI."""
    monkeypatch.setenv("COWORLD_AUTHOR_TOKEN", TOKEN)
    monkeypatch.setenv("SOFTMAX_CONFIG_DIR", str(tmp_path / "softmax"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(following, "FIRST_POLL_SECONDS", 0.001)
    monkeypatch.setattr(package, "build_project", quick.build_without_images)
    monkeypatch.setattr(certifying, "certify", functools.partial(certifying.certify, runtime="process"))
    monkeypatch.setattr(preflight, "official_python", lambda say: Path("python"))
    monkeypatch.setattr(OfficialCli, "_run", quick.run_as_the_official_cli)
    usual = {"version": "1.0.0", "visibility": "private", "confirm": True, "output_dir": "out", "episodes": 2}
    return functools.partial(coworld_author.release, project, server=platform.url, select=quick.CHECKS, **usual)
