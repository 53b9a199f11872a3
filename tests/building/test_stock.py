"""Our images and cached runs are bounded, and `clean` removes only what is ours and not needed.

Each test has a cache of its own, so `clean` knows of no image but the test's.
"""

import contextlib
import shutil

import pytest

from coworld_author.build import stock
from coworld_author.evidence.output import KEPT_RUNS, ORDERS, OutputFolder, runs_folder
from tests.building.test_images import build, name
from tests.support.command_line import run

__all__ = ["name"]


@pytest.fixture(autouse=True)
def own_cache(private_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def build_version(folder, name, version):
    dockerfile = f"FROM scratch\nLABEL mark={name}-{version}\n"
    return build(folder, {"tiny": {"image": name, "build": "."}}, dockerfile).game.runnable.image


def tags(engine, name):
    return {tag for image in engine.api.images(name=name) for tag in image["RepoTags"]}


def test_old_builds_go_unless_a_run_or_a_dist_needs_them(tmp_path, docker_engine, name, monkeypatch):
    monkeypatch.setattr(stock, "KEPT_PER_NAME", 1)
    released = build_version(tmp_path / "other", name, 0)
    playing = build_version(tmp_path / "game", name, 1)
    with contextlib.closing(stock.ImageHold()) as hold:
        hold.narrow_to([playing])
        _, previous, newest = (build_version(tmp_path / "game", name, version) for version in (2, 3, 4))
    assert tags(docker_engine, name) == {released, playing, previous, newest, f"{name}:latest"}


def test_clean_removes_our_images_and_says_which_it_kept(tmp_path, docker_engine, name):
    theirs = f"{name}:coworld-0123456789ab"
    docker_engine.images.get(build_version(tmp_path / "game", name, 0)).tag(theirs)
    playing, current = (build_version(tmp_path / "game", name, version) for version in (1, 2))
    with contextlib.closing(stock.ImageHold()) as hold:
        assert "a run is preparing" in run("clean", "--images").stderr
        hold.narrow_to([playing])
        done = run("clean", "--images")
    assert "images: 1" in done.stdout
    assert f"Kept {playing}: a run is using it" in done.stderr
    assert f"Kept {current}: {tmp_path}/game/dist/coworld_manifest.json names it" in done.stderr
    shutil.rmtree(tmp_path / "game/dist")
    assert "images: 2" in run("clean", "--images").stdout
    assert tags(docker_engine, name) == {theirs}


def test_old_cached_runs_go_but_not_a_live_or_a_paid_one():
    with OutputFolder(None, "paid") as paid:
        (paid.path / ORDERS).mkdir()
    with OutputFolder(None, "live") as live:
        (runs_folder() / "not-ours").mkdir()
        for _ in range(KEPT_RUNS + 5):
            with OutputFolder(None, "game") as newest:
                pass
    assert len(list(runs_folder().glob("game-*"))) == KEPT_RUNS
    assert all(folder.exists() for folder in (paid.path, live.path, newest.path, runs_folder() / "not-ours"))
