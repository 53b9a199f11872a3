"""The generated GitHub workflow: its lint, and the command that it comes to."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from coworld_author import init_project, new_project
from tests.scaffolding.existing import existing_game, repository
from tests.scaffolding.packages import requirement
from tests.scaffolding.projects import parsed
from tests.support.needs import missing

ODD_FOLDER = "games/it's #1: \U0001f43a $HOME"
RELEASE = "Release, or rehearse a release"


@pytest.fixture
def workflow(request, tmp_path, installed_from):
    """That of `new`; or, given a game's folder in a repository, that of `init`, which here knows its own source."""
    if folder := getattr(request, "param", None):
        installed_from({"url": "https://example.com/tools", "vcs_info": {"vcs": "git", "commit_id": "1" * 40}})
        existing_game(repository(tmp_path / "repository", "trunk") / folder)
        return init_project(tmp_path / "repository" / folder).written[1]
    new_project(tmp_path / "game")
    return tmp_path / "game/.github/workflows/coworld.yml"


each_workflow = pytest.mark.parametrize("workflow", [None, ".", ODD_FOLDER], indirect=True)


@pytest.fixture
def job(workflow):
    return yaml.safe_load(workflow.read_text())["jobs"]["coworld"]


@pytest.fixture
def steps(job):
    return {step["name"]: step for step in job["steps"] if "name" in step}


@pytest.fixture
def release(job, steps, tmp_path):
    """The options that the release step gives our command, on a tag or without one."""
    (tmp_path / "coworld-author").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "coworld-author").chmod(0o755)

    def release(tag):
        env = job["env"] | {"PATH": f"{tmp_path}:{os.defpath}", "RUNNER_TEMP": "/temp", "RELEASE": tag}
        script = ["bash", "-eo", "pipefail", "-c", steps[RELEASE]["run"]]
        arguments = subprocess.check_output(script, env=env, text=True).splitlines()
        assert arguments[0] == "release"
        return parsed(arguments)

    return release


@each_workflow
def test_it_passes_actionlint(workflow):
    if not shutil.which("actionlint"):
        missing("actionlint is not on PATH")
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@each_workflow
def test_only_a_tag_is_given_the_token(steps):
    assert [name for name, step in steps.items() if "secrets." in json.dumps(step)] == [RELEASE]
    assert steps[RELEASE]["env"] == {"COWORLD_AUTHOR_TOKEN": "${{ env.RELEASE && secrets.SOFTMAX_TOKEN || '' }}"}
    assert not any("continue-on-error" in step for step in steps.values())


def test_a_tag_is_released_and_anything_else_is_rehearsed(release):
    names = ("path", "version", "dry_run", "yes", "visibility", "strict")
    assert [release("v1.2.0")[name] for name in names] == [Path("."), "1.2.0", False, True, "private", True]
    assert [release("")[name] for name in names] == [Path("."), None, True, False, "private", True]


def test_the_author_is_told_that_public_is_for_good(workflow):
    for file in (workflow, workflow.parents[2] / "README.md"):
        assert "never be made private again" in " ".join(file.read_text().split())


@each_workflow
def test_the_transcript_is_kept_either_way_and_nothing_private_is_kept_or_printed(steps, release):
    [keep] = [step for step in steps.values() if "upload-artifact" in step.get("uses", "")]
    kept = keep["with"]["path"].replace("${{ runner.temp }}", "/temp").split()
    given = release("1.2.0")
    assert [os.path.relpath(file, given["output_dir"]) for file in kept] == [
        "certification/transcript.html",
        "hosted-checklist.md",
    ]
    assert (keep["if"], given["format_name"]) == ("${{ !cancelled() }}", "github")


@pytest.mark.slow
@pytest.mark.parametrize("has_packages", [False, True])
def test_the_test_step_has_the_projects_own_packages(steps, tmp_path, has_packages):
    if not shutil.which("uv"):
        missing("uv is not on PATH")
    project = tmp_path / "game"
    shutil.rmtree(project / "tests")
    (project / "test_import.py").write_text("import own_engine")
    if has_packages:
        (project / "requirements.txt").write_text(requirement(project))
    env = os.environ | {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable, "UV_CACHE_DIR": str(tmp_path / "uv")}
    done = subprocess.run(["bash", "-c", steps["Test the rules"]["run"]], env=env, cwd=project, capture_output=True)
    assert b"\nRan " in done.stderr
    assert (b"No module named 'own_engine'" in done.stderr) != has_packages


@pytest.mark.parametrize("workflow", [ODD_FOLDER], indirect=True)
def test_an_adopted_game_is_built_in_its_folder_and_released_by_its_own_tags(workflow, steps, release):
    document = yaml.safe_load(workflow.read_text())
    template = document["jobs"]["coworld"]["env"]["GAME"]
    assert (workflow.parents[2] / document["defaults"]["run"]["working-directory"] / template).is_file()
    # YAML 1.1 reads the key `on` as true.
    assert document[True]["push"] == {"branches": ["trunk"], "tags": ["night-watch-v[0-9]*"]}
    given = release("night-watch-v1.2.0")
    assert (given["path"], given["version"], given["strict"]) == (Path(template), "1.2.0", False)
    assert "Test the rules" not in steps


def test_a_built_manifest_is_released_as_it_is_from_a_whole_checkout(tmp_path):
    repository(tmp_path)
    (tmp_path / ".gitmodules").touch()
    (tmp_path / "board.png").touch()
    subprocess.run(["git", "add", "board.png"], cwd=tmp_path, check=True)
    (tmp_path / ".gitattributes").write_text("*.png filter=lfs\n")
    (tmp_path / "coworld_manifest.json").write_text('{"game": {"name": "duel", "version": "1.0"}}')
    job = yaml.safe_load(init_project(tmp_path).written[1].read_text())["jobs"]["coworld"]
    assert job["env"]["GAME"] == "./coworld_manifest.json"
    whole = {"fetch-depth": 0, "submodules": "recursive", "lfs": True}
    assert job["steps"][0]["with"] == {"persist-credentials": False, **whole}
