"""An output folder is all that it takes to judge a run again."""

import json
import shutil
import subprocess
import sys

import pytest

from coworld_author import UsageError, certify, run, verify_evidence
from tests.support.specimen import write_project

TEMPLATE, SETTINGS, HOOK = "coworld_manifest_template.json", "coworld-author.toml", "tools/build_replay_viewer.sh"
WAIVERS = (
    "[[waiver]]\ncheck = 'manifest.encoding'\nreason = 'Windows'\n[[waiver]]\ncheck = 'manifest.tags'\nreason = 'Old'\n"
)
# Prints each file outside the evidence and our own code that is opened or listed, and each process that is started.
WATCHED = """
import os, sys
import coworld_author
allowed = (sys.argv[1], *coworld_author.__path__, *sys.path)
def watch(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "socket.connect"):
        print(event)
    elif event in ("open", "os.scandir", "os.listdir") and isinstance(arguments[0], (str, os.PathLike)):
        if not os.path.abspath(arguments[0]).startswith(allowed):
            print(event, arguments[0])
judge = coworld_author.verify_evidence
sys.addaudithook(watch)
from concurrent.futures import ThreadPoolExecutor
print(ThreadPoolExecutor().submit(judge, sys.argv[1]).result().check("manifest.compose").status.value)
"""


def with_everything(manifest):
    manifest["game"]["replay_viewer"] = {"bundle": "viewer"}
    attributes = {"purpose": "p", "world": "w", "outputs": [{"name": "n", "type": "t", "description": "d"}]}
    manifest["reporter"] = [{"id": "r", "wasm": "r.wasm", "attributes": attributes}]


def full_project(folder):
    project = write_project(folder / "project", hosted=True, edit=with_everything, settings=WAIVERS)
    (project / "r.wasm").write_bytes(b"\0asm")
    (project / "tools").mkdir()
    (project / HOOK).write_text('#!/bin/sh\nmkdir -p "$1" && : > "$1/index.html"\n')
    (project / HOOK).chmod(0o755)
    text = (project / TEMPLATE).read_text().replace('"owner":', '"owner": "twice",\n"owner":')
    (project / TEMPLATE).write_bytes(text.encode("utf-16"))
    return project


def judged_elsewhere(folder, **selection):
    shutil.rmtree(folder / "project", ignore_errors=True)
    if (folder / "out").exists():
        shutil.rmtree(folder / "out/package", ignore_errors=True)
        (folder / "out").rename(folder / "moved")
    return verify_evidence(folder / "moved", **selection)


def assert_judged_alike(report, folder):
    left_out = {"output_dir"}
    assert judged_elsewhere(folder).model_dump(exclude=left_out) == report.model_dump(exclude=left_out)
    verify_evidence(folder / "moved", output_dir=folder / "copy")
    assert verify_evidence(folder / "copy").checks == report.checks


@pytest.mark.slow
@pytest.mark.parametrize("command", ["certify", "run"])
def test_a_project_with_every_kind_of_file(tmp_path, command):
    options = {"runtime": "process", "output_dir": tmp_path / "out"}
    project = full_project(tmp_path)
    report = certify(project, quick=True, **options) if command == "certify" else run(project, **options)
    assert report.episodes
    assert report.check("manifest.duplicate-keys").findings[0].location.file == str(project / TEMPLATE)
    assert report.check("manifest.encoding").status == "waived"
    for name in ("compose", "player-files", "viewer-bundle", "reporters", "settings"):
        assert report.check(f"manifest.{name}").status == "pass"
    if command == "certify":
        assert report.check("replay.bundle").status == "fail"
        assert report.check("manifest.waivers").findings[0].location.line == 8
    assert_judged_alike(report, tmp_path)


