"""The command as a user meets it: exit codes, fallback, signals, leftovers and the output folder."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from coworld_author.runtimes.engine import labels_for
from coworld_author.runtimes.leases import Lease
from tests.support.command_line import COMMAND, run, start, wait_for
from tests.support.needs import missing
from tests.support.specimen import REPOSITORY, write_project

pytestmark = pytest.mark.slow


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def containers_of(engine, tmp_path):
    found = engine.api.containers(all=True, filters={"label": "coworld-author.scratch"})
    return [item for item in found if item["Labels"]["coworld-author.scratch"].startswith(str(tmp_path))]


def start_hanging(tmp_path, name, image=None):
    """Start a run whose game never ends, and wait until its players are in."""
    path = write_project(tmp_path / name, "hangs", image=image)
    out = tmp_path / name / "out"
    process = start("certify", path, "--quick", "--runtime", "docker" if image else "process", "-o", out)
    wait_for((out / "episodes/smoke/logs/policy_agent_1.log").exists)
    return process, out


def test_with_no_engine_a_project_that_opted_in_runs_as_processes(tmp_path, no_engine):
    done = run("certify", write_project(tmp_path), "--quick", env=no_engine)
    assert done.returncode == 0
    assert "local processes" in done.stderr
    assert "PARTIAL" in done.stdout


@pytest.mark.parametrize("runtime", ["auto", "docker"])
def test_with_no_engine_a_bare_manifest_is_not_run(tmp_path, no_engine, runtime):
    path = write_project(tmp_path, image="specimen:latest")
    done = run("certify", path, "--runtime", runtime, "-o", tmp_path / "out", env=no_engine)
    assert done.returncode == 3
    assert "No Docker engine answers" in done.stdout
    assert "Start Docker" in " ".join(done.stdout.split())
    assert json.loads((tmp_path / "out/report.json").read_text())["verdict"] == "partial"


@pytest.mark.parametrize(
    ("env", "says"),
    [
        ({"DOCKER_HOST": "ssh://builder.invalid"}, "on another machine"),
        ({"DOCKER_HOST": "", "DOCKER_CONTEXT": "no-such-context"}, "no Docker context named"),
    ],
)
def test_an_engine_that_cannot_work_is_refused_with_the_reason(tmp_path, env, says):
    done = run("certify", write_project(tmp_path), env=env)
    assert done.returncode == 3
    assert says in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["nowhere"], "does not exist"),
        (["--select", "results.score"], "Did you mean results.scores?"),
        (["--jobs", "0"], "above 0"),
        (["--timeout-seconds", "nan"], "above 0"),
        (["--secret-env", "sk-typed-without-a-name"], "number 1"),
        (["--runtime", "process", "--scenario", "smoek"], "Did you mean smoke?"),
        (["--output-dir", "compose.yaml"], "is a file"),
    ],
)
def test_wrong_usage_is_exit_2(tmp_path, arguments, says):
    done = run("certify", *arguments, cwd=write_project(tmp_path))
    assert done.returncode == 2
    assert says in done.stderr
    assert "sk-typed" not in done.stderr


def test_the_output_folder_keeps_what_we_did_not_write(tmp_path):
    out = tmp_path / "out"
    arguments = ["certify", write_project(tmp_path / "game"), "--quick", "--runtime", "process", "-o", out]
    out.mkdir()
    (out / "report.json").write_text("mine")
    assert run(*arguments).returncode == 2
    (out / "report.json").rename(out / "notes.txt")
    assert run(*arguments).returncode == 0
    (out / "episodes/smoke/sketch.png").write_text("mine")
    shutil.copytree(out / "episodes/smoke", out / "episodes/saved")
    assert run(*arguments).returncode == 0
    assert (out / "notes.txt").read_text() == (out / "episodes/smoke/sketch.png").read_text() == "mine"
    assert (out / "episodes/saved/results.json").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_clears_up_and_leaves_a_partial_report(tmp_path, own_cache, docker_engine, specimen_image, number):
    process, out = start_hanging(tmp_path, "game", specimen_image)
    process.send_signal(number)
    _, errors = process.communicate(timeout=90)
    assert (process.returncode, "Traceback" in errors) == (3, False)
    assert containers_of(docker_engine, tmp_path) == []
    report = json.loads((out / "report.json").read_text())
    assert (report["verdict"], report["episodes"][0]["ending"]) == ("partial", "interrupted")
    assert (out / "transcript.html").exists()


def test_clean_removes_a_killed_runs_containers_and_spares_a_live_run(
    tmp_path, own_cache, docker_engine, specimen_image
):
    live, _ = start_hanging(tmp_path, "live", specimen_image)
    try:
        spared = wait_for(lambda: len(found := containers_of(docker_engine, tmp_path)) == 3 and found)
        killed, _ = start_hanging(tmp_path, "killed", specimen_image)
        wait_for(lambda: [item["State"] for item in containers_of(docker_engine, tmp_path)] == ["running"] * 6)
        killed.kill()
        killed.communicate()
        assert run("clean").returncode == 0
        wait_for(lambda: {item["Id"] for item in containers_of(docker_engine, tmp_path)} == {c["Id"] for c in spared})
    finally:
        live.terminate()
        live.communicate()


def test_clean_names_a_network_that_the_engine_will_not_remove(docker_engine, specimen_image):
    lease = Lease()
    network = docker_engine.networks.create(f"coworld-author-{lease.run_id}", labels=labels_for(lease))
    stranger = docker_engine.containers.run(specimen_image, ["sleep", "600"], network=network.name, detach=True)
    lease.release()
    try:
        assert f"would not remove the network {network.name}" in run("clean").stderr
    finally:
        stranger.remove(force=True)
        run("clean")


def test_the_next_run_ends_a_killed_runs_processes(tmp_path, own_cache):
    killed, _ = start_hanging(tmp_path, "killed")
    orphans = wait_for(lambda: len(children := psutil.Process(killed.pid).children()) == 3 and children)
    listing = next((tmp_path / "cache").rglob("processes"))
    wait_for(lambda: len(listing.read_text().splitlines()) == 3)
    killed.kill()
    killed.communicate()
    assert run("certify", write_project(tmp_path / "next"), "--quick", "--runtime", "process").returncode == 0
    assert [orphan for orphan in orphans if orphan.is_running() and orphan.status() != "zombie"] == []


def test_a_user_who_is_not_root_can_read_and_delete_everything(docker_engine, specimen_image):
    """The game writes root-owned files of mode 0600, and a folder of mode 0700."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        path = write_project(home / "game", "private-folder artifact", image=specimen_image)
        # The checkout may lie where the other user cannot read it.
        for folder in ("coworld_author", "templates", "schemas"):
            shutil.copytree(REPOSITORY / folder, home / folder)
        as_user = _as_another_user(home) if os.getuid() == 0 else []
        env = {**os.environ, "HOME": name, "XDG_CACHE_HOME": f"{name}/cache"}
        script = '"$@" && cat out/episodes/smoke/results.json && test -z "$(ls -A cache/*/scratch)" && rm -r out cache'
        command = [*as_user, "sh", "-c", script, "sh", *COMMAND, "certify", path, "--quick", "--strict", "-o", "out"]
        done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        assert '"scores"' in done.stdout


def _as_another_user(home):
    group = os.stat("/var/run/docker.sock").st_gid
    os.chown(home, 4321, group)
    prefix = ["setpriv", "--reuid=4321", f"--regid={group}", "--clear-groups"]
    # Through a shell, because setpriv still has root's rights when it opens the program.
    trial = [*prefix, "sh", "-c", '"$@"', "sh", *COMMAND, "--version"]
    if not shutil.which("setpriv") or subprocess.run(trial, cwd=home, capture_output=True).returncode:
        missing("another user cannot run this interpreter")
    return prefix
