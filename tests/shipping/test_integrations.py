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

from tests.scaffolding.projects import parsed
from tests.support.needs import missing
from tests.support.specimen import REPOSITORY, write_project

pytestmark = pytest.mark.slow

WITH_OUR_COMMAND = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_the_action_and_the_documented_workflow_pass_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        missing("actionlint is not on PATH")
    workflows = re.findall(r"```yaml\n(on:.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.DOTALL)
    for folder in (".git", ".github/workflows", "action"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", tmp_path / "action")
    # As a local action, so that actionlint reads its inputs.
    assert workflows
    for number, workflow in enumerate(workflows):
        local = re.sub(r"OWNER/coworld-author@\S+", "./action", workflow)
        (tmp_path / f".github/workflows/use-{number}.yml").write_text(local)
    # actionlint checks expressions and scripts only in workflows, so the action's steps are put in one too.
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "outputs": {name: output["value"] for name, output in action["outputs"].items()}}
    job["env"] = {"COWORLD_AUTHOR_TOKEN": ""}
    inlined = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"it": {**job, "steps": action["runs"]["steps"]}}}
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(inlined))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def run_the_action(folder, path=WITH_OUR_COMMAND["PATH"], **inputs):
    """The ended script, its outputs, and the files that it would keep."""
    steps = yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]
    assert steps[-1]["with"]["path"] == "${{ steps.certify.outputs.public }}"
    script = next(step["run"] for step in steps if step.get("id") == "certify")
    runner = {"RUNNER_TEMP": str(folder), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary"}
    env = {**os.environ, "PATH": path, "VERSION": "", "STRICT": "true", "PROJECT": "my game", **inputs, **runner}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env, capture_output=True)
    before, kept, after = re.split(r"(?m)^(?:public<<)?END\n", (folder / "outputs").read_text())
    return done, dict(line.split("=", 1) for line in (before + after).splitlines()), kept.splitlines()


def test_the_actions_script_gates_on_a_warning_and_gives_its_outputs(tmp_path):
    write_project(tmp_path / "my game", "logs-fallbacks")
    done, outputs, kept = run_the_action(
        tmp_path, SELECT="logs\nresults.scores", RUNTIME="process", ARGUMENTS="--quick"
    )
    assert (done.returncode, outputs["verdict"]) == (1, "fail")
    assert b"::error title=logs.timeouts," in done.stdout
    assert kept == [f"{outputs['output-dir']}/transcript.html"]
    assert Path(kept[0]).exists()
    assert "logs.timeouts" in (tmp_path / "summary").read_text()


@pytest.mark.parametrize("visibility", ["", "private"])
def test_given_a_version_the_action_releases_and_keeps_nothing_private(tmp_path, visibility):
    (tmp_path / "coworld-author").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "coworld-author").chmod(0o755)
    done, outputs, kept = run_the_action(
        tmp_path, f"{tmp_path}:{os.defpath}", VERSION="v1.2.0", VISIBILITY=visibility, ARGUMENTS="--episodes 2"
    )
    given = parsed(done.stdout.decode().splitlines())
    assert (given["path"], given["version"], given["visibility"]) == (Path("my game"), "1.2.0", visibility or None)
    assert (given["yes"], given["strict"], given["episodes"], given["format_name"]) == (True, True, 2, "github")
    assert [os.path.relpath(file, outputs["output-dir"]) for file in kept] == [
        "certification/transcript.html",
        "hosted-checklist.md",
    ]


def test_the_hook_watches_a_projects_files_and_fails_on_a_bad_manifest(tmp_path):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    write_project(tmp_path, edit=lambda manifest: manifest.pop("tags"))
    watched = {path.name for path in tmp_path.iterdir() if re.search(hook["files"], f"games/{path.name}")}
    assert watched == {"coworld_manifest_template.json", "compose.yaml", "coworld-author.toml"}
    done = subprocess.run(shlex.split(hook["entry"]), cwd=tmp_path, env=WITH_OUR_COMMAND, capture_output=True)
    assert (done.returncode, b"manifest.tags" in done.stdout) == (1, True)
