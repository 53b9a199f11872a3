"""Follows docs/tutorial.md: every command and every edit is taken from the page."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scaffolding.projects import manifest_of, parsed
from tests.support.specimen import REPOSITORY

pytestmark = pytest.mark.slow

PAGE = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w+) ?(.*)\n((?s:.*?))^```$", PAGE, re.MULTILINE)


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def follow(folder, runtime, new_options=""):
    """Carry out the page, but of its commands that name a runtime only those for this one."""
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, note, body in BLOCKS:
        if note.startswith("file="):
            file = folder / note.removeprefix("file=")
            before = file.read_text(encoding="utf-8")
            file.write_text(patched(before, body) if language == "diff" else body, encoding="utf-8")
            continue
        assert language == "sh"
        for line in body.splitlines():
            words = shlex.split(line + new_options * (" new " in line))
            needed = "docker" if "docker" in words or "build" in words else "process" if "process" in words else runtime
            if words[0] == "cd":
                folder /= words[1]
            elif note == "interactive" or needed != runtime:
                parsed(words[1:])
            else:
                done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
                assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    assert "either end" in manifest_of(folder)["game"]["description"]
    return folder


def test_the_new_game_plays_without_an_engine_and_the_steps_suit_the_other_runtime(tmp_path):
    project = follow(tmp_path, "process", " --player-runtime game-hosted")
    [episode] = re.findall(r"^coworld-author replay \. (\S+)", PAGE, re.MULTILINE)
    assert '"right"' in (project / episode / "replay").read_text()


@pytest.mark.long
def test_the_new_game_certifies(tmp_path, docker_engine):
    assert (follow(tmp_path, "docker") / "dist/coworld_manifest.json").exists()
