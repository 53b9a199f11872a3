"""The package, installed outside the checkout.

Installing needs a package index, so it is done only for the interpreters that COWORLD_TEST_PYTHONS names.
"""

import os
import shutil
import subprocess

import pytest

from tests.support.needs import missing
from tests.support.specimen import REPOSITORY

pytestmark = pytest.mark.slow


def call(*command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("UV_PYTHON", "UV_PROJECT"))}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("source", "interpreter"), [("wheel", 0), ("wheel", -1), ("sdist", -1), ("git", 0)])
def test_new_then_certify(tmp_path, source, interpreter):
    pythons = os.environ.get("COWORLD_TEST_PYTHONS", "").split()
    if not pythons or not shutil.which("uv"):
        missing("install uv, and set COWORLD_TEST_PYTHONS to the oldest and the newest supported interpreter")
    requirement = f"git+{REPOSITORY.as_uri()}"
    if source != "git":
        call("uv", "build", f"--{source}", "--out-dir", "dist", REPOSITORY, cwd=tmp_path)
        (requirement,) = (tmp_path / "dist").glob("coworld_author*")
    call("uv", "venv", "--python", pythons[interpreter], "env", cwd=tmp_path)
    call("uv", "pip", "install", "--python", "env/bin/python", requirement, cwd=tmp_path)

    command = tmp_path / "env/bin/coworld-author"
    call(command, "new", "game", "--yes", cwd=tmp_path)
    assert (tmp_path / "game/.gitignore").exists()
    assert list(tmp_path.glob("env/lib/*/site-packages/coworld_author/py.typed"))
    assert '"$schema"' in call(command, "explain", "--schema", "report", cwd=tmp_path)
    whole = (source, interpreter) == ("wheel", -1)
    arguments = ["--runtime", "process", "--timeout-seconds", "20", *["--quick"] * (not whole)]
    output = call(command, "certify", "game", *arguments, cwd=tmp_path)
    assert " passed" in output
    assert "warn[" not in output
