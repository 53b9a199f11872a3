"""Untouched output, before our strictest certification and the official one."""

import pytest

from coworld_author.scaffold.choices import KINDS, PLAYER_RUNTIMES
from coworld_author.scaffold.project import new_project
from tests.scaffolding.projects import own_tests
from tests.support.command_line import run
from tests.support.oracle import official_certify, oracle_python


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
    # The budget is for a machine that other tests are loading.
    ours = run("certify", manifest, "--strict", "--runtime", "docker", "--budget-seconds", 900)
    assert ours.returncode == 0, ours.stdout
    theirs = official_certify(manifest, tmp_path)
    assert theirs.returncode == 0, theirs.stdout + theirs.stderr
