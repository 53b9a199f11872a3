"""Two ways for the stand-in to come by an episode. `play` gives a folder with its results, replay and logs."""

import json
import subprocess
from itertools import count, cycle

from tests.standin.dispatch import EpisodeError
from tests.support.oracle import oracle_environment, oracle_python

# One process for all the episodes: importing the official package takes as long as playing one.
_WORKER = """
import json, os, sys
from pathlib import Path
from coworld.runner.io import RunnerEpisodeError
from coworld.runner.runner import EpisodeArtifacts, run_coworld_episode
from coworld.types import CoworldEpisodeJobSpec

orders, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
for line in orders:
    order, failure = json.loads(line), None
    try:
        run_coworld_episode(
            CoworldEpisodeJobSpec.model_validate(order["job"]),
            EpisodeArtifacts.create(Path(order["folder"])),
            timeout_seconds=600,
            verify_replay=True,
            player_file_paths=list(map(Path, order["files"])) or None,
        )
    except RunnerEpisodeError as error:
        failure = error.error_type, str(error)
    print(json.dumps(failure), file=answers, flush=True)
"""


class OfficialRunner:
    """Plays each job on the engine with the official package's runner, so that we are not our own witness."""

    def __init__(self, folder):
        self._folder, self._numbers, self._worker = folder, count(1), None
        self._command = [oracle_python(), "-c", _WORKER]

    def play(self, job, files):
        folder = self._folder / f"episode-{next(self._numbers)}"
        folder.mkdir(parents=True)
        paths = [folder.with_suffix(f".player-{slot}") for slot in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._worker = self._worker or subprocess.Popen(self._command, env=oracle_environment(), **pipes)
        order = {"job": job, "folder": str(folder), "files": list(map(str, paths))}
        print(json.dumps(order), file=self._worker.stdin, flush=True)
        if failure := json.loads(self._worker.stdout.readline()):
            raise EpisodeError(*failure, folder)
        return folder

    def close(self):
        if self._worker:
            self._worker.communicate()


class SavedEpisodes:
    """Plays nothing, and hands out the two-seat episodes of a `Played`. For tests that are not about the episodes."""

    def __init__(self, played):
        self._folders, self._by_seed = cycle(played.unseeded), {}

    def play(self, job, files):
        if (seed := job["game_config"].get("seed")) is None or seed not in self._by_seed:
            self._by_seed[seed] = next(self._folders)
        return self._by_seed[seed]

    def close(self):
        pass
