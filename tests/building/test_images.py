"""Builds on a real engine."""

import json
import os
import shutil
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from coworld_author.build.commands import Finished
from coworld_author.build.errors import BaseImageError, BuildError, build_failure
from coworld_author.build.project import build_project
from coworld_author.cli.project import build_command
from coworld_author.errors import CannotJudgeError
from coworld_author.manifest.source import load_source
from tests.manifest.samples import edited, project, role, template, write
from tests.support.needs import BASE_IMAGE

STAGES = "FROM scratch AS first\nARG MARK\nLABEL mark=$MARK\nFROM first AS second\nLABEL stage=second\n"


@pytest.fixture
def name(docker_engine):
    """A prefix for image names; what a test tags with it is removed afterwards."""
    prefix = f"coworld-author-test-{uuid.uuid4().hex[:8]}"
    yield prefix
    for image in docker_engine.api.images(name=f"{prefix}*"):
        for tag in image["RepoTags"]:
            if tag.startswith(prefix):
                docker_engine.images.remove(tag)


@pytest.fixture
def empty_registry():
    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def build(folder, services, dockerfile="", document=None, progress=print):
    project(folder, document, {"compose.yaml": {"services": services}, "Dockerfile": dockerfile})
    return load_source(build_project(load_source(folder), folder / "dist", version="1", progress=progress)).manifest


def test_images_are_built_once_and_named_by_content(tmp_path, docker_engine, name):
    recipe = {"context": ".", "args": {"MARK": "${COWORLD_TEST_UNSET:-" + name + "}"}, "network": "none"}
    services = {
        "tiny": {"image": f"{name}-game:latest", "build": recipe | {"target": "first"}},
        "twin": {"image": f"{name}-twin", "build": recipe | {"target": "first"}},
        "other": {"image": f"{name}-other", "build": recipe | {"args": [f"MARK={name}-other"]}},
        "unused": {"image": f"{name}-unused", "build": "absent"},
    }
    changes = {"player.0.image": "{{TWIN_IMAGE}}", "grader": [role("grader", "grader", image="{{OTHER_IMAGE}}")]}
    said = []
    manifest = build(tmp_path, services, STAGES, edited(template(), changes), said.append)
    game, twin, other = (docker_engine.images.get(image) for _, image in manifest.images())
    assert manifest.game.runnable.image == f"{name}-game:coworld-{game.id[7:19]}"
    assert manifest.player[0].image == f"{name}-twin:coworld-{twin.id[7:19]}"
    assert (game.id, game.labels, game.attrs["Architecture"]) == (twin.id, {"mark": name}, "amd64")
    assert other.labels == {"mark": f"{name}-other", "stage": "second"}
    assert len(said) == 2

    result = CliRunner().invoke(build_command, [str(tmp_path), "--version", "1"])
    assert result.stdout == f"{tmp_path / 'dist/coworld_manifest.json'}\n"
    assert load_source(tmp_path / "dist").manifest == manifest


def test_an_image_that_is_already_here_needs_no_registry(tmp_path, docker_engine, name):
    base = docker_engine.images.get(BASE_IMAGE)
    base.tag(name)
    image = build(tmp_path, {"tiny": {"image": name}}).game.runnable.image
    assert (image, docker_engine.images.get(image).id) == (f"{name}:coworld-{base.id[7:19]}", base.id)


def test_a_failing_dockerfile_is_the_authors_fault(tmp_path, name):
    with pytest.raises(BuildError, match="service tiny did not build") as caught:
        build(tmp_path, {"tiny": {"image": name, "build": "."}}, f"FROM {BASE_IMAGE}\nRUN echo $((6 * 7))nd; exit 9\n")
    assert "42nd" in caught.value.log
    assert not (tmp_path / "dist").exists()


def test_an_image_that_cannot_be_had_is_not(tmp_path, name, empty_registry):
    absent = f"{empty_registry}/absent:1"
    with pytest.raises(BaseImageError, match=f"base image {absent} of"):
        build(tmp_path, {"tiny": {"image": name, "build": "."}}, f"FROM {absent}\n")
    with pytest.raises(BaseImageError, match="cannot be pulled"):
        build(tmp_path, {"tiny": {"image": absent}})


def test_buildkit_names_a_missing_base_too():
    log = "#2 ERROR: not found\nERROR: failed to solve: base:1: failed to resolve source metadata for a/base:1: gone"
    error = build_failure("tiny", Finished(1, log))
    assert isinstance(error, BaseImageError)
    assert "base image a/base:1 of" in error.message


def test_no_engine_and_no_cli_cannot_be_judged(tmp_path, monkeypatch):
    services = {"tiny": {"image": "tiny", "build": "."}}
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(CannotJudgeError, match="No Docker engine" if shutil.which("docker") else "not on PATH"):
        build(tmp_path, services)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotJudgeError, match="not on PATH"):
        build(tmp_path, services)


def with_compose(folder, monkeypatch, script):
    """Put a `docker` on PATH whose `compose` is `script`, and which is otherwise the real one."""
    wrapper = f'#!/bin/sh\nif [ "$1" = compose ]; then\n{script}\nexit\nfi\nexec "{shutil.which("docker")}" "$@"\n'
    (write(folder, {"docker": wrapper}) / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_other_features_are_named_when_compose_is_absent(tmp_path, monkeypatch, name):
    with_compose(tmp_path / "bin", monkeypatch, "false")
    with pytest.raises(CannotJudgeError, match=r"`build\.secrets`"):
        build(tmp_path, {"tiny": {"image": name, "build": {"secrets": ["key"]}}})
    with pytest.raises(CannotJudgeError, match="`extends`"):
        build(tmp_path, {"tiny": {"extends": "base"}, "base": {"image": name}})


def test_other_features_go_to_compose_when_it_is_there(tmp_path, monkeypatch, name):
    resolved = json.dumps({"services": {"tiny": {"image": name, "build": {"secrets": ["key"]}}}})
    script = f"case \"$4 $5\" in config*) echo '{resolved}';; 'build tiny') docker tag {BASE_IMAGE} {name};; esac"
    with_compose(tmp_path / "bin", monkeypatch, script)
    manifest = build(tmp_path, {"tiny": {"extends": {"file": "base.yaml", "service": "base"}}})
    assert manifest.game.runnable.image.startswith(f"{name}:coworld-")
