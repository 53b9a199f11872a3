"""The package, installed outside the checkout.

Installing needs a package index, so it is done only for the interpreters that COWORLD_TEST_PYTHONS names.
"""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.needs import missing
from tests.support.specimen import REPOSITORY

pytestmark = pytest.mark.long

OLDEST, NEWEST = 0, -1
REMOTE = "https://example.com/coworld-author.git"


def call(*command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("UV_PYTHON", "UV_PROJECT"))}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pushed_clone(folder):
    """A clone of the last commit, which takes REMOTE for its origin. Nothing is fetched from there."""
    call("git", "clone", "-q", REPOSITORY, folder, cwd=folder.parent)
    call("git", "remote", "set-url", "origin", REMOTE, cwd=folder)
    call("git", "update-ref", "refs/remotes/origin/pushed", "HEAD", cwd=folder)
    return call("git", "rev-parse", "HEAD", cwd=folder).strip()


@pytest.mark.parametrize(
    ("source", "interpreter"), [("wheel", OLDEST), ("wheel", NEWEST), ("git", OLDEST), ("git", NEWEST)]
)
def test_new_then_certify(tmp_path, source, interpreter):
    pythons = os.environ.get("COWORLD_TEST_PYTHONS", "").split()
    if not pythons or not shutil.which("uv"):
        missing("install uv, and set COWORLD_TEST_PYTHONS to the oldest and the newest supported interpreter")
    if source == "git":
        pin = f"coworld-author @ git+{REMOTE}@{pushed_clone(tmp_path / 'clone')}"
        requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    else:
        # This builds the wheel from the sdist, so it tries both.
        call("uv", "build", "--out-dir", "dist", REPOSITORY, cwd=tmp_path)
        (requirement,), pin = (tmp_path / "dist").glob("*.whl"), None
    call("uv", "venv", "--python", pythons[interpreter], "env", cwd=tmp_path)
    call("uv", "pip", "install", "--python", "env/bin/python", requirement, cwd=tmp_path)

    command = tmp_path / "env/bin/coworld-author"
    call(command, "new", "game", "--yes", cwd=tmp_path)
    assert (tmp_path / "game/.gitignore").exists()
    assert json.loads((tmp_path / "game/.coworld-author.lock").read_text())["template"].get("requirement") == pin
    assert list(tmp_path.glob("env/lib/*/site-packages/coworld_author/py.typed"))
    assert '"$schema"' in call(command, "explain", "--schema", "report", cwd=tmp_path)
    # The rest of the suite runs on the oldest, so only the newest needs a whole certification.
    extent = [] if (source, interpreter) == ("wheel", NEWEST) else ["--quick"]
    output = call(command, "certify", "game", "--runtime", "process", "--timeout-seconds", "20", *extent, cwd=tmp_path)
    assert " passed" in output
    assert "warn[" not in output
