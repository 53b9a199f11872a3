"""Runs the real command with a cache of its own, so that whatever it leaves behind can be found."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from coworld_author.report.record import Report
from tests.support.command_line import COMMAND, wait_for
from tests.support.specimen import write_project

_SCRATCH_LABEL = "coworld-author.scratch"


@dataclass(frozen=True)
class Ended:
    code: int
    report: Report | None
    errors: str
    peak_mib: float
    """Of the largest process. Under Docker that is the harness, since containers belong to the engine."""


class Running:
    def __init__(self, command, env):
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(command, env=env, stdout=self._streams[0], stderr=self._streams[1])

    def wait(self, seconds=120):
        _, status, usage = wait_for(lambda: (ended := os.wait4(self.process.pid, os.WNOHANG))[0] and ended, seconds)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        shown, errors = map(_drained, self._streams)
        assert "Traceback (most recent call last)" not in errors, errors
        report = Report.model_validate_json(shown) if shown else None
        return Ended(
            self.process.returncode, report, errors, usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
        )


def _drained(stream):
    with stream:
        stream.seek(0)
        return stream.read()


class Rig:
    """With `engine` and `image` the specimen runs in containers, and otherwise as processes."""

    def __init__(self, folder: Path, engine=None, image=None):
        self.folder, self.engine, self.image = folder, engine, image
        self.out, self.cache = folder / "out", folder / "cache"
        self.episode = self.out / "episodes/episode-0001"
        # Local processes inherit TMPDIR and little else, so it marks them.
        self.env = {**os.environ, "XDG_CACHE_HOME": str(self.cache), "TMPDIR": str(folder)}
        self._started = []

    def project(self, switches="", *, env=None, edit=None, **options):
        def edited(manifest):
            manifest["game"]["runnable"]["env"].update({name: str(value) for name, value in (env or {}).items()})
            if edit:
                edit(manifest)

        return write_project(self.folder / "game", switches, image=self.image, edit=edited, **options)

    def start(self, *arguments, out=True, prefix=(), env=None):
        options = ["--runtime", "docker" if self.image else "process", "--format", "json", *["-o", self.out] * out]
        self._started.append(Running([*map(str, (*prefix, *COMMAND, *arguments, *options))], self.env | (env or {})))
        return self._started[-1]

    def start_hanging(self, **options):
        """Start an episode that never ends, and wait until both players are in."""
        running = self.start("run", self.project("hangs"), "--timeout-seconds", 600, **options)
        wait_for((self.episode / "logs/policy_agent_1.log").exists)
        if self.engine:
            wait_for(lambda: [container["State"] for container in self.containers()] == ["running"] * 3)
        return running

    def record(self):
        return json.loads((self.episode / "episode.json").read_text())

    def containers(self):
        return self._ours(self.engine.api.containers(all=True, filters={"label": _SCRATCH_LABEL}))

    def _ours(self, found):
        return [item for item in found if Path(item["Labels"][_SCRATCH_LABEL]).is_relative_to(self.cache.resolve())]

    def leftovers(self):
        left = [str(path) for path in self.cache.glob("coworld-author/scratch/*")]
        if self.engine:
            networks = self._ours(self.engine.api.networks(filters={"label": _SCRATCH_LABEL}))
            return left + [item["Id"] for item in (*self.containers(), *networks)]
        return left + [process.pid for process in psutil.process_iter() if self._is_a_program_of_ours(process)]

    def _is_a_program_of_ours(self, process):
        try:
            return process.environ().get("TMPDIR") == str(self.folder)
        except psutil.Error:
            return False

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, kind, *_):
        for running in self._started:
            if running.process.returncode is None:
                running.process.terminate()
                running.process.wait(120)
        if left := self.leftovers():
            subprocess.run([*COMMAND, "clean"], env=self.env, capture_output=True, check=False)
        assert kind or not left, f"left behind: {left}"
