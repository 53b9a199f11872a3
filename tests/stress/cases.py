"""Each case asserts its verdict and returns how the command ended. Tests run them small, the benchmark at full size."""

import shutil
import subprocess
from pathlib import Path

from tests.stress.engine_proxy import EngineProxy
from tests.support.command_line import COMMAND
from tests.support.specimen import complaints, config

MIB = 2**20
_PATIENCE = 900
_CANARY = "words from a file that is not the episode's"


def _passes(ended):
    assert ended.report, ended.errors
    assert (ended.code, complaints(ended.report)) == (0, {}), ended.report.obstacle
    assert ended.report.check("results.scores").status == "pass"
    return ended


def _cannot_judge(ended, says):
    assert ended.report, ended.errors
    assert (ended.code, ended.report.verdict, complaints(ended.report)) == (3, "partial", {})
    assert says in ended.report.obstacle
    return ended


def _size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def flood_of_logs(rig, size):
    ended = _passes(rig.start("run", rig.project("floods-log", env={"SPECIMEN_BYTES": size})).wait(_PATIENCE))
    log = (rig.episode / "logs/game.stdout.log").read_text()
    assert "left out about" in log
    assert log.endswith("listening\n")
    assert _size(rig.out) < 4 * MIB
    return ended


def huge_replay(rig, size):
    ended = _passes(rig.start("run", rig.project("huge-replay", env={"SPECIMEN_BYTES": size})).wait(_PATIENCE))
    assert (rig.episode / "replay").stat().st_size == size
    return ended


def flood_of_frames(rig, count):
    def flooding(manifest):
        manifest["game"]["runnable"]["run"] = ["python", "-c", Path(__file__).with_name("flood.py").read_text()]
        manifest["certification"]["game_config"]["turn_timeout_seconds"] = _PATIENCE

    ended = _passes(rig.start("run", rig.project(env={"FLOOD_FRAMES": count}, edit=flooding)).wait(_PATIENCE))
    record = rig.record()
    assert all(seat["traffic"]["received"] > count for seat in record["seats"])
    assert record["spectator"]["received"] > count
    assert all(score > 0 for score in ended.report.episodes[0].scores)
    assert _size(rig.out) < 32 * MIB
    return ended


def many_seats(rig, count):
    def crowded(manifest):
        manifest["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = count
        fixture = config(count, turn_timeout_seconds=60)
        manifest["certification"] = {"game_config": fixture, "players": [{"player_id": "baseline"}] * count}

    ended = _passes(rig.start("run", rig.project(edit=crowded), "--timeout-seconds", 300).wait(_PATIENCE))
    assert len(ended.report.by_seat) == count
    assert all(row.mean > 0 for row in ended.report.by_seat)
    return ended


def ignored_sigterm(rig):
    arguments = ["--select", "contract.sigterm", "--timeout-seconds", 60]
    ended = rig.start("certify", rig.project("ignores-sigterm"), *arguments).wait()
    assert (ended.code, complaints(ended.report)) == (0, {"contract.sigterm": "warn"})
    return ended


def removed_container(rig, label):
    running = rig.start_hanging()
    (container,) = [found for found in rig.containers() if found["Names"][0].endswith(f"-{label}")]
    rig.engine.api.remove_container(container["Id"], force=True)
    return _cannot_judge(running.wait(), "something else removed its container")


def vanished_engine(rig):
    with EngineProxy() as proxy:
        running = rig.start_hanging(env={"DOCKER_HOST": proxy.address})
        proxy.vanish()
        ended = _cannot_judge(running.wait(), "engine stopped answering")
    # Nothing can stop a container without its engine, so the report names the command that will.
    assert "coworld-author clean" in ended.report.obstacle
    subprocess.run([*COMMAND, "clean"], env=rig.env, capture_output=True, check=True)
    return ended


def small_disk(folder, size):
    """A prefix that runs a command with `folder` on a disk of its own; None where this machine has no way to."""
    folder.mkdir(exist_ok=True)
    prefix = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={size} small "$0" && exec "$@"', folder]
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if works else None


def full_disk(rig, switch, room):
    project = rig.project(switch, env={"SPECIMEN_BYTES": 4 * MIB})
    return _cannot_judge(
        rig.start("run", project, "-n", 2, "-j", 1, prefix=small_disk(rig.out, room)).wait(), "No space left"
    )


def full_scratch_disk(rig):
    project = rig.project(edit=_writing_every_byte)
    return _cannot_judge(rig.start("run", project, prefix=small_disk(rig.cache, "64k")).wait(), "on a full disk")


def _writing_every_byte(manifest):
    script = (
        "import os; open(os.environ['COGAME_SAVE_REPLAY_URI'][len('file://'):] + '.part', 'wb').write(bytes(2**20))"
    )
    manifest["game"]["runnable"]["run"] = ["python", "-c", script]


def two_runs_at_once(rig):
    project = rig.project()
    both = [rig.start("run", project, out=False) for _ in range(2)]
    first, second = (_passes(running.wait(_PATIENCE)) for running in both)
    assert first.report.output_dir != second.report.output_dir
    assert [episode.scores for episode in first.report.episodes] == [e.scores for e in second.report.episodes]
    return max(first, second, key=lambda ended: ended.peak_mib)


def not_a_file(rig, switch, check_id, says):
    private = rig.folder / "private"
    private.write_text(_CANARY)
    ended = rig.start("run", rig.project(switch, env={"SPECIMEN_LINK_TARGET": private})).wait()
    assert (ended.code, complaints(ended.report)) == (1, {check_id: "fail"})
    assert says in ended.report.check(check_id).findings[0].message
    for path in rig.out.rglob("*"):
        assert not path.is_symlink()
        assert path.is_dir() or (path.is_file() and _CANARY.encode() not in path.read_bytes())
    return ended
