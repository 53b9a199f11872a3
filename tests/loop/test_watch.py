"""`certify --watch`, from the first verdict to Ctrl-C."""

import contextlib
import json
import queue
import signal
import threading

import psutil
import pytest
from click.testing import CliRunner

from coworld_author import load_report, watch
from coworld_author.cli import main
from coworld_author.evidence.folder import Evidence
from coworld_author.harness.events import Began, Said
from tests.support.command_line import start, wait_for
from tests.support.specimen import complaints, write_project

TEMPLATE = "coworld_manifest_template.json"
PLAYED = {"select": ["players.exit", "manifest"], "runtime": "process", "scenarios": ["smoke"], "timeout_seconds": 20}


def save(project, old, new):
    (project / TEMPLATE).write_text((project / TEMPLATE).read_text().replace(old, new))


def with_a_viewer(manifest):
    manifest["game"]["replay_viewer"] = {"bundle": "viewer"}


def write_hook(project, lines):
    (hook := project / "tools/build_replay_viewer.sh").parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\nmkdir -p "$1"\necho "<p>" > "$1/index.html"\n{lines}\n')
    hook.chmod(0o755)


def hearing(said):
    return lambda event: isinstance(event, Said) and said.append(event.line)


@pytest.mark.long
def test_a_fix_is_told_first_and_a_save_during_a_run_starts_it_again(tmp_path):
    project, out = write_project(tmp_path / "game", "player-crashes"), tmp_path / "game/out"
    said, during_play = [], []

    def listen(event):
        hearing(said)(event)
        if isinstance(event, Began) and during_play:
            during_play.pop()()

    with contextlib.closing(watch(project, output_dir=out, progress=listen, **PLAYED)) as reports:
        assert complaints(next(reports)) == {"players.exit": "fail"}
        (mine := out / "episodes/smoke/notes.txt").write_text("mine")

        def fix():
            assert load_report(out).verdict == "fail", "the last whole verdict stays meanwhile"
            save(project, "player-crashes", "")

        said.clear()
        during_play.append(fix)
        save(project, "Longer.", "Much longer.")
        assert complaints(next(reports)) == {}
        assert said.index("Stopping this run.") < said.index("No longer failing: players.exit")
        assert "Fixed: players.exit" in (out / "transcript.html").read_text()
    assert (load_report(out).verdict, load_report(out).output_dir) == ("pass", str(out))
    assert Evidence.load(out).damage_error() is None and mine.exists()
    kept = {"episodes", "package", "report.json", "evidence.json", "transcript.html", "coworld_manifest.json"}
    assert {path.name for path in out.iterdir()} == {*kept, ".coworld-author-output"}


@pytest.mark.long
def test_a_broken_project_is_reported_and_a_hook_that_writes_into_it_causes_no_loop(tmp_path):
    project = write_project(tmp_path / "game", edit=with_a_viewer)
    (project / "stamp.txt").write_text("from an earlier build")
    write_hook(project, "echo $$ > stamp.txt\necho > made-$$.js\nexit 1")
    said, stop = [], threading.Event()
    with contextlib.closing(
        watch(project, stop=stop, progress=hearing(said), quick=True, runtime="process")
    ) as reports:
        assert "fail" in complaints(next(reports)).values()
        assert any("stamp.txt seems to be written by the build" in line for line in said)

        said.clear()
        (project / TEMPLATE).rename(aside := tmp_path / "aside")

        def mend():
            wait_for(lambda: any(line.startswith("error: ") for line in said))
            (project / TEMPLATE).write_text(aside.read_text()[:-20])

        threading.Thread(target=mend, daemon=True).start()
        assert complaints(next(reports)) == {"manifest.syntax": "fail"}
        assert [line for line in said if line.startswith("Changed") and TEMPLATE not in line] == []
        stop.set()
        assert list(reports) == []


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_program_outlives_a_watch_that_is_ended_during_play(tmp_path, number):
    project = write_project(tmp_path / "game", "player-crashes")
    with start("certify", project, "--watch", "--quick", "--runtime", "process") as process:

        def family():
            children = psutil.Process(process.pid).children(recursive=True)
            with contextlib.suppress(psutil.Error):
                return any("game.py" in child.cmdline() for child in children) and children

        children = wait_for(family)
        process.send_signal(number)
        printed, errors = process.communicate(timeout=90)
    assert (printed, "Traceback" in errors) == ("", False)
    assert number == signal.SIGKILL or process.returncode == 3
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children), 30)


@pytest.mark.long
def test_an_open_transcript_follows_the_watch_and_keeps_its_place(tmp_path, browser_page):
    project, out, page = write_project(tmp_path / "game"), tmp_path / "out", browser_page
    with start("certify", project, "--watch", "--select", "manifest", "--format", "json", "-o", out) as process:
        lines = queue.Queue()
        threading.Thread(target=lambda: [*map(lines.put, process.stdout)], daemon=True).start()
        try:
            assert json.loads(lines.get(timeout=60))["verdict"] == "pass"
            page.goto((out / "transcript.html").as_uri())
            page.click("details.family > summary")
            row = page.locator("[id='check-manifest.credentials']")
            row.evaluate("row => row.scrollIntoView()")
            before = row.bounding_box()["y"]
            save(project, '"player_id": "baseline"', '"player_id": "nobody"')
            assert json.loads(lines.get(timeout=60))["verdict"] == "fail"
            page.wait_for_selector("header.fail .news", state="attached")
            page.wait_for_load_state()
            assert row.bounding_box()["y"] == pytest.approx(before, abs=60)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1, "the exit code is the last verdict's"
    assert "Watching has ended" in page.wait_for_selector("#following").inner_text()
    assert "showStatus" not in (out / "transcript.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("game --format junit", "one document"),
        ("game --select sead", "Did you mean seed?"),
        ("nowhere", "does not exist"),
        ("game -o game", "a folder of its own"),
        pytest.param("game --quick --explore 5", "Leave one of them out", marks=pytest.mark.slow),
    ],
)
def test_what_cannot_be_watched_is_refused(tmp_path, monkeypatch, arguments, says):
    monkeypatch.chdir(tmp_path)
    write_project(tmp_path / "game")
    done = CliRunner().invoke(main, ["certify", "--watch", *arguments.split()], catch_exceptions=False)
    assert (done.exit_code, says in done.stderr) == (2, True), done.stderr
