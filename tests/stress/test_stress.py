"""Every case ends in a clear verdict. Leaving a `Rig` asserts that nothing was left running."""

import os

import psutil
import pytest

from tests.stress import cases
from tests.stress.cases import MIB
from tests.stress.rig import Rig, wait_for
from tests.support.needs import missing

pytestmark = pytest.mark.slow


@pytest.fixture
def processes(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def containers(tmp_path, docker_engine, specimen_image):
    with Rig(tmp_path, docker_engine, specimen_image) as rig:
        yield rig


@pytest.fixture
def may_mount(tmp_path):
    if not cases.small_disk(tmp_path / "trial", "4k"):
        # Many systems allow that only to root.
        (missing if os.getuid() == 0 else pytest.skip)("this user cannot mount a small disk with unshare")


@pytest.mark.long
def test_a_flood_of_logs_is_capped_and_keeps_its_end(processes):
    cases.flood_of_logs(processes, 16 * MIB)


@pytest.mark.long
def test_a_huge_replay_is_kept_whole(processes):
    cases.huge_replay(processes, 20 * MIB)


@pytest.mark.long
def test_a_flood_of_frames_is_counted_and_does_not_spoil_the_game(processes):
    cases.flood_of_frames(processes, 1000)


@pytest.mark.long
def test_many_seats(processes):
    cases.many_seats(processes, 8)


def test_a_container_that_ignores_sigterm_is_killed(containers):
    cases.ignored_sigterm(containers)


@pytest.mark.parametrize("label", ["game", "seat-1"])
def test_a_container_removed_under_us_is_nobodys_failure(containers, label):
    cases.removed_container(containers, label)


def test_the_engines_socket_goes_away(containers):
    cases.vanished_engine(containers)


@pytest.mark.parametrize(("switch", "room"), [("floods-log", "1m"), ("huge-replay", "1m"), ("", "4k")])
def test_a_full_output_disk_is_nobodys_failure(processes, may_mount, switch, room):
    cases.full_disk(processes, switch, room)


def test_a_game_is_not_blamed_for_a_full_scratch_disk(processes, may_mount):
    cases.full_scratch_disk(processes)


def test_two_runs_at_once_in_one_project(processes):
    cases.two_runs_at_once(processes)


def test_a_second_run_may_not_take_the_first_ones_output_folder(processes):
    processes.start_hanging()
    second = processes.start("run", processes.folder / "game").wait()
    assert second.code == 2
    assert "Another run is writing" in second.errors
    assert (processes.episode / "config.json").exists()


@pytest.mark.parametrize(
    ("switch", "check_id", "says"),
    [("linked-replay", "replay.present", "symbolic link"), ("piped-results", "results.schema", "pipe")],
)
def test_a_link_or_a_pipe_is_not_read(processes, switch, check_id, says):
    cases.not_a_file(processes, switch, check_id, says)


@pytest.mark.parametrize("switch", ["", "serves-on"])
def test_a_child_that_leaves_its_process_group_ends_with_the_run(processes, switch):
    def daemonising(manifest):
        quiet = "stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL"
        # While its parent lives it is found by descent, and after that by what it has inherited.
        env = "{'TMPDIR': os.environ['TMPDIR']}" if switch else "None"
        spawn = f"subprocess.Popen([shutil.which('sleep'), '60'], start_new_session=True, env={env}, {quiet})"
        script = f"import os, runpy, shutil, subprocess; {spawn}; runpy.run_path('game.py', run_name='__main__')"
        manifest["game"]["runnable"]["run"] = ["python", "-c", script]

    ended = processes.start("run", processes.project(switch, edit=daemonising)).wait()
    assert (ended.code, processes.leftovers()) == (0, [])


def test_containers_publish_on_loopback_only(containers):
    containers.start("certify", containers.project("hangs"), "--quick", "--timeout-seconds", 600)
    wait_for(lambda: [container["State"] for container in containers.containers()] == ["running"] * 3)
    published = [port for container in containers.containers() for port in container["Ports"] if "PublicPort" in port]
    assert {port["IP"] for port in published} == {"127.0.0.1"}


def test_a_closed_episode_is_forwarded_on_loopback_only(containers):
    containers.start_hanging()
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    addresses = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
    assert "127.0.0.1" in addresses
    assert addresses.isdisjoint({"0.0.0.0", "::"})
