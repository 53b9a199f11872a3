"""A game whose own scripts build its package."""

import json
import shutil

import coworld_author
from tests.support.command_line import run


def test_a_built_manifest_is_released_as_a_copy_with_the_version(docker_engine, project, tmp_path):
    assert run("build", project, "--version", "0.1.0").returncode == 0
    built = shutil.move(project / "dist", tmp_path / "elsewhere")
    before = (built / "coworld_manifest.json").read_text()
    options = {"select": ["contract.starts", "manifest"], "output_dir": tmp_path / "out"}
    report = coworld_author.release(built, version="2.0.0", dry_run=True, **options)
    assert (report.exit_code(), report.check("contract.starts").status) == (0, "pass")
    package = tmp_path / "out/certification/package"
    copy = json.loads((package / "coworld_manifest.json").read_text())
    assert copy == json.loads(before.replace('"version": "0.1.0"', '"version": "2.0.0"'))
    assert (package / copy["game"]["replay_viewer"]["bundle"] / "index.html").is_file()
    assert (built / "coworld_manifest.json").read_text() == before
