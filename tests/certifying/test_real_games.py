"""Our verdict beside the official one, on whole games."""

import json
import shutil

import pytest

from tests.support.command_line import run
from tests.support.oracle import official_certify, oracle_python
from tests.support.paint_arena import copy_paint_arena
from tests.support.specimen import REPOSITORY


@pytest.mark.long
def test_the_official_certifier_passes_the_example_game(tmp_path, docker_engine):
    oracle_python()
    project = shutil.copytree(REPOSITORY / "example_game", tmp_path / "game")
    built = run("build", project, "--version", "1.0.0").stdout.strip()
    assert built == str(project / "dist/coworld_manifest.json")
    theirs = official_certify(built, tmp_path)
    assert theirs.returncode == 0, theirs.stdout + theirs.stderr
    ours = run("certify", built, "--quick", "--strict", "--runtime", "docker")
    assert ours.returncode == 0, ours.stdout
    assert "All ten steps" in ours.stdout


@pytest.mark.long
def test_paint_arena_passes_the_quick_certification(tmp_path, docker_engine):
    project = copy_paint_arena(oracle_python(), tmp_path / "game", max_ticks=10, tick_rate=60)
    done = run("certify", project, "--quick", "--format", "json", "--output-dir", tmp_path / "out")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (0, "pass"), done.stdout
    assert {step["status"] for step in report["official_steps"]} == {"pass"}
    assert json.loads((tmp_path / "out/report.json").read_text()) == report
    assert not (project / "dist").exists()