@pytest.mark.slow
def test_a_built_manifest_in_docker(tmp_path, specimen_image):
    path = write_project(tmp_path / "project", hosted=True, image=specimen_image)
    report = certify(path, quick=True, output_dir=tmp_path / "out")
    assert report.check("manifest.player-files").status == report.check("contract.finishes").status == "pass"
    assert_judged_alike(report, tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "check_id"),
    [
        (TEMPLATE, b'{\n"game": ,}', "manifest.syntax"),
        (TEMPLATE, b'{"game": "caf\xe9"}', "manifest.syntax"),
        (TEMPLATE, b'{"game": {"name": "\\ud800"}, "player": [5, {"file": "\\ud800"}]}', "manifest.shape"),
        (SETTINGS, b"\n[process", "manifest.settings"),
        (SETTINGS, b"[process]\nenabld = true", "manifest.settings"),
        ("compose.yaml", b"services:\n  gaem: {image: x}", "manifest.compose"),
        ("compose.yaml", b"services: [", "manifest.compose"),
        ("seat_file.py", None, "manifest.player-files"),
        (HOOK, None, "manifest.viewer-bundle"),
        (HOOK, b"#!/bin/sh\nexit 1", "image.builds"),
    ],
)
def test_a_run_that_played_nothing(tmp_path, name, content, check_id):
    project = full_project(tmp_path)
    if content:
        (project / name).write_bytes(content)
    else:
        (project / name).unlink()
    report = certify(project, runtime="process", output_dir=tmp_path / "out")
    assert not report.episodes
    assert any(check.findings or check.waived for check in report.checks if check.id == check_id)
    assert_judged_alike(report, tmp_path)


def test_the_runs_selection_applies_again_and_what_it_left_out_says_so(tmp_path):
    project = write_project(tmp_path / "project")
    report = certify(project, select=["manifest"], ignore=["manifest.tags"], output_dir=tmp_path / "out")
    assert_judged_alike(report, tmp_path)
    narrower = judged_elsewhere(tmp_path, ignore=["manifest.ids"])
    assert [narrower.check(name).status for name in ("manifest.ids", "manifest.tags", "seed.repeats")] == ["skip"] * 3
    wider = judged_elsewhere(tmp_path, select=["manifest.tags", "seed.repeats", "image.builds"])
    assert wider.check("manifest.tags").status == "pass"
    for check_id in ("seed.repeats", "image.builds"):
        assert wider.check(check_id).status == "unchecked"
        assert "did not collect" in wider.check(check_id).reason


def test_no_variable_or_build_argument_is_saved(tmp_path, monkeypatch):
    project = write_project(tmp_path / "project")
    monkeypatch.setenv("FROM_SHELL", "hush-shell")
    (project / ".env").write_text("FROM_FILE=hush-file\n")
    (project / "compose.yaml").write_text(
        "services:\n  game:\n    image: game:$FROM_FILE\n    platform: $FROM_SHELL\n"
        "    environment: {A: hush-written}\n"
        "    build:\n      args:\n        A: $FROM_FILE\n        FROM_SHELL:\n        B: hush-beside ${UNSET:?}\n"
    )
    report = certify(project, runtime="process", output_dir=tmp_path / "out")
    assert report.check("manifest.compose").status == "fail"
    assert [file.name for file in (tmp_path / "out").iterdir() if b"hush" in file.read_bytes()] == []
    monkeypatch.setenv("UNSET", "now set")
    assert_judged_alike(report, tmp_path)


@pytest.mark.long
def test_judging_opens_only_the_evidence_and_starts_nothing(tmp_path):
    certify(full_project(tmp_path), quick=True, runtime="process", output_dir=tmp_path / "out")
    command = [sys.executable, "-P", "-c", WATCHED, str(tmp_path / "out")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "pass\n"


@pytest.mark.parametrize("damage", [5, {"name": "m.json", "text": "{"}])
def test_a_damaged_record_of_the_project_is_a_clear_error(tmp_path, damage):
    certify(write_project(tmp_path / "project"), select=["manifest"], output_dir=tmp_path / "out")
    record = json.loads((tmp_path / "out/evidence.json").read_bytes())
    record["project"]["manifest"] = damage
    (tmp_path / "out/evidence.json").write_text(json.dumps(record))
    with pytest.raises(UsageError, match="cannot be read"):
        verify_evidence(tmp_path / "out")
