"""How the official CLI is installed, started and read. A small program stands in its place."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from coworld_author.errors import CannotJudgeError
from coworld_author.hosted.credentials import token_kept_back
from coworld_author.hosted.official import OfficialCli, RefusedError, failure_of, policy_arguments
from coworld_author.hosted.official_install import OFFICIAL_VERSION, official_python
from coworld_author.manifest.runnables import Player
from tests.hosted.observatory import TOKEN
from tests.support.command_line import wait_for

SERVER = "http://127.0.0.1:9/api"
PROGRAM = """
import json, os, pathlib, sys, time
private = pathlib.Path(os.environ["SOFTMAX_CONFIG_DIR"])
files = {path.name: path.read_text() for path in private.iterdir()}
seen = {"pid": os.getpid(), "folder": str(private), "mode": private.stat().st_mode & 0o777, "files": files}
seen["visible"] = [*sys.argv, *os.environ.values()]
pathlib.Path(sys.prefix, "seeing").write_text(json.dumps(seen))
os.rename(f"{sys.prefix}/seeing", f"{sys.prefix}/seen")
print(files)
time.sleep(600 if "cow_slow" in sys.argv else 0)
"""


def install(home, version=OFFICIAL_VERSION):
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "coworld.py").write_text(PROGRAM)
    (packages / f"coworld-{version}.dist-info").mkdir()
    (packages / f"coworld-{version}.dist-info/METADATA").write_text(f"Name: coworld\nVersion: {version}\n")
    return home / "bin/python"


def test_the_token_and_a_secret_reach_it_only_as_private_files(tmp_path, monkeypatch):
    monkeypatch.setenv("COWORLD_AUTHOR_TOKEN", TOKEN)
    with token_kept_back():
        OfficialCli(install(tmp_path / "env"), SERVER, TOKEN, tmp_path, 60).put_secret("cow_1", "key", b"hunter2")
    seen, log = json.loads((tmp_path / "env/seen").read_text()), (tmp_path / "official.log").read_text()
    assert json.loads(seen["files"]["credentials.yaml"]) == {"tokens": {SERVER: TOKEN}}
    assert (seen["files"]["secret"], seen["mode"], Path(seen["folder"]).exists()) == ("hunter2", 0o700, False)
    assert "credentials.yaml" in log
    assert [text for text in (*seen["visible"], log) if TOKEN in text or "hunter2" in text] == []


@pytest.mark.slow
def test_it_ends_and_its_files_go_when_the_release_is_killed(tmp_path):
    script = "import sys, pathlib; from coworld_author.hosted.official import OfficialCli as C; a = sys.argv\n"
    script += "C(a[1], a[2], 'usr_1', pathlib.Path(a[3]), 600).retry_certification('cow_slow')"
    with subprocess.Popen([sys.executable, "-c", script, install(tmp_path / "env"), SERVER, tmp_path]) as parent:
        wait_for((tmp_path / "env/seen").exists)
        parent.kill()
    OfficialCli(Path(), SERVER, TOKEN, tmp_path, 1).await_earlier_call()
    assert not Path(json.loads((tmp_path / "env/seen").read_text())["folder"]).exists()


def test_a_given_interpreter_must_have_the_pinned_version(tmp_path, monkeypatch):
    for python, message in ((install(tmp_path / "old", "0.1.2"), "has coworld 0.1.2"), ("nowhere", "not an interp")):
        monkeypatch.setenv("COWORLD_AUTHOR_OFFICIAL_PYTHON", str(python))
        with pytest.raises(CannotJudgeError, match=message):
            official_python(print)


def test_it_is_installed_once_and_again_after_a_failure(tmp_path, monkeypatch):
    install(tmp_path / "made")
    (uv := tmp_path / "uv").write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n'
        f'if [ "$1" = venv ]; then cp -a {tmp_path}/made "$4"; else echo "$TROUBLE"; [ -z "$TROUBLE" ]; fi\n'
    )
    uv.chmod(0o755)
    monkeypatch.delenv("COWORLD_AUTHOR_OFFICIAL_PYTHON", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TROUBLE", "no route to https://name:password@packages.test/simple")
    with pytest.raises(CannotJudgeError, match="could not be installed: no route") as raised:
        official_python(print)
    assert "password" not in raised.value.message
    monkeypatch.delenv("TROUBLE")
    assert official_python(print) == official_python(print)
    assert (tmp_path / "calls").read_text().count(f"coworld=={OFFICIAL_VERSION}") == 2


@pytest.mark.parametrize(
    ("code", "output", "kind"),
    [
        (2, "Hosted certification: failed", RefusedError),
        (3, "Hosted certification: failed", CannotJudgeError),
        (1, "httpx.HTTPStatusError: HTTP 409: that version exists", RefusedError),
        (1, "httpx.HTTPStatusError: Server error '503 Service Unavailable'", CannotJudgeError),
        (1, "httpx.ConnectError: refused", CannotJudgeError),
        (1, "  in certify_coworld\nValueError: The game wrote no results", RefusedError),
        (1, "  in certify_coworld\nRuntimeError: Cannot connect to the Docker daemon", CannotJudgeError),
    ],
)
def test_whose_fault_a_failure_is(code, output, kind):
    error = failure_of("upload-coworld", code, output)
    assert type(error) is kind
    assert output.splitlines()[-1] in error.message


@pytest.mark.parametrize(("limit", "passed"), [("500m", []), ("2", ["--cpu-limit=2"])])
def test_a_policy_starts_as_its_bundled_player_does(limit, passed):
    player = {"id": "a", "name": "A", "type": "player", "description": "A", "image": "a:1", "run": ["python", "-m"]}
    player |= {"env": {"COWORLD_LLM_ENABLED": "true", "STYLE": "bold"}, "resources": {"limits": {"cpu": limit}}}
    expected = ["--use-llm", *passed, "--secret-env=STYLE=bold", "--run=python", "--run=-m", "--", "a:1"]
    assert policy_arguments(Player.model_validate(player), Path()) == expected


@pytest.mark.parametrize(("flag", "is_given"), [("true", True), ("True", False)])
def test_a_policy_gets_a_model_only_where_its_bundled_player_would(flag, is_given, tmp_path):
    player = Player(id="p", name="P", description="Plays.", type="player", image="p", env={"COWORLD_LLM_ENABLED": flag})
    assert ("--use-llm" in policy_arguments(player, tmp_path)) == is_given
