"""The generated GitHub workflow: its lint, its order, and the commands that its steps come to."""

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

MANIFEST = "dist/coworld_manifest.json"
ODD_FOLDER = "games/it's #1: \U0001f43a $HOME"
# Stands in for both tools, since the platform cannot be reached: it records its arguments and prints an id.
RECORDER = f"""#!{sys.executable} -S
import json, os, sys
print(json.dumps(sys.argv[1:]), file=open(os.environ["RUNNER_TEMP"] + "/calls", "a"))
print("Upload complete: game:1.2.0\\nCoworld: cow_1\\nCanonical: no")
"""


@pytest.fixture
def workflow(request, tmp_path):
    """That of `new`; or, given a game's folder in a repository, that of `init`."""
    if folder := getattr(request, "param", None):
        existing_game(repository(tmp_path / "repository", "trunk") / folder)
        return init_project(tmp_path / "repository" / folder).written[1]
    new_project(tmp_path / "game")
    return tmp_path / "game/.github/workflows/coworld.yml"


each_workflow = pytest.mark.parametrize("workflow", [None, ".", ODD_FOLDER], indirect=True)


@pytest.fixture
def steps(workflow):
    [job] = yaml.safe_load(workflow.read_text())["jobs"].values()
    assert job["env"]["MANIFEST"] == MANIFEST
    return {step["name"]: step for step in job["steps"] if "name" in step}


@pytest.fixture
def calls(steps, tmp_path):
    for tool in ("coworld-author", "uvx"):
        (tmp_path / tool).write_text(RECORDER)
        (tmp_path / tool).chmod(0o755)

    def calls(name, **env):
        env |= {"PATH": f"{tmp_path}:{os.defpath}", "RUNNER_TEMP": str(tmp_path), "MANIFEST": MANIFEST}
        (tmp_path / "calls").write_text("")
        subprocess.run(["bash", "-eo", "pipefail", "-c", steps[name]["run"]], env=env, cwd=tmp_path, check=True)
        return [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]

    return calls


@each_workflow
def test_it_passes_actionlint(workflow):
    if not shutil.which("actionlint"):
        missing("actionlint is not on PATH")
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@each_workflow
def test_only_a_certified_release_is_uploaded_and_the_transcript_is_kept_either_way(steps):
    order = ["Build", "Certify", "Keep the transcript", "Upload", "Verify"]
    assert [name for name in steps if name in order] == order
    # A condition with no status function still requires every earlier step to have passed.
    conditions = [None, None, "${{ !cancelled() }}", "env.RELEASE", "env.RELEASE"]
    assert [steps[name].get("if") for name in order] == conditions
    assert not any("continue-on-error" in step for step in steps.values())
    assert [name for name, step in steps.items() if "secrets." in json.dumps(step)] == ["Upload"]


def test_the_built_manifest_is_certified_and_then_uploaded(calls, tmp_path):
    assert [parsed(*calls("Build", RELEASE=tag))["version"] for tag in ("", "v1.2.0")] == [None, "1.2.0"]
    certify = parsed(*calls("Certify"))
    assert (certify["path"], certify["strict"], certify["runtime"]) == (Path(MANIFEST), True, "docker")
    uploads = calls("Upload", OFFICIAL="coworld", SOFTMAX_TOKEN="token", GITHUB_OUTPUT="outputs")
    assert [call[2:5] for call in uploads] == [
        ["softmax", "set-token", "token"],
        ["coworld", "upload-coworld", MANIFEST],
    ]
    assert uploads[1][5:7] == ["--visibility", "private"]
    assert (tmp_path / "outputs").read_text() == "id=cow_1\n"


def test_the_author_is_told_that_public_is_for_good(workflow):
    for file in (workflow, workflow.parents[2] / "README.md"):
        assert "never be made private again" in " ".join(file.read_text().split())


@each_workflow
def test_nothing_private_is_kept_or_printed(steps, calls):
    kept = [step["with"]["path"] for step in steps.values() if "upload-artifact" in step.get("uses", "")]
    assert [Path(path).name for path in kept] == ["transcript.html", "hosted-checklist.md"]
    assert Path(kept[0]).parent.name == "certification"
    assert parsed(*calls("Verify", COWORLD_ID="cow_1", POLICY=""))["format_name"] == "github"


@pytest.mark.parametrize("policy", ["", "my baseline:v1"])
def test_verify_spends_credits_only_when_a_policy_is_named(calls, policy):
    [arguments] = calls("Verify", COWORLD_ID="cow_1", POLICY=policy)
    assert parsed(arguments)["wait"]
    assert arguments[:4] == ["verify", "cow_1", "--manifest", MANIFEST]
    assert ("--run" in arguments, policy in arguments) == (bool(policy), bool(policy))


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
def test_an_adopted_game_is_built_in_its_folder_and_released_by_its_own_tags(workflow, steps, calls):
    document = yaml.safe_load(workflow.read_text())
    template = document["jobs"]["coworld"]["env"]["TEMPLATE"]
    assert (workflow.parents[2] / document["defaults"]["run"]["working-directory"] / template).is_file()
    # YAML 1.1 reads the key `on` as true.
    assert document[True]["push"] == {"branches": ["trunk"], "tags": ["night-watch-v[0-9]*"]}
    build = parsed(*calls("Build", TEMPLATE=template, RELEASE="night-watch-v1.2.0"))
    assert (build["path"], build["version"]) == (Path(template), "1.2.0")
    assert not parsed(*calls("Certify"))["strict"]
    assert "Test the rules" not in steps


def test_a_built_manifest_is_certified_as_it_is_from_a_whole_checkout(tmp_path):
    repository(tmp_path)
    (tmp_path / ".gitmodules").touch()
    (tmp_path / "board.png").touch()
    subprocess.run(["git", "add", "board.png"], cwd=tmp_path, check=True)
    (tmp_path / ".gitattributes").write_text("*.png filter=lfs\n")
    (tmp_path / "coworld_manifest.json").write_text('{"game": {"name": "duel", "version": "1.0"}}')
    job = yaml.safe_load(init_project(tmp_path).written[1].read_text())["jobs"]["coworld"]
    assert job["env"]["MANIFEST"] == "./coworld_manifest.json"
    assert "Build" not in [step.get("name") for step in job["steps"]]
    assert job["steps"][0]["with"] == {"persist-credentials": False, "submodules": "recursive", "lfs": True}
