"""What stops a release while nothing has been sent."""

import json
import subprocess
from pathlib import Path

import pytest

from coworld_author import UsageError, render
from coworld_author.evidence.output import OutputFolder
from tests.hosted.observatory import TOKEN
from tests.hosted.wire import refusal
from tests.releasing.quick import change_the_template, commit, git, sent, states
from tests.support.command_line import run
from tests.support.oracle import oracle_python

pytestmark = pytest.mark.slow


def namesake(played, version="0.9"):
    manifest = played.uploaded_manifest()
    manifest["game"]["version"] = version
    return manifest


def test_a_dry_run_needs_no_token_version_or_visibility_and_calls_nothing(release, platform, monkeypatch):
    monkeypatch.delenv("COWORLD_AUTHOR_TOKEN")
    report = release(dry_run=True, version=None, visibility=None, confirm=False, strict=True)
    assert (report.exit_code(), platform.api.calls) == (0, [])
    assert report.check("manifest.tags").status == "pass"
    assert "Spend credits on 2 private episodes" in render(report, "text")
    assert Path("out/certification/transcript.html").is_file()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": None}, "needs --version"),
        ({"version": "one"}, "not a PEP 440 version"),
        ({"visibility": None}, "first upload of tally needs --visibility"),
        ({"variant": "blitz"}, "no variant named 'blitz'"),
        ({"secrets": ["key=hunter2"]}, "does not say where its value is"),
        ({"secrets": ["key=env:NOT_SET"]}, "empty or not set"),
        ({"secrets": ["key=file:nowhere"]}, "cannot be read"),
    ],
)
def test_wrong_arguments(release, platform, options, message):
    with pytest.raises(UsageError, match=message) as raised:
        release(**options)
    assert "hunter2" not in raised.value.message
    assert sent(platform) == [0, 0, 0, 0]


def test_the_plan_is_shown_and_no_means_no(release, platform):
    plans = []
    report = release(visibility="public", confirm=lambda plan: bool(plans.append(plan)))
    assert (report.exit_code(), sent(platform)) == (3, [0, 0, 0, 0])
    for told in ("PUBLIC", "cannot be taken back", "2 private episodes", "2 with a fixed seed", "author@example.org"):
        assert told in plans[0]


def test_with_no_terminal_it_prints_the_plan_and_asks_for_yes(release, project, platform):
    options = ["--version=1.0.0", "--visibility=private", f"--server={platform.url}"]
    env = {"COWORLD_AUTHOR_OFFICIAL_PYTHON": str(oracle_python())}
    done = run("release", project, *options, env=env, stdin=subprocess.DEVNULL)
    assert (done.returncode, sent(platform)) == (2, [0, 0, 0, 0])
    assert "Upload tally 1.0.0" in done.stderr and "--yes" in done.stderr


@pytest.mark.parametrize(("token", "message"), [("", "no credential"), ("usr_expired", "softmax login")])
def test_no_working_credential_stops_it_before_the_build(release, monkeypatch, token, message):
    monkeypatch.setenv("COWORLD_AUTHOR_TOKEN", token)
    report = release()
    assert (report.exit_code(), states(report)["build"]) == (3, "pending")
    assert message in report.obstacle


def test_a_list_that_cannot_be_read_is_not_taken_for_an_empty_one(release, platform):
    platform.api.fault("summaries", refusal(503))
    assert (release().exit_code(), sent(platform)) == (3, [0, 0, 0, 0])


@pytest.mark.parametrize(
    ("version", "visibility", "owner", "message"),
    [
        ("0.9", "public", "user-2", "belongs to another user"),
        ("0.9", "public", "user-1", "public already"),
        ("1.0", "private", "user-1", "version 1.0 of tally is taken"),
    ],
)
def test_a_namesake_on_the_platform(release, platform, played, version, visibility, owner, message):
    platform.coworlds.add(namesake(played, version), visibility, owner)
    with pytest.raises(UsageError, match=message):
        release()
    assert sent(platform) == [0, 0, 0, 0]


def test_another_users_private_namesake_is_explained_at_the_upload(release, platform, played):
    platform.coworlds.add(namesake(played), "private", "user-2")
    report = release()
    assert (report.exit_code(), states(report)["upload"]) == (1, "failed")
    assert "rename the game" in report.obstacle


def test_the_version_is_checked_again_after_the_question(release, platform, played):
    with pytest.raises(UsageError, match="is taken"):
        release(confirm=lambda _: bool(platform.coworlds.add(namesake(played, "1.0.0"), "private")))
    assert sent(platform) == [0, 0, 0, 0]


def test_a_league_of_another_game(release, platform):
    with pytest.raises(UsageError, match="plays chess, another game"):
        release(league=platform.leagues.add("chess"))


def test_a_secret_that_the_game_needs_and_nobody_gave(release, project):
    env = {"KEY_URI": "secret://coworld/tally/key"}
    change_the_template(project, lambda template: template["game"]["runnable"].update(env=env))
    with pytest.raises(UsageError, match="needs the secret"):
        release()


def test_source_that_has_not_been_pushed(release, project):
    url = "https://github.com/author/tally"
    change_the_template(project, lambda template: template["player"][0].update(source_url=f"{url}/tree/main"))
    commit(project)
    git(project, "remote", "add", "origin", url)
    with pytest.raises(UsageError, match="on no remote branch"):
        release()
    git(project, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert release(dry_run=True).release.warnings == []


def test_an_engine_that_cannot_push_stops_it_only_if_a_push_is_needed(release, platform, monkeypatch):
    monkeypatch.setenv("ARCHIVED", "manifest.json")
    report = release()
    assert (report.exit_code(), states(report)["certify"]) == (3, "pending")
    assert "index.json" in report.obstacle

    built = json.loads(Path("out/certification/package/coworld_manifest.json").read_text())
    held = {"id": "img_1", "status": "ready", "client_hash": f"sha256:{built['player'][0]['image'][-12:] * 2}"}
    platform.shelf.images["img_1"] = held
    assert release().exit_code() == 0


def test_a_failing_check_uploads_nothing(release, project, platform):
    (project / "game/rules.py").write_text("raise RuntimeError('broken')\n")
    report = release(select=["contract.starts"])
    assert (report.exit_code(), states(report)["certify"], sent(platform)) == (1, "failed", [0, 0, 0, 0])


def test_the_viewers_hook_inherits_neither_the_token_nor_a_secret(release, project, tmp_path, monkeypatch):
    hook = project / "tools/build_replay_viewer.sh"
    hook.write_text(hook.read_text().replace("\n", f"\nenv > {tmp_path}/seen\n", 1))
    monkeypatch.setenv("GAME_KEY", "hunter2")
    release(secrets=["key=env:GAME_KEY"], confirm=lambda _: False)
    seen = (tmp_path / "seen").read_text()
    assert "PATH=" in seen and TOKEN not in seen and "hunter2" not in seen


def test_two_releases_at_once(release):
    with OutputFolder(Path("out"), "tally"), pytest.raises(UsageError, match="Another run is writing"):
        release()


@pytest.mark.parametrize("text", ['{"name": "tal', '{"format": 2}', "[]"])
def test_a_damaged_record_is_named_and_kept(release, text):
    Path("out").mkdir()
    Path("out/release.json").write_text(text)
    with pytest.raises(UsageError, match="cannot be read as a release's record"):
        release()
    assert Path("out/release.json").read_text() == text
