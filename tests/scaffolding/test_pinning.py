"""A generated workflow installs the version that wrote it."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from coworld_author import UsageError, __version__, init_project, new_project, upgrade, validate
from coworld_author.scaffold import installation
from coworld_author.scaffold.installation import own_requirement
from tests.scaffolding.existing import existing_game, repository
from tests.scaffolding.projects import invoke
from tests.scaffolding.upgrades import LOCK, actions, contents, edit, saved_project

WORKFLOW = ".github/workflows/coworld.yml"
VARIABLE = "COWORLD_AUTHOR_REQUIREMENT"
ADDRESS = "https://github.com/owner/coworld-author.git"
WHEEL = f"https://example.com/files/coworld_author-{__version__}-py3-none-any.whl"
FIRST, SECOND = "1" * 40, "2" * 40


def from_git(commit, url=ADDRESS):
    return {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit, "requested_revision": "main"}}


def pin(commit):
    return f"coworld-author @ git+{ADDRESS}@{commit}"


def install_step(project):
    steps = yaml.safe_load((project / WORKFLOW).read_text())["jobs"]["coworld"]["steps"]
    return next(step for step in steps if step.get("name") == "Install coworld-author")


def pinned(project):
    expression = install_step(project)["env"]["REQUIREMENT"]
    return expression.removeprefix(f"${{{{ vars.{VARIABLE} || '").removesuffix("' }}")


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()


@pytest.mark.parametrize(
    "url",
    [
        ADDRESS,
        "https://me:hush@github.com/owner/coworld-author.git",
        "https://${TOKEN}@github.com/owner/coworld-author.git",
        "ssh://git@github.com/owner/coworld-author.git",
    ],
)
def test_a_git_url_is_pinned_to_its_commit_without_a_login(installed_from, url):
    installed_from(from_git(FIRST, url))
    assert own_requirement() == pin(FIRST)


def test_an_archive_is_pinned_with_its_hash_where_that_was_recorded(installed_from):
    installed_from({"url": WHEEL, "archive_info": {}})
    assert own_requirement() == f"coworld-author @ {WHEEL}"
    installed_from({"url": WHEEL, "archive_info": {"hashes": {"sha256": "ab" * 32}}})
    assert own_requirement() == f"coworld-author @ {WHEEL}#sha256={'ab' * 32}"


@pytest.mark.parametrize(
    "record",
    [
        *(None, [], {"url": 5}, from_git("main"), from_git(FIRST) | {"subdirectory": "tools"}),
        *(from_git(FIRST, f"https://{host}/tools") for host in ("localhost", "127.0.0.1:8", "git.corp", "[", "a.b:x")),
        *(from_git(FIRST, url) for url in ("ssh://git@example.com/tools", "http://example.com/tools", "file:///gone")),
        from_git(FIRST, "https://example.com/it's"),
        {"url": f"{WHEEL}?signature=hush", "archive_info": {}},
        {"url": "https://example.com/archive/main.zip", "archive_info": {}},
        {"url": f"file:///home/me/coworld_author-{__version__}.tar.gz", "archive_info": {}},
        {"url": "file:///gone", "dir_info": {}},
    ],
)
def test_what_ci_could_not_install_is_not_pinned(installed_from, record):
    installed_from(record)
    assert own_requirement() == ""


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A clone whose one commit its remote has, and a copy of the package that was installed from it."""
    clone, package = repository(tmp_path / "my clone"), tmp_path / "site/coworld_author"
    for name in ("coworld_author/cli.py", "templates/page.md"):
        (clone / name).parent.mkdir()
        (clone / name).write_text("first")
    git(clone, "add", ".")
    git(clone, "commit", "-qm", "First")
    git(clone, "remote", "add", "origin", "git@github.com:owner/coworld-author.git")
    git(clone, "update-ref", "refs/remotes/origin/main", "HEAD")
    shutil.copytree(clone / "coworld_author", package)
    shutil.copytree(clone / "templates", package / "_data/templates")
    monkeypatch.setattr(installation, "_PACKAGE", package)
    return clone


def test_a_local_git_url_is_pinned_to_a_remote_that_has_the_commit(installed_from, clone):
    pushed = git(clone, "rev-parse", "HEAD")
    git(clone, "commit", "-qm", "Not pushed", "--allow-empty")
    installed_from(from_git(pushed, clone.as_uri()))
    assert own_requirement() == pin(pushed)
    installed_from(from_git(git(clone, "rev-parse", "HEAD"), clone.as_uri()))
    assert own_requirement() == ""


