"""Which changes to a project's files count as the author's saves."""

import contextlib
import time
from pathlib import Path

import pytest

from coworld_author.commands.watching.files import Change, Files, scope_of
from coworld_author.commands.watching.saves import RunTimes, Saves
from coworld_author.manifest.source import load_source
from tests.support.command_line import wait_for
from tests.support.specimen import SPECIMEN, write_project


def put(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def project(tmp_path):
    project = write_project(tmp_path / "game")
    put(project / "src/rules.py")
    (project / ".gitignore").write_bytes("\ufeff/scratch/\r\n*.gen\r\n!kept.gen\r\n!\r\n.env".encode())
    put(project / "src/.gitignore", "table.bin")
    put(tmp_path / ".git/HEAD")
    put(tmp_path / ".gitignore", "*.outer")
    return project


@pytest.fixture
def changes(project):
    """All that has changed, up to a last file that is sure to be seen."""
    with contextlib.closing(Files(scope_of(load_source(project), project / "out"))) as files:

        def seen():
            found, last = {}, project / "last"
            put(last, str(time.time()))
            wait_for(lambda: found.update({each.path: each.kind for each in files.changes()}) or last in found, 20)
            return {str(path.relative_to(project)): kind for path, kind in found.items() if path != last}

        seen()
        yield seen


def test_outputs_caches_editors_files_and_ignored_files_are_no_change(project, changes):
    names = "out/report.json dist/a build/a lib/.git/index src/__pycache__/a.pyc node_modules/a/b.js env/pyvenv.cfg"
    names += " src/.rules.py.swp src/4913 src/rules.py~ src/.#rules.py src/#rules.py# src/rules.py___jb_tmp___"
    names += " scratch/a src/a.gen src/table.bin a.outer coworld-author-cases/a.json old/.coworld-author-output"
    for name in (*names.split(), "src/kept.gen", "src/build/steps.py", ".env"):
        put(project / name)
    assert changes() == dict.fromkeys(("src/kept.gen", "src/build/steps.py", ".env"), "added")


def test_each_way_of_saving_is_seen(project, changes):
    rules = project / "src/rules.py"
    put(project / "src/rules.py.tmp", "renamed into place")
    (project / "src/rules.py.tmp").replace(rules)
    assert changes() == {"src/rules.py": "edited"}
    put(rules, "renamed into place")
    assert changes() == {"src/rules.py": "touched"}
    rules.chmod(0o755)
    assert changes() == {"src/rules.py": "edited"}
    (project / "src").rename(project / "lib")
    assert changes().items() >= {("src/rules.py", "deleted"), ("lib/rules.py", "added")}


def test_a_build_context_outside_the_project_is_watched(project):
    assert scope_of(load_source(project), project / "out").folders == {project.resolve(), SPECIMEN.resolve()}


FILE = Path("/game/file")


def restarts(moments, kind="edited", *, contained=None, vital=(), file=FILE):
    """Whether a change at each of these moments, one in each round, starts the round again."""
    saves, answers = Saves(lambda path: None), []
    for number, moment in enumerate(moments):
        times = RunTimes(began := 100.0 * number, ended=began + 60)
        if contained:
            times.contained = began + contained
        saves.note_run(times)
        answers.append(bool(moment and saves.among([Change(file, kind, began + moment)], vital)))
        saves.end_round(played=not answers[-1])
    return answers


def test_a_file_that_every_run_rewrites_stops_restarting_it():
    assert restarts([2, 2.3, 2.1, 9, 2]) == [True, True, False, False, False]
    assert restarts([2, 9, 30], "added") == [True, False, False]
    assert restarts([2, 9, 30], "touched") == [False] * 3


def test_an_author_who_keeps_saving_is_always_heard():
    assert restarts([2, 20, 7, 45, 3, 12]) == [True] * 6
    assert restarts([2, None, 2], "added") == [True, False, True], "a new file that is no code, now and then"
    assert restarts([9] * 5, contained=4) == restarts([9] * 5, vital={FILE}) == [True] * 5


def test_source_code_gets_the_benefit_of_the_doubt_but_cannot_loop():
    for kind in ("edited", "added"):
        assert restarts([2] * 8, kind, file=Path("/game/rules.py")) == [True] * 6 + [False] * 2


def test_an_editor_that_saves_by_itself_is_judged_after_its_last_save():
    saves, began = Saves(lambda path: None), 0.0
    for at in range(1, 60, 2):
        if began < at:
            saves.note_run(RunTimes(began, ended=at + 0.1))
        assert saves.among([Change(FILE, "edited", at)], ()) == [FILE]
        if began < at:
            saves.end_round(played=False)
        began = at + 0.1 + saves.quiet_seconds


def test_a_file_taken_for_output_is_the_authors_again():
    assert restarts([2, 2, 2, 80, 30])[3:] == [True, True], "after a save between runs"
    assert restarts([2, 2, 2, None, 2])[4], "after a whole round that did not write it"
