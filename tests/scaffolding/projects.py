"""What the scaffold's tests share."""

import json
import subprocess
import sys

import click
from click.testing import CliRunner

from coworld_author.cli import main


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def manifest_of(project):
    return json.loads((project / "coworld_manifest_template.json").read_text(encoding="utf-8"))


def own_tests(project):
    done = subprocess.run([sys.executable, "-m", "unittest"], cwd=project, capture_output=True, text=True)
    assert "Ran 0 tests" not in done.stderr
    return done


def parsed(arguments):
    """The parameters that our command line reads from these arguments, without running the command."""
    name, *rest = arguments
    command = main.get_command(click.Context(main), name)
    assert command is not None, name
    return command.make_context(name, rest).params