def test_a_folder_is_pinned_only_while_its_commit_is_what_was_installed(installed_from, clone):
    installed_from({"url": clone.as_uri(), "dir_info": {}})
    (clone / "notes.txt").write_text("not shipped")
    assert own_requirement() == pin(git(clone, "rev-parse", "HEAD"))
    for page in (clone / "templates/page.md", installation._PACKAGE / "_data/templates/page.md"):
        page.write_text("installed with an edit")
    assert own_requirement() == ""
    (clone / "templates/page.md").write_text("pulled since")
    git(clone, "commit", "-qam", "Second")
    git(clone, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert own_requirement() == ""


@pytest.mark.parametrize("command", ["new", "init"])
@pytest.mark.parametrize("is_known", [True, False])
def test_the_author_is_told_what_the_workflow_installs_or_what_to_set(installed_from, tmp_path, command, is_known):
    installed_from(from_git(FIRST) if is_known else None)
    project = existing_game(tmp_path / "game") if command == "init" else tmp_path / "game"
    said = " ".join(invoke(command, project).stdout.split())
    assert pinned(project) == (pin(FIRST) if is_known else "")
    assert (pin(FIRST) in said, VARIABLE in said) == (is_known, not is_known)


@pytest.mark.parametrize(("requirement", "uv_exits", "code"), [(pin(FIRST), 0, 0), (pin(FIRST), 2, 1), ("", 0, 1)])
def test_a_step_that_cannot_install_says_what_to_set(tmp_path, requirement, uv_exits, code):
    init_project(existing_game(tmp_path))
    (tmp_path / "uv").write_text(f'#!/bin/sh\necho "$3"\nexit {uv_exits}')
    (tmp_path / "uv").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "REQUIREMENT": requirement}
    script = ["bash", "-eo", "pipefail", "-c", install_step(tmp_path)["run"]]
    done = subprocess.run(script, env=env, capture_output=True, text=True)
    assert (done.returncode, VARIABLE in done.stdout) == (code, bool(code))
    assert done.stdout.startswith(requirement or "::error::")


@pytest.fixture
def project(installed_from, tmp_path):
    installed_from(from_git(FIRST))
    new_project(tmp_path / "game", owner="ada")
    edit(tmp_path / "game" / WORKFLOW, "timeout-minutes: 120", "timeout-minutes: 45")
    return tmp_path / "game"


@pytest.mark.parametrize("has_lock", [True, False])
def test_an_upgrade_moves_the_pin_and_keeps_edits(installed_from, project, has_lock):
    if not has_lock:
        (project / LOCK).unlink()
    installed_from(from_git(SECOND))
    assert validate([project]).check("manifest.plumbing").cause is None
    assert actions(upgrade(project))[WORKFLOW] == "merge"
    assert pinned(project) == json.loads((project / LOCK).read_text())["template"]["requirement"] == pin(SECOND)
    assert "timeout-minutes: 45" in (project / WORKFLOW).read_text() and upgrade(project).changes == ()


def test_the_pin_of_a_workflow_in_conflict_moves_once_that_is_settled(installed_from, project):
    settled = (project / WORKFLOW).read_text()
    (project / WORKFLOW).write_text(f"<<<<<<< HEAD\n=======\n>>>>>>> branch\n{settled}")
    installed_from(from_git(SECOND))
    assert upgrade(project).conflicts == (WORKFLOW,)
    (project / WORKFLOW).write_text(settled)
    assert (upgrade(project).conflicts, pinned(project)) == ((), pin(SECOND))


def test_a_copy_of_unknown_source_keeps_the_pin_only_of_its_own_template(installed_from, project):
    installed_from(None)
    before = contents(project)
    assert upgrade(project).changes == () and contents(project) == before
    edit(project / LOCK, f'"version": "{__version__}"', '"version": "0.0.1"')
    (advice,) = upgrade(project).by_hand
    assert VARIABLE in advice and pinned(project) == ""


@pytest.mark.parametrize("name", ["0.1.0-platform-hosted", "first-lock", "first-pin"])
def test_a_project_of_an_earlier_version_gets_the_pin(installed_from, tmp_path, name):
    project = saved_project(tmp_path, name)
    edit(project / WORKFLOW, "timeout-minutes: 120", "timeout-minutes: 45")
    installed_from(from_git(SECOND))
    done = upgrade(project)
    assert (done.conflicts, pinned(project)) == ((), pin(SECOND))
    assert any(VARIABLE in advice for advice in done.by_hand) == (name != "first-pin")


@pytest.mark.parametrize("requirement", ['"another-package"', "[]", f'"{pin(FIRST)}\' }}}}"'])
def test_a_lock_cannot_put_anything_else_into_the_workflow(project, requirement):
    edit(project / LOCK, f'"{pin(FIRST)}"', requirement)
    with pytest.raises(UsageError, match=r"is damaged\. `requirement`"):
        upgrade(project)
