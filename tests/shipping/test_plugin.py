"""The pytest plugin, loaded through its entry point by a suite of a game's own."""

import subprocess
import sys

import pytest
from junitparser import JUnitXml

from tests.support.specimen import write_project

pytestmark = pytest.mark.slow


def run_suite(folder, source, *arguments):
    (folder / "test_game.py").write_text(source)
    (folder / "pytest.ini").write_text("[pytest]\ncoworld_project = game\n")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", f"--basetemp={folder}/tmp", *arguments]
    done = subprocess.run([*command, "--coworld-runtime=process"], cwd=folder, capture_output=True, text=True)
    cases = [case for suite in JUnitXml.fromfile(str(folder / "out.xml")) for case in suite]
    return {case.name: type(case.result[0]).__name__ if case.result else "Passed" for case in cases}, done.stdout


@pytest.mark.long
def test_each_check_is_a_test_and_an_episode_can_be_played(tmp_path):
    write_project(tmp_path / "game", "no-pages logs-fallbacks")
    source = """
def test_certifies(coworld_check):
    coworld_check.require()

def test_play(coworld_episode):
    episode = coworld_episode(variant="league", seed=3)
    assert episode.results["turns"] == 12 and min(episode.scores) > 0
    assert (episode.folder / "replay").exists()

def test_no_such_variant(coworld_episode):
    coworld_episode(variant="legaue")
"""
    chosen = "contract.pages or results.scores or logs.timeouts or image.platform or test_play or test_no"
    outcomes, output = run_suite(tmp_path, source, "-k", chosen)
    assert outcomes == {
        "test_certifies[image.platform]": "Skipped",
        "test_certifies[contract.pages]": "Failure",
        "test_certifies[results.scores]": "Passed",
        "test_certifies[logs.timeouts]": "Passed",
        "test_play": "Passed",
        "test_no_such_variant": "Failure",
    }
    assert "/client/global answered 404" in output
    assert "CoworldWarning: warn[logs.timeouts]" in output
    assert [path.name for path in (tmp_path / "tmp/coworld-certification/episodes").iterdir()] == ["smoke"]


def test_a_suite_that_does_not_use_it_imports_nothing_more(tmp_path):
    source = """
import sys

def test_modules():
    ours = {name.rpartition(".")[2] for name in sys.modules if name.startswith("coworld_author.")}
    assert ours == {"_version", "pytest_plugin", "errors", "evidence", "terms", "runtimes", "registry"}
    assert not {"pydantic", "docker", "click"} & set(sys.modules)
"""
    assert run_suite(tmp_path, source)[0] == {"test_modules": "Passed"}
