"""The official `coworld` package, as the judge of whether we agree with the platform.

It lives in a virtual environment of its own; COWORLD_ORACLE_PYTHON names that environment's interpreter.
"""

import json
import os
import subprocess
from pathlib import Path

from tests.support.needs import missing

_LOADER = """
from pathlib import Path
from coworld.certifier import load_coworld_package

def answer(path):
    try:
        load_coworld_package(Path(path), require_certification_tags=True)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""


def oracle_python():
    """The interpreter that has the official package."""
    python = os.environ.get("COWORLD_ORACLE_PYTHON")
    if not python or not Path(python).is_file():
        missing("set COWORLD_ORACLE_PYTHON to the interpreter of an environment that has the `coworld` package")
    return Path(python)


def oracle_environment():
    """The environment to run it in: without this setting it edits the project's AGENTS.md."""
    return {**os.environ, "COWORLD_AGENT_GUIDANCE": "0"}


def ask_oracle(script, questions):
    """Call the `answer` function that `script` defines on each question, all in one process."""
    driver = "\nimport json, sys\njson.dump([answer(question) for question in json.load(sys.stdin)], sys.stdout)"
    done = subprocess.run(
        [oracle_python(), "-c", script + driver],
        input=json.dumps(questions),
        capture_output=True,
        text=True,
        env=oracle_environment(),
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def official_refusals(paths):
    """For each built manifest, why the official loader refuses it, or None."""
    return ask_oracle(_LOADER, [str(path) for path in paths])


def official_certify(manifest, workdir, *options):
    """Run `coworld certify` on a built manifest. It must have no `source_url`, or this would call GitHub."""
    assert "source_url" not in Path(manifest).read_text()
    command = [oracle_python().with_name("coworld"), "certify", manifest, "--no-open-report"]
    command += ["--server", "http://127.0.0.1:9", *options]
    return subprocess.run(command, capture_output=True, text=True, env=oracle_environment(), cwd=workdir, check=False)
