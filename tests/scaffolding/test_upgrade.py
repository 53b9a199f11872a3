"""What `upgrade` does to each state that a file can be in, from one template to the next."""

import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from coworld_author import CannotJudgeError, UsageError, new_project, resources, upgrade, validate
from coworld_author.cli import main
from coworld_author.scaffold.bases import Bases, todays_plumbing
from coworld_author.scaffold.lock import hash_of
from tests.scaffolding.upgrades import LOCK, actions, contents, edit

PART, NOTES, RETIRED, ADDED = "plumbing/part.py", "notes.txt", "old/retired.txt", "extra/added.sh"
OLD = "".join(f"line {number}\n" for number in range(1, 10))
NEW = OLD.replace("line 2", "theirs 2")
SCRIPT = "#!/bin/sh\ntrue\n"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A project, beside a copy of its template that has since changed two files, retired one and added one."""
    folder = tmp_path_factory.mktemp("prepared")
    template = shutil.copytree(resources.resource_folder("templates"), folder / "templates") / "game/common"
    # The tests of released projects use the whole template. These need little of it, and each copies its project.
    for name in ("plumbing/web", "tests", "dot-github"):
        shutil.rmtree(template / name)
    for name in (PART, NOTES, RETIRED):
        (template / name).parent.mkdir(exist_ok=True)
        (template / name).write_text(OLD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resources, "_PACKAGE", folder / "package")
        Bases().add(list(todays_plumbing()))
        new_project(folder / "game", owner="ada")
    (template / "extra").mkdir()
    for name, text in {PART: NEW, NOTES: NEW, ADDED: SCRIPT}.items():
        (template / name).write_text(text)
    (template / RETIRED).unlink()
    return folder


@pytest.fixture
def project(prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_PACKAGE", prepared / "package")
    return shutil.copytree(prepared / "game", tmp_path / "game")


def invoke(*arguments):
    return CliRunner().invoke(main, ["upgrade", *map(str, arguments)], catch_exceptions=False)


def change_lock(project, change):
    lock = json.loads((project / LOCK).read_text())
    change(lock)
    (project / LOCK).write_text(json.dumps(lock))


@pytest.mark.parametrize("has_lock", [True, False])
def test_untouched_files_are_replaced_added_and_removed(project, has_lock):
    if not has_lock:
        (project / LOCK).unlink()
    (project / NOTES).chmod(0o600)
    done = actions(upgrade(project))
    assert done.pop(LOCK, None) == (None if has_lock else "add")
    assert done == {PART: "replace", NOTES: "replace", RETIRED: "remove", ADDED: "add"}
    assert (project / PART).read_text() == NEW and not (project / "old").exists()
    assert os.access(project / ADDED, os.X_OK) and (project / NOTES).stat().st_mode & 0o777 == 0o600


def test_edits_elsewhere_in_a_file_are_kept_byte_for_byte(project):
    (project / PART).write_bytes(OLD.replace("line 8", "café 8").replace("\n", "\r\n").encode("latin-1"))
    edit(project / "plumbing/wire.py", "import", "import  ")
    edit(project / RETIRED, "line 1", "mine")
    done = upgrade(project)
    assert actions(done) == {PART: "merge", NOTES: "replace", RETIRED: "keep", ADDED: "add"}
    assert (project / PART).read_bytes() == NEW.replace("line 8", "café 8").encode("latin-1")
    assert "import  " in (project / "plumbing/wire.py").read_text() and "mine" in (project / RETIRED).read_text()
    assert (done.exit_code(), upgrade(project).changes) == (0, ())


@pytest.mark.trips("manifest.plumbing")
def test_a_conflict_is_marked_and_fails_each_run_until_it_is_settled(project):
    edit(project / PART, "line 2", "mine 2")
    before = contents(project)
    assert invoke(project, "--dry-run").exit_code == 1 and contents(project) == before
    marked = OLD.replace("line 2\n", "<<<<<<< yours\nmine 2\n=======\ntheirs 2\n>>>>>>> new template\n")
    for _ in range(2):
        done = invoke(project)
        assert done.exit_code == 1 and f"conflict  {PART}" in done.stdout
        assert (project / PART).read_text() == marked
    (finding,) = validate([project]).check("manifest.plumbing").findings
    assert (finding.severity, finding.location.file, finding.location.line) == ("warn", str(project / PART), 2)
    (project / PART).write_text(before[PART].decode())
    assert invoke(project).exit_code == 0 and contents(project)[PART] == before[PART]


def test_a_file_that_was_in_conflict_before_is_upgraded_once_it_is_settled(project):
    edit(project / PART, "line 8\n", "<<<<<<< HEAD\nmine 8\n=======\n>>>>>>> branch\n")
    assert upgrade(project).conflicts == (PART,)
    (project / PART).write_text(OLD.replace("line 8", "mine 8"))
    assert validate([project]).check("manifest.plumbing").cause == "out-of-date"
    assert actions(upgrade(project)) == {PART: "merge"}
    assert (project / PART).read_text() == NEW.replace("line 8", "mine 8")


def test_with_no_known_base_both_sides_are_kept(project):
    change_lock(project, lambda lock: lock["files"].update({PART: "0" * 64}))
    edit(project / PART, "line 8", "mine 8")
    assert upgrade(project).conflicts == (PART,)
    assert {"line 2", "theirs 2", "line 8", "mine 8"} <= set((project / PART).read_text().splitlines())


def test_the_authors_own_file_is_not_touched_where_the_template_now_has_one(project):
    (project / "extra").mkdir()
    (project / ADDED).write_bytes(b"mine\r\n")
    assert upgrade(project).conflicts == upgrade(project).conflicts == (ADDED,)
    beside = project / f"{ADDED}.new-template"
    assert beside.read_text() == SCRIPT
    beside.unlink()
    assert upgrade(project).changes == () and (project / ADDED).read_bytes() == b"mine\r\n"


def test_a_deleted_file_stays_deleted_unless_the_plumbing_needs_it(project):
    for name in (PART, NOTES, RETIRED, "ruff.toml", "game/draw.js"):
        (project / name).unlink()
    assert actions(upgrade(project)) == {PART: "add", NOTES: "keep", ADDED: "add"}
    assert {NOTES, "ruff.toml", "game/draw.js"}.isdisjoint(contents(project)) and upgrade(project).changes == ()


def test_a_changed_protocol_page_is_left_for_the_author_to_copy_into_the_manifest(project):
    assert upgrade(project).by_hand == ()
    (project / "docs/global_protocol.md").write_text(OLD)
    change_lock(project, lambda lock: lock["files"].update({"docs/global_protocol.md": hash_of(OLD)}))
    (advice,) = upgrade(project).by_hand
    assert "python tools/sync_docs.py" in advice


def test_requirements_are_added_if_missing_and_never_changed(project):
    (project / "requirements.txt").unlink()
    assert actions(upgrade(project))["requirements.txt"] == "add"
    (project / "requirements.txt").write_text("numpy\n")
    assert upgrade(project).changes == () and (project / "requirements.txt").read_text() == "numpy\n"


@pytest.mark.parametrize(
    "put",
    [
        lambda file, other: file.symlink_to(other),
        lambda file, _: file.write_bytes(b"\0\1\2"),
        lambda file, _: file.mkdir(),
    ],
    ids=["link", "binary", "folder"],
)
def test_what_cannot_hold_markers_gets_the_new_text_beside_it(project, put):
    other, beside = project.parent / "shared.txt", project / f"{NOTES}.new-template"
    (project / NOTES).rename(other)
    put(project / NOTES, other)
    before = (project / NOTES).lstat()
    assert upgrade(project).conflicts == upgrade(project).conflicts == (NOTES,)
    assert (other.read_text(), beside.read_text(), (project / NOTES).lstat().st_ino) == (OLD, NEW, before.st_ino)
    assert validate([project]).check("manifest.plumbing").status == "warn"
    beside.unlink()
    assert upgrade(project).changes == ()


def test_nothing_is_written_through_a_linked_folder(project):
    shared = (project / "plumbing").rename(project.parent / "shared")
    (project / "plumbing").symlink_to(shared)
    before = contents(project)
    with pytest.raises(UsageError, match="plumbing is a link"):
        upgrade(project)
    assert contents(project) == before and (shared / "part.py").read_text() == OLD


def test_a_merge_with_no_git_changes_nothing(project, monkeypatch):
    edit(project / PART, "line 8", "mine 8")
    before = contents(project)
    monkeypatch.setenv("PATH", str(project))
    with pytest.raises(CannotJudgeError, match="git is not installed"):
        upgrade(project)
    assert contents(project) == before


@pytest.mark.parametrize("has_lock", [True, False])
@pytest.mark.parametrize("files_replaced", range(4))
def test_a_run_that_dies_is_finished_by_the_next(project, monkeypatch, files_replaced, has_lock):
    edit(project / PART, "line 8", "mine 8")
    if not has_lock:
        (project / LOCK).unlink()
    allowed, replace = iter(range(files_replaced + (not has_lock))), Path.replace

    def dying(file, target):
        if next(allowed, None) is None:
            raise OSError(28, "No space left on device")
        return replace(file, target)

    with monkeypatch.context() as patch, pytest.raises(CannotJudgeError, match="No space left"):
        patch.setattr(Path, "replace", dying)
        upgrade(project)
    (project / f".{LOCK}.upgrading").write_text("left by a run that was killed")
    assert upgrade(project).conflicts == ()
    assert [(project / name).read_text() for name in (PART, NOTES)] == [NEW.replace("line 8", "mine 8"), NEW]
    assert not [name for name in contents(project) if name.endswith(".upgrading")]


@pytest.mark.parametrize(
    ("change", "complaint", "status"),
    [
        (lambda lock: lock["template"].update(version="99.0"), "a later coworld-author", "pass"),
        (lambda lock: lock.update(format=2, files=[]), "a later coworld-author", "pass"),
        (lambda lock: lock["template"].update(version="?"), "Invalid version", "warn"),
        (lambda lock: lock.pop("files"), "`files` is missing", "warn"),
        (lambda lock: lock["answers"].update(kind=["chess"]), "not a kind of game", "warn"),
        (lambda lock: lock["files"].update({"../mine.txt": "0" * 64}), "not a path inside", "warn"),
        (lambda lock: lock["files"].update({"/mine.txt": "0" * 64}), "not a path inside", "warn"),
        (lambda lock: lock["files"].update({PART: None}), "not a SHA-256", "warn"),
        ("", "Expecting value", "warn"),
        ("[]", "`format` is missing", "warn"),
        ("<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> branch\n", "merge conflict", "warn"),
    ],
)
def test_a_lock_that_cannot_be_trusted_stops_the_upgrade(project, change, complaint, status):
    if isinstance(change, str):
        (project / LOCK).write_text(change)
    else:
        change_lock(project, change)
    before, done = contents(project), invoke(project)
    assert done.exit_code == 2 and complaint in done.stderr and contents(project) == before
    assert validate([project]).check("manifest.plumbing").status == status
