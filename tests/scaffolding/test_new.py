"""`new`: what it writes, what it refuses, and what it asks."""

import errno
import hashlib
import json
import os
import pty
import shutil
import subprocess

import pytest

from coworld_author import __version__
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.resources import resource_folder
from coworld_author.scaffold.choices import checked_seats
from coworld_author.scaffold.project import new_project
from tests.scaffolding.projects import invoke, manifest_of
from tests.support.command_line import COMMAND
from tests.support.specimen import REPOSITORY

LOCK = ".coworld-author.lock"
AUTHORS_FILES = {
    "README.md",
    "coworld-author.toml",
    "coworld_manifest_template.json",
    "docs/design.md",
    "docs/views_and_actions.md",
    "game/baseline.py",
    "game/draw.js",
    "game/rules.py",
    "tests/test_rules.py",
}


def lock_of(project):
    return json.loads((project / LOCK).read_bytes())


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def test_the_example_game_is_the_scaffold_with_only_the_authors_files_changed(tmp_path):
    example = REPOSITORY / "example_game"
    files = new_project(tmp_path, name="pearl-rush", owner="coworld-author")
    written = {str(file.relative_to(tmp_path)) for file in files}
    differing = {name for name in written if (example / name).read_bytes() != (tmp_path / name).read_bytes()}
    assert differing == AUTHORS_FILES, "run `python -m tests.scaffolding.refresh_example`"
    plumbing = [file for file in files_in(example / "plumbing") if file.suffix != ".pyc"]
    assert {str(file.relative_to(example)) for file in plumbing} <= written


def test_the_example_games_lock_tells_the_authors_files_from_the_plumbing():
    example = REPOSITORY / "example_game"
    assert {
        name for name, saved in lock_of(example)["files"].items() if saved != sha256(example / name)
    } == AUTHORS_FILES


def test_the_lock_hashes_every_other_file_and_its_answers_make_the_same_project(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    written = new_project(first, player_runtime="game-hosted", seats=3, owner="山田")
    lock = lock_of(first)
    assert sorted(written) == files_in(first)
    assert (lock["format"], lock["template"]["version"]) == (1, __version__)
    assert lock["answers"] == {
        "name": "first",
        "owner": "山田",
        "kind": "turns",
        "player_runtime": "game-hosted",
        "seats": "3-3",
    }
    assert lock["files"] == {str(file.relative_to(first)): sha256(file) for file in written if file.name != LOCK}
    new_project(second, **lock["answers"])
    assert (second / LOCK).read_bytes() == (first / LOCK).read_bytes()


def test_the_templates_digest_follows_the_template_and_not_the_answers(tmp_path, monkeypatch):
    def digest(name):
        new_project(tmp_path / name)
        return lock_of(tmp_path / name)["template"]["sha256"]

    original = digest("original")
    copy = shutil.copytree(resource_folder("templates"), tmp_path / "templates")
    monkeypatch.setattr("coworld_author.scaffold.template.resource_folder", lambda _: copy)
    assert digest("moved") == original
    (copy / "game/common/plumbing/wire.py").write_text("")
    assert digest("changed") != original


def test_dotfiles_and_the_executable_hook_do_not_depend_on_how_the_templates_were_installed(tmp_path, monkeypatch):
    installed = tmp_path / "templates"
    shutil.copytree(resource_folder("templates"), installed, copy_function=shutil.copyfile)
    (installed / "game/common/game/__pycache__").mkdir(exist_ok=True)
    (installed / "game/common/game/__pycache__/rules.pyc").write_bytes(b"\xff")
    monkeypatch.setattr("coworld_author.scaffold.template.resource_folder", lambda _: installed)
    project = tmp_path / "game"
    names = {str(file.relative_to(project)) for file in new_project(project)}
    assert {".gitignore", ".dockerignore", ".github/workflows/coworld.yml"} <= names
    assert not [name for name in names if name.endswith((".j2", ".pyc"))]
    assert [name for name in names if (project / name).stat().st_mode & 0o100] == ["tools/build_replay_viewer.sh"]


def test_a_dry_run_lists_exactly_what_a_real_one_writes(tmp_path):
    project = tmp_path / "deep/game"
    listed = invoke("new", project, "--dry-run").stdout.splitlines()
    assert not list(tmp_path.iterdir())
    assert invoke("new", project).exit_code == 0
    assert sorted(listed) == sorted(map(str, files_in(project)))


@pytest.mark.parametrize(
    ("folder", "name"), [("My Game", "my-game"), ("Crème_Brûlée 2!", "creme_brulee-2"), ("2048", "2048")]
)
def test_the_name_comes_from_the_folder(tmp_path, monkeypatch, folder, name):
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / folder)
    new_project(".")
    assert manifest_of(tmp_path / folder)["game"]["name"] == name


