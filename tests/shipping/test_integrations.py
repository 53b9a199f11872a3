"""The GitHub Action and the pre-commit hook."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.needs import missing
from tests.support.specimen import REPOSITORY, write_project

pytestmark = pytest.mark.slow

WITH_OUR_COMMAND = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_the_action_and_the_documented_workflow_pass_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        missing("actionlint is not on PATH")
    (workflow,) = re.findall(r"```yaml\n(on:.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.DOTALL)
    for folder in (".git", ".github/workflows", "action"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", tmp_path / "action")
    # As a local action, so that actionlint reads its inputs.
    (tmp_path / ".github/workflows/use.yml").write_text(re.sub(r"OWNER/coworld-author@\S+", "./action", workflow))
    # actionlint checks expressions and scripts only in workflows, so the action's steps are put in one too.
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "outputs": {name: output["value"] for name, output in action["outputs"].items()}}
    inlined = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"it": {**job, "steps": action["runs"]["steps"]}}}
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(inlined))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_actions_script_gates_on_a_warning_and_gives_its_outputs(tmp_path):
    steps = yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]
    script = next(step["run"] for step in steps if step.get("id") == "certify")
    inputs = {"SELECT": "logs\nresults.scores", "STRICT": "true", "RUNTIME": "process", "ARGUMENTS": "--quick"}
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary"}
    write_project(tmp_path / "my game", "logs-fallbacks")
    env = {**WITH_OUR_COMMAND, **inputs, **runner, "PROJECT": "my game"}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True)
    outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
    assert (done.returncode, outputs["verdict"]) == (1, "fail")
    assert b"::error title=logs.timeouts," in done.stdout
    assert Path(outputs["output-dir"], "transcript.html").exists()
    assert steps[-1]["with"]["path"] == "${{ steps.certify.outputs.output-dir }}/transcript.html"
    assert "logs.timeouts" in (tmp_path / "summary").read_text()


def test_the_hook_watches_a_projects_files_and_fails_on_a_bad_manifest(tmp_path):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    write_project(tmp_path, edit=lambda manifest: manifest.pop("tags"))
    watched = {path.name for path in tmp_path.iterdir() if re.search(hook["files"], f"games/{path.name}")}
    assert watched == {"coworld_manifest_template.json", "compose.yaml", "coworld-author.toml"}
    done = subprocess.run(shlex.split(hook["entry"]), cwd=tmp_path, env=WITH_OUR_COMMAND, capture_output=True)
    assert (done.returncode, b"manifest.tags" in done.stdout) == (1, True)
