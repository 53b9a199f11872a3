"""The generated GitHub workflow: its lint, its order, and the commands that its steps come to."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from coworld_author.scaffold.project import new_project
from tests.scaffolding.projects import parsed
from tests.support.needs import missing

MANIFEST = "dist/coworld_manifest.json"
# Stands in for both tools, since the platform cannot be reached: it records its arguments and prints an id.
RECORDER = f"""#!{sys.executable} -S
import json, os, sys
print(json.dumps(sys.argv[1:]), file=open(os.environ["RUNNER_TEMP"] + "/calls", "a"))
print("Upload complete: game:1.2.0\\nCoworld: cow_1\\nCanonical: no")
"""


@pytest.fixture
def workflow(tmp_path):
    new_project(tmp_path / "game")
    return tmp_path / "game/.github/workflows/coworld.yml"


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


def test_it_passes_actionlint(workflow):
    if not shutil.which("actionlint"):
        missing("actionlint is not on PATH")
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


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
