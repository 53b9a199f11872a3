"""A project's own packages reach its processes and its image."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coworld_author import CannotJudgeError, UsageError, new_project, run
from coworld_author.manifest.settings import ProcessSettings
from coworld_author.runtimes.requirements import environment_for, requirements_of
from tests.scaffolding.packages import requirement
from tests.support.needs import missing


@pytest.fixture(autouse=True)
def environments(tmp_path, monkeypatch, private_cache):
    for name in ("UV_OFFLINE", "PIP_NO_INDEX"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the cache"))
    return tmp_path / "the cache/coworld-author/environments"


@pytest.fixture
def file(tmp_path):
    if not shutil.which("uv"):
        missing("uv is not on PATH")
    (tmp_path / "requirements.txt").write_text(requirement(tmp_path))
    return tmp_path / "requirements.txt"


def value_in(programs):
    """Started as a game-hosted seat is."""
    code = "import own_engine, websockets; print(own_engine.VALUE)"
    return subprocess.check_output([programs / "python", "-Bsc", code], env={}, text=True).strip()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nothing_is_made_for_the_generated_file(tmp_path, environments, encoding):
    new_project(tmp_path / "game")
    file = requirements_of(tmp_path / "game", ProcessSettings())
    file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert environment_for(file, pytest.fail) is None
    assert not environments.exists()


def test_another_projects_file_counts_only_when_the_settings_name_it(tmp_path):
    (tmp_path / "requirements.txt").write_text("sphinx\n")
    assert requirements_of(tmp_path, ProcessSettings()) is None
    assert requirements_of(tmp_path, ProcessSettings(requirements="requirements.txt")) == tmp_path / "requirements.txt"


def test_a_named_file_that_is_missing_is_refused(tmp_path):
    new_project(tmp_path / "game")
    (tmp_path / "game/coworld-author.toml").write_text('[process]\nenabled = true\nrequirements = "reqs.txt"\n')
    with pytest.raises(UsageError, match=r"reqs\.txt"):
        run(tmp_path / "game", runtime="process")


@pytest.mark.slow
def test_runs_at_once_share_one_installation_and_a_new_comment_keeps_it(file):
    said = []
    with ThreadPoolExecutor() as pool:
        values = list(pool.map(lambda _: value_in(environment_for(file, said.append)), range(3)))
    file.write_text(f"# Ours.\n{file.read_text()}")
    environment_for(file, said.append)
    assert (values, len(said)) == (["first"] * 3, 1)


@pytest.mark.slow
def test_a_rebuilt_wheel_is_installed_again_and_a_long_unused_environment_goes(file):
    file.rename(file.with_name("base.txt"))
    file.write_text("-r base.txt\n")
    old = environment_for(file, print)
    os.utime(old.parent / "ready", (0, 0))
    requirement(file.parent, "second")
    assert value_in(environment_for(file, print)) == "second"
    assert not old.exists()


@pytest.mark.long
def test_pip_installs_where_there_is_no_uv(file, monkeypatch):
    monkeypatch.setenv("PATH", str(file.parent))
    programs = environment_for(file, print)
    assert value_in(programs) == "first"
    assert (programs / "pip").exists()


def test_a_failure_names_its_cause_and_keeps_no_environment(file, environments):
    file.write_text("./wheels/gone-1.0-py3-none-any.whl\n")
    with pytest.raises(CannotJudgeError, match=r"(?s)requirements\.txt names could not be installed.*gone-1\.0"):
        environment_for(file, print)
    assert [path for path in environments.iterdir() if path.is_dir()] == []


@pytest.mark.slow
@pytest.mark.parametrize("player_runtime", ["platform-hosted", "game-hosted"])
def test_the_game_and_its_seats_import_the_package(tmp_path, player_runtime):
    project = tmp_path / "game"
    new_project(project, player_runtime=player_runtime)
    (project / "requirements.txt").write_text(requirement(project))
    uses = {"rules": "import os; assert os.system('own-engine') == 0", "baseline": "import own_engine"}
    if player_runtime == "game-hosted":  # A seat imports the rules too, and may start no program.
        uses["rules"] = "import own_engine"
    for name, line in uses.items():
        with (project / f"game/{name}.py").open("a") as source:
            source.write(f"\n{line}\n")
    report = run(project, runtime="process")
    assert report.exit_code() == 0
    [results] = Path(report.output_dir).glob("episodes/*/results.json")
    assert set(json.loads(results.read_text())["fallbacks"]) == {0}


@pytest.mark.parametrize("has_file", [True, False])
def test_the_image_has_the_package_and_builds_without_the_file(docker_engine, tmp_path, has_file):
    new_project(tmp_path)
    if has_file:
        (tmp_path / "requirements.txt").write_text(requirement(tmp_path))
    else:
        (tmp_path / "requirements.txt").unlink()
    # The later steps only copy the game, and each takes seconds.
    first_steps, rest = (tmp_path / "Dockerfile").read_text().split("COPY plumbing plumbing")
    assert "pip" not in rest
    (tmp_path / "Dockerfile").write_text(first_steps)
    image = subprocess.check_output(["docker", "build", "-q", tmp_path], text=True).strip()
    try:
        command = ["docker", "run", "--rm", "--network", "none", image, "python", "-c", "import own_engine"]
        assert (subprocess.run(command, capture_output=True).returncode == 0) == has_file
    finally:
        subprocess.run(["docker", "rmi", "--no-prune", image], capture_output=True)