def test_an_owner_is_kept_as_typed(tmp_path):
    owner = '山田 "{{ x }}" <a\\b@example.com>'
    new_project(tmp_path, name="game", owner=owner)
    assert manifest_of(tmp_path)["game"]["owner"] == owner


@pytest.mark.parametrize("text", ["2-8", " 2 - 8 ", "2\u20138", "2..8", "2 to 8", "02-08"])
def test_a_range_is_read_as_people_type_it(text):
    assert checked_seats(text) == (2, 8)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["game", "--seats", "8-2"], "Write 2-8"),
        (["game", "--seats", "0-2"], "from 1 to"),
        (["game", "--seats", "2-99999"], "from 1 to"),
        *((["game", f"--seats={text}"], "MIN-MAX") for text in ("", "two", "-2", "2-", "2,8", "2.5", "1-2-3")),
        *((["game", f"--name={name}"], "lower-case") for name in ("", "My Game", "a--b", "../x", "a\n", "a" * 61)),
        (["game", "--owner", " "], "email address or handle"),
        (["game", "--player-runtime", "docker"], "game-hosted"),
        (["game", "--kind", "chess"], "realtime"),
        (["game", "--kind", "talk", "--seats", "2-8"], "at least 3"),
        (["将棋"], "--name"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    refused = invoke("new", *arguments)
    assert refused.exit_code == 2
    assert complaint in refused.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("README.md", lambda path: path.write_text("mine")),
        (LOCK, lambda path: path.write_text("mine")),
        ("tools", lambda path: path.write_text("mine")),
        ("Dockerfile", lambda path: path.symlink_to("nowhere")),
        ("docs", lambda path: path.symlink_to(".")),
    ],
)
def test_nothing_is_overwritten(tmp_path, name, make, dry_run):
    make(tmp_path / name)
    with pytest.raises(UsageError, match=f"already has {name}"):
        new_project(tmp_path, name="game", dry_run=dry_run)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_file_is_not_taken_for_the_folder_and_other_files_are_left_alone(tmp_path):
    (tmp_path / "LICENSE").write_text("mine")
    for folder in (tmp_path / "LICENSE", tmp_path / "LICENSE/game"):
        with pytest.raises(UsageError, match="LICENSE is not a folder"):
            new_project(folder)
    new_project(tmp_path, name="game")
    assert (tmp_path / "LICENSE").read_text() == "mine"


@pytest.mark.parametrize("name", ["AGENTS.md", ".gitattributes"])
def test_what_a_fresh_repository_often_has_is_kept_and_stops_neither_new_nor_upgrade(tmp_path, name):
    (tmp_path / name).write_text("# mine\n")
    assert tmp_path / name not in new_project(tmp_path, name="game")
    assert invoke("upgrade", tmp_path).exit_code == 0
    assert (tmp_path / name).read_text() == "# mine\n"


def test_a_failed_write_leaves_no_half_project(tmp_path, monkeypatch):
    def open_until_full(path, *arguments, real=os.open):
        if str(path).endswith("server.py"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, *arguments)

    with monkeypatch.context() as patch, pytest.raises(CannotJudgeError, match="No space left"):
        patch.setattr(os, "open", open_until_full)
        new_project(tmp_path / "deep/game")
    assert not list(tmp_path.iterdir())


def test_a_terminal_is_asked_only_what_was_left_out_and_again_after_a_bad_answer(tmp_path):
    ours, theirs = pty.openpty()
    os.write(ours, b"\nchess\nrealtime\ngame-hosted\n9-3\n3-9\n")
    command = [*COMMAND, "new", tmp_path / "Duel", "--owner", "someone"]
    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=90)
    asked = done.stdout.decode() + os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0, asked
    assert "Write 3-9" in asked
    assert "Choose one of turns, talk, realtime" in asked
    assert "Owner" not in asked
    assert "coworld-author run " in asked
    assert lock_of(tmp_path / "Duel")["answers"]["kind"] == "realtime"
    game = json.loads((tmp_path / "Duel/coworld_manifest_template.json").read_text())["game"]
    tokens = game["config_schema"]["properties"]["tokens"]
    assert (game["name"], game["player_runtime"], tokens["maxItems"]) == ("duel", "game-hosted", 9)
