import json
import os
import subprocess

from coworld_author.build.project import build_project
from coworld_author.manifest.source import load_source
from tests.manifest.samples import edited, project, template

OURS = "https://github.com/author/tiny"


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Author", "-c", "user.email=author@example.com", *arguments]
    return subprocess.check_output(command, text=True, env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}).strip()


def commit(folder):
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Change")
    return git(folder, "rev-parse", "HEAD")


def after_build(folder, url):
    source = load_source(project(folder, edited(template(), {"game.runnable.source_url": url})))
    built = build_project(source, folder / "dist", version="1", with_images=False, progress=print)
    return json.loads(built.read_text())["game"]["runnable"]["source_url"]


def test_only_branches_of_the_projects_own_repository_are_pinned(tmp_path):
    git(tmp_path, "init", "--quiet")
    base, head, ahead = commit(tmp_path), commit(tmp_path), commit(tmp_path)
    git(tmp_path, "update-ref", "HEAD", head)
    assert after_build(tmp_path, f"{OURS}/tree/main") == f"{OURS}/tree/main"

    git(tmp_path, "remote", "add", "origin", "git@github.com:author/tiny.git")
    git(tmp_path, "update-ref", "refs/remotes/origin/main", base)
    git(tmp_path, "update-ref", "refs/remotes/origin/next/two", ahead)
    assert after_build(tmp_path, f"{OURS}/tree/main/game#top") == f"{OURS}/tree/{head}/game#top"
    assert after_build(tmp_path, f"{OURS}/blob/next/two/game.py") == f"{OURS}/blob/{ahead}/game.py"
    for untouched in (OURS, f"{OURS}/tree/{base}/game", "https://github.com/other/tiny/tree/main"):
        assert after_build(tmp_path, untouched) == untouched
