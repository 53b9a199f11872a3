"""What a test does when the machine lacks a real part."""

import os
import shutil
import subprocess

import pytest

BASE_IMAGE = "python:3.12-slim"


def missing(reason):
    """Skip on a user's machine; fail in CI, where a skip would hide a hole."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def docker_compose():
    """The command for Compose 2 or later. Debian's `docker-compose` is version 1, and may come first on PATH."""
    standalone = (shutil.which("docker-compose", path=folder) for folder in os.get_exec_path())
    commands = [[program] for program in standalone if program]
    if shutil.which("docker"):
        commands.append(["docker", "compose"])
    for command in commands:
        answer = subprocess.run([*command, "version", "--short"], capture_output=True, text=True, timeout=60)
        if answer.returncode == 0 and not answer.stdout.startswith("1."):
            return command
    return missing("Docker Compose 2 is not installed")
