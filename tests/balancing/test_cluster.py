"""A real Dask scheduler and real worker processes, on loopback."""

import contextlib
import json
import os
import pickle
import subprocess
import sys
import uuid

import pytest
from distributed import Client

from coworld_author import balance, load_report
from coworld_author.commands.balancing import command
from coworld_author.runtimes.registry import backend_named
from tests.balancing.games import count_rows, project_in, rows_in, slow_project, undisturbed_study
from tests.support.command_line import start, wait_for
from tests.support.needs import BASE_IMAGE
from tests.support.specimen import write_project

pytestmark = pytest.mark.slow


class Dask:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        folder.mkdir()
        described = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", described)
        wait_for(lambda: described.exists() and described.read_text().rstrip().endswith("}"))
        self.address = json.loads(described.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def _start(self, role, *arguments, env=None):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *map(str, arguments), *local],
            cwd=self.folder,
            env={**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache"), **(env or {})},
            stderr=subprocess.DEVNULL,
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def worker(self, name, env=None):
        options = ["--name", name, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        process = self._start("worker", self.address, *options, env=env)
        wait_for(lambda: self._address_of(name))
        return process

    def _address_of(self, name):
        workers = self.client.scheduler_info()["workers"]
        return next((address for address, worker in workers.items() if worker["name"] == name), None)

    def is_playing(self, name):
        return any("play_batch" in key for key in self.client.processing().get(self._address_of(name), ()))


@pytest.fixture
def dask(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Dask(tmp_path / "cluster", stack)


@pytest.mark.long
def test_a_study_that_loses_a_worker_has_the_rows_of_a_local_one(tmp_path, dask, made_once):
    project, out = slow_project(tmp_path / "game"), tmp_path / "out"
    doomed, _ = dask.worker("doomed"), dask.worker("spared")
    with start("balance", project, "--runtime", "process", "--scheduler", dask.address, "-o", out) as study:
        wait_for(lambda: count_rows(out) > 0 and dask.is_playing("doomed"))
        doomed.kill()
        rows_then = count_rows(out)
        printed, progress = study.communicate()
    assert study.returncode == 0 and "Traceback" not in progress, printed + progress
    assert "Playing on 2 workers" in progress and "Playing on 1 worker" in progress
    local = undisturbed_study(made_once)
    assert rows_then < count_rows(out) and rows_in(out) == rows_in(local)
    assert load_report(out).balance == load_report(local).balance and load_report(local).verdict == "pass"


@pytest.mark.long
def test_a_worker_plays_through_the_server_from_its_own_copy_and_gets_no_secret(tmp_path, dask, monkeypatch):
    project = write_project(tmp_path / "game", hosted=True)
    (project / ".env").write_text("KEY=never-sent-1")
    (project / "prod.env").write_text("KEY=never-sent-2")
    (project / ".gitignore").write_text("keys.txt")
    (project / "keys.txt").write_text("never-sent-3")
    monkeypatch.setenv("MY_KEY", "never-sent-4")
    kits, pack_kit = [], command.pack_kit
    monkeypatch.setattr(command, "pack_kit", lambda *given: kits.append(pack_kit(*given)) or kits[-1])
    dask.worker("only")
    options = {"runtime": "process", "episodes": 3, "select": "balance.episodes", "seats": [3]}
    report = balance(project, scheduler=dask.address, output_dir=tmp_path / "out", **options)
    balance(project, output_dir=tmp_path / "local", **options)
    assert report.verdict == "pass" and rows_in(tmp_path / "out") == rows_in(tmp_path / "local")
    sent = pickle.dumps(kits)
    assert b"specimen" in sent and b"never-sent" not in sent
    assert not os.path.isabs(json.loads(kits[0].settings)["process"]["workdir"])


@pytest.mark.long
def test_a_lost_scheduler_ends_the_study_with_what_it_has(tmp_path, dask):
    project, out = slow_project(tmp_path / "game"), tmp_path / "out"
    dask.worker("only")
    with start("balance", project, "--runtime", "process", "--scheduler", dask.address, "-o", out) as study:
        wait_for(lambda: count_rows(out) > 0)
        dask.client.close()
        dask.scheduler.kill()
        _, progress = study.communicate()
    report = load_report(out)
    assert (study.returncode, "Traceback" in progress) == (3, False), progress
    assert "stopped answering" in report.obstacle and report.balance.episodes == count_rows(out) > 0


def test_a_scheduler_that_is_not_there_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("coworld_author.commands.balancing.cluster._CONNECTING_SECONDS", 1)
    report = balance(project_in(tmp_path / "game"), runtime="process", scheduler="tcp://127.0.0.1:9")
    assert report.exit_code() == 3 and "No Dask scheduler answers at tcp://127.0.0.1:9" in report.obstacle


def test_a_worker_with_no_engine_is_named_and_no_game_is_blamed(tmp_path, dask, specimen_image):
    dask.worker("bare", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    report = balance(write_project(tmp_path / "game", image=specimen_image), scheduler=dask.address)
    assert (report.exit_code(), report.balance.episodes) == (3, 0)
    assert "The worker tcp://127.0.0.1" in report.obstacle and "Docker" in report.obstacle


def test_an_image_that_an_engine_lacks_can_be_given_to_it(tmp_path, docker_engine):
    (tmp_path / "Dockerfile").write_text(f"FROM {BASE_IMAGE}\nENV MARK={uuid.uuid4()}\n")
    built = subprocess.run(["docker", "build", "-q", tmp_path], check=True, capture_output=True, text=True)
    image_id = built.stdout.strip()
    with contextlib.closing(backend_named("docker")()) as backend:
        with (tmp_path / "image.tar").open("wb") as archive:
            archive.writelines(backend.export_image(image_id))
        docker_engine.images.remove(image_id)
        assert backend.local_image(image_id) is None
        backend.import_image(image_id, tmp_path / "image.tar")
        assert docker_engine.images.get(backend.local_image(image_id)).id == image_id
    docker_engine.images.remove(image_id)


def test_a_cluster_with_no_worker_is_named(tmp_path, dask):
    report = balance(write_project(tmp_path / "game"), runtime="process", scheduler=dask.address, budget_seconds=1)
    assert report.exit_code() == 3 and "No worker joined" in report.obstacle
