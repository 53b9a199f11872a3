"""Runs the real command in a process of its own."""

import os
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "coworld_author"]


def run(*arguments, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def start(*arguments, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env={**os.environ, **(env or {})}, **pipes)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
