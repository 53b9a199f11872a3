"""Untouched output, before our strictest certification and the official one."""

import pytest

from coworld_author.judge.registry import all_checks
from coworld_author.scaffold.choices import KINDS, PLAYER_RUNTIMES
from coworld_author.scaffold.project import new_project
from tests.scaffolding.projects import own_tests
from tests.support.command_line import run
from tests.support.oracle import official_certify, oracle_python

NO_VIEWER = [f"--ignore={check.id}" for check in all_checks() if check.id.startswith("replay.viewer-")]
# A kind has one viewer for both runtimes, so it is watched under one of them. The default project's plumbing is the
# example game's, which test_manual.py certifies whole, as test_installing.py does the project itself.
NARROWED = {
    ("turns", "platform-hosted"): ["--quick"],
    ("talk", "game-hosted"): NO_VIEWER,
    ("realtime", "game-hosted"): NO_VIEWER,
}


@pytest.mark.long
@pytest.mark.parametrize("player_runtime", PLAYER_RUNTIMES)
@pytest.mark.parametrize("kind", KINDS)
def test_untouched_output_is_certified(tmp_path, docker_engine, both_cores, player_runtime, kind):
    oracle_python()
    project = tmp_path / f"{kind}-{player_runtime}"
    new_project(project, player_runtime=player_runtime, kind=kind)
    tested = own_tests(project)
    assert tested.returncode == 0, tested.stderr
    built = run("build", project, "--version", "1.0.0")
    assert built.returncode == 0, built.stderr
    manifest = built.stdout.strip()
    narrowed = NARROWED.get((kind, player_runtime), [])
    # The budget is for a machine that other tests are loading.
    ours = run("certify", manifest, "--strict", "--runtime", "docker", "--budget-seconds", 900, *narrowed)
    assert ours.returncode == 0, ours.stdout
    theirs = official_certify(manifest, tmp_path)
    assert theirs.returncode == 0, theirs.stdout + theirs.stderr
