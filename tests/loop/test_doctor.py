"""`doctor`: each lack is named with its fix."""

import json
import socket

import pytest
from click.testing import CliRunner

from coworld_author.cli import main
from coworld_author.commands.doctor import _architecture
from tests.support.needs import BASE_IMAGE
from tests.support.specimen import write_project


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a server that must never be called."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOFTMAX_CONFIG_DIR", str(tmp_path))
    monkeypatch.delenv("COWORLD_AUTHOR_TOKEN", raising=False)
    monkeypatch.setenv("COWORLD_AUTHOR_BROWSER", str(tmp_path / "browser"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(BlockingIOError):
            listener.accept()


def doctor(server, *arguments):
    return CliRunner().invoke(main, ["doctor", "--server", server, *arguments], catch_exceptions=False)


def statuses(done):
    return [(item["id"], item["status"]) for item in json.loads(done.stdout)["checks"]]


def write_browser(folder, script):
    (folder / "browser").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "browser").chmod(0o755)


def test_a_bare_machine_is_told_each_fix(tmp_path, server, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    done = doctor(server)
    assert done.exit_code == 3
    assert done.stdout.count("fix: ") == 3
    assert all(fix in done.stdout for fix in ("Start Docker", "chrom", "softmax login"))
    write_browser(tmp_path, "exit 127")
    assert "does not start" in doctor(server).stdout


def test_a_ready_machine_passes_and_the_token_is_not_shown(tmp_path, server, docker_engine):
    write_browser(tmp_path, "echo Chromium 1.2")
    (tmp_path / "credentials.yaml").write_text(json.dumps({"tokens": {server: "not-for-printing"}}))
    done = doctor(server, "--format", "json")
    found, lines = dict(statuses(done)), ["engine", "architecture", "base-image", "push", "browser", "credential"]
    assert (done.exit_code, list(found)) == (0, lines)
    assert found["push"] == ("warn" if int(docker_engine.version()["Version"].split(".")[0]) < 25 else "pass")
    assert {found[name] for name in ("engine", "browser", "credential")} == {"pass"}
    assert BASE_IMAGE in done.stdout
    assert "not-for-printing" not in done.stdout


def test_a_projects_own_base_images_are_looked_for(tmp_path, server, docker_engine):
    write_project(tmp_path)
    (tmp_path / "compose.yaml").write_text("services: {game: {build: .}}")
    (tmp_path / "Dockerfile").write_text(
        "FROM --platform=linux/amd64 absent-base:1 AS Tools\nFROM tools\nFROM scratch\n"
    )
    done = doctor(server)
    assert (done.exit_code, done.stdout.count("base-image")) == (0, 1)
    assert "docker pull --platform linux/amd64 absent-base:1" in done.stdout
    assert doctor(server, "--strict").exit_code == 3


@pytest.mark.parametrize(("platform", "status"), [("linux/arm64", "warn"), ("windows/amd64", "fail")])
def test_another_architecture_has_its_fix(platform, status):
    assert (_architecture(platform).status, bool(_architecture(platform).remedy)) == (status, True)
