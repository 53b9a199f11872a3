"""A program or an engine that never answers, or answers only in part, ends in a clear message."""

import os
import threading
from unittest.mock import Mock

import pytest
from docker.errors import APIError, ImageNotFound

from coworld_author.build.project import build_project
from coworld_author.defaults import BUILD_SECONDS_VARIABLE
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.folder import RunRecord
from coworld_author.evidence.terms import Need
from coworld_author.manifest.source import load_source
from coworld_author.runtimes.images import examine_images
from tests.manifest.samples import edited, project, template, write

HANGS = "#!/bin/sh\necho waiting for a lock\nexec sleep 600\n"


@pytest.fixture(autouse=True)
def short_deadline(monkeypatch):
    monkeypatch.setenv(BUILD_SECONDS_VARIABLE, "0.2")


def build(folder, *, with_images):
    document = edited(template(), {"game.replay_viewer": {"bundle": "viewer"}})
    source = load_source(project(folder, document, {"tools/build_replay_viewer.sh": HANGS}))
    build_project(source, folder / "dist", version="1", with_images=with_images, progress=print)


def examine(api):
    run = RunRecord(command="certify")
    examine_images(api, run, {"game:1": [["game"]]}, frozenset({Need.HISTORY}), print)
    return run.images[0]


def test_a_viewer_hook_that_hangs_is_stopped(tmp_path):
    with pytest.raises(CannotJudgeError, match=r"`build_replay_viewer.sh` did not finish within 0.2 s"):
        build(tmp_path, with_images=False)
    assert not (tmp_path / "dist").exists()


def test_a_docker_command_that_hangs_is_stopped(tmp_path, monkeypatch):
    (write(tmp_path / "bin", {"docker": HANGS}) / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(CannotJudgeError, match="`docker version` gave no answer"):
        build(tmp_path / "game", with_images=True)


@pytest.mark.parametrize("given", ["soon", "0", "nan", "inf"])
def test_a_deadline_must_be_a_number(tmp_path, monkeypatch, given):
    monkeypatch.setenv(BUILD_SECONDS_VARIABLE, given)
    with pytest.raises(UsageError, match=BUILD_SECONDS_VARIABLE):
        build(tmp_path, with_images=False)


def test_a_pull_that_hangs_is_left_behind():
    api, over = Mock(), threading.Event()
    api.inspect_image.side_effect = ImageNotFound("no such image")
    api.pull.return_value = iter(over.wait, True)
    with pytest.raises(CannotJudgeError, match="did not finish pulling game:1"):
        examine(api)
    over.set()


def test_a_history_that_cannot_be_read_is_not_known():
    api, config = Mock(), {"Env": ["API_KEY=k7Hq2mZp9Lw4Xc8Rv1Tn"]}
    api.inspect_image.return_value = {"Id": "1", "Size": 1, "Os": "linux", "Architecture": "amd64", "Config": config}
    api.history.side_effect = APIError("500", explanation="snapshot does not exist")
    image = examine(api)
    assert (image.problem, image.history_problem) == (None, "snapshot does not exist")
    assert image.credentials == ["the image setting API_KEY"]
