"""`new`, `release`, an edit and a second `release`. The unmodified official CLI uploads, and its runner plays."""

import contextlib
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

from coworld_author import load_report
from tests.hosted.observatory import TOKEN
from tests.releasing.quick import edit, sent
from tests.standin.platform import Platform
from tests.standin.runners import OfficialRunner
from tests.support.command_line import COMMAND, run
from tests.support.oracle import oracle_python

SECRET = "the-key-of-the-game-7c41"
CHECKS = ("contract.starts", "hosted.package", "hosted.certification")
STEPS = ["preflight", "build", "certify", "upload", "secrets", "promotion", "policies", "verify", "submit"]
# A kill between a call's effect and its answer leaves the least on record.
CALLS = {
    "upload": "POST .*/v2/coworlds/upload$",
    "secrets": "PUT .*/v2/coworlds/secrets/",
    "policies": "POST .*/stats/policies/.*/complete$",
    "verify": "POST .*/v2/experience-requests$",
    "submit": "POST .*/v2/league-submissions$",
}


class Author:
    """Runs the command, and looks for the token and the secret in all that it prints and starts."""

    def __init__(self, folder, platform, player_runtime):
        self.folder, self.platform, self.project = folder, platform, folder / "tally"
        self.programs = set()
        assert run("new", self.project, "--seats=2", "--player-runtime", player_runtime, "--yes").returncode == 0

    def release(self, version, *options, until=lambda: False):
        """Return the exit code; it is killed as soon as `until` holds."""
        command = [*COMMAND, "release", self.project, "--version", version, "--visibility=private", "--yes"]
        command += ["--server", self.platform.url, "--output-dir", self.folder / version]
        command += ["--timeout-seconds=300", "--secret=key=env:GAME_KEY"]
        command += [*(f"--select={check}" for check in CHECKS), *options]
        env = {"COWORLD_AUTHOR_TOKEN": TOKEN, "COWORLD_AUTHOR_OFFICIAL_PYTHON": str(oracle_python())}
        # Each version has a cache of its own, as on a fresh CI machine.
        env |= {"GAME_KEY": SECRET, "STARTED_FOR": str(self.folder), "XDG_CACHE_HOME": f"{self.folder}/cache-{version}"}
        with (self.folder / "printed.log").open("a") as log:
            child = subprocess.Popen(command, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while child.poll() is None and not until():
                self._look_at_the_processes()
                time.sleep(0.1)
        finally:
            child.kill()
        return child.wait()

    def _look_at_the_processes(self):
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                arguments, variables = (process / "cmdline").read_bytes(), (process / "environ").read_bytes()
                if f"STARTED_FOR={self.folder}\0".encode() in variables and arguments:
                    self.programs.add(arguments)
                    is_the_command = b"coworld_author\0release" in arguments
                    assert not leaks(arguments if is_the_command else arguments + variables), arguments

    def ended(self, version):
        record = self.folder / version / "release.json"
        return json.loads(record.read_text())["ended"] if record.exists() else {}

    @property
    def printed(self):
        return (self.folder / "printed.log").read_text()


def leaks(data):
    return TOKEN.encode() in data or SECRET.encode() in data


def kill_at_each_step(author, options):
    taken, killed = ({step: threading.Event() for step in CALLS} for _ in range(2))
    for step, call in CALLS.items():
        author.platform.api.fault(call, times=1, then=lambda step=step: (taken[step].set(), killed[step].wait()))
    for step in STEPS:
        until = taken[step].is_set if step in CALLS else lambda step=step: step in author.ended("1.0.0")
        assert author.release("1.0.0", *options, until=until) == -9, f"{step}: {author.printed}"
        if step in CALLS:
            killed[step].set()


@pytest.mark.long
@pytest.mark.parametrize(("player_runtime", "killed"), [("platform-hosted", True), ("game-hosted", False)])
def test_a_new_game_is_released_edited_and_released_again(player_runtime, killed, docker_engine, both_cores, tmp_path):
    """Episodes take most of the time, so only one release of each game pays for any."""
    paid, unpaid = ["--episodes=2", "--select=hosted.episodes"], ["--episodes=0"]
    with Platform(OfficialRunner(tmp_path / "played"), docker_engine) as platform:
        author = Author(tmp_path, platform, player_runtime)
        options = [*paid, "--league", platform.leagues.add("tally")] if killed else unpaid
        if killed:
            kill_at_each_step(author, options)
        assert author.release("1.0.0", *options) == 0, author.printed
        assert sent(platform) == ([1, 1, 2, 1] if killed else [1, 1, 0, 0])
        assert platform.coworlds.secrets == {("tally", "key"): SECRET.encode()}

        edit(author.project)
        assert author.release("1.0.1", "--select=compat.players", *(unpaid if killed else paid)) == 0, author.printed
        first, second = platform.coworlds.all.values()
        assert platform.coworlds.canonical("tally") is second
        assert first.manifest["game"]["runnable"]["image"] != second.manifest["game"]["runnable"]["image"]
        assert (sent(platform), platform.counts["episode"]) == ([2, 2, 2, int(killed)], 6)
        assert {"file" in policy.player for policy in platform.policies.all} == {player_runtime == "game-hosted"}

    assert load_report(tmp_path / ("1.0.0" if killed else "1.0.1")).check("hosted.episodes").status == "pass"
    for version, uploaded in (("1.0.0", first), ("1.0.1", second)):
        report = load_report(tmp_path / version)
        assert (report.release.coworld_id, report.release.canonical) == (uploaded.id, True)
        assert {report.check(check).status for check in CHECKS} == {"pass"}
        assert uploaded.id in (tmp_path / version / "hosted-checklist.md").read_text()
        assert uploaded.id not in (tmp_path / version / "certification/transcript.html").read_text()
    assert (report.release.previous, report.check("compat.players").status) == (f"1.0.0 ({first.id})", "pass")
    assert any(b"upload-coworld" in program for program in author.programs)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and leaks(path.read_bytes())] == []
