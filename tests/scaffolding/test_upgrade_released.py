"""Projects that earlier versions really wrote."""

import json
import shutil
from dataclasses import replace

import pytest

from coworld_author import UsageError, certify, new_project, upgrade, validate
from coworld_author.scaffold.bases import STAND_IN, Bases, todays_plumbing
from coworld_author.scaffold.template import render_plumbing
from tests.scaffolding.projects import invoke, own_tests
from tests.scaffolding.upgrades import LOCK, actions, authors_files, contents, edit, saved_project

SAVED = ["0.1.0-platform-hosted", "0.1.0-game-hosted", "first-lock"]


def test_todays_plumbing_is_stored_for_later_upgrades():
    shipped = Bases().shipped
    stale = [(each.kind, each.player_runtime) for each in todays_plumbing() if each not in shipped]
    assert not stale, "run `python -m coworld_author.scaffold.bases`"


@pytest.mark.parametrize("requirement", ["", "coworld-author @ git+https://example.com/tools@0123abcd"])
def test_any_projects_plumbing_can_be_rebuilt_from_what_is_stored(requirement):
    other = replace(STAND_IN, name="tic_tac-2", owner="ada", fewest=7, most=7, requirement=requirement)
    for plumbing in todays_plumbing():
        chosen = replace(other, kind=plumbing.kind, player_runtime=plumbing.player_runtime)
        assert plumbing.written_for(chosen) == render_plumbing(chosen)


@pytest.mark.parametrize("name", SAVED)
def test_an_untouched_project_gets_todays_plumbing_and_keeps_its_own_files(tmp_path, name, monkeypatch):
    project, fresh = saved_project(tmp_path, name), tmp_path / "fresh"
    runtime = "game-hosted" if "game-hosted" in name else "platform-hosted"
    new_project(fresh, name="old-chests", player_runtime=runtime, seats="2-3", owner="ada@example.com")
    mine, before = authors_files(project), contents(project)
    monkeypatch.setenv("PATH", str(tmp_path))  # With nothing to merge, git is not needed.

    plan = upgrade(project, dry_run=True)
    assert contents(project) == before
    assert upgrade(project) == plan and plan.exit_code() == 0
    unwanted = authors_files(fresh).keys() - mine.keys() - {"requirements.txt"}
    assert contents(project) == {name: data for name, data in contents(fresh).items() if name not in unwanted} | mine
    assert (project / "tools/build_replay_viewer.sh").stat().st_mode & 0o100
    assert upgrade(project).changes == ()


@pytest.mark.parametrize(
    ("name", "encoding"), [("0.1.0-game-hosted", "utf-8"), ("0.1.0-game-hosted", "utf-16"), ("first-lock", "utf-8-sig")]
)
def test_how_a_file_was_saved_is_no_edit(tmp_path, name, encoding):
    clean, project = saved_project(tmp_path / "clean", name), saved_project(tmp_path, name)
    for path, data in contents(project).items():
        (project / path).write_text(data.decode().removesuffix("\n"), encoding=encoding, newline="\r\n")
    mine, hook = authors_files(project), "tools/build_replay_viewer.sh"
    assert actions(upgrade(project)) == actions(upgrade(clean)) | {hook: "replace"}
    assert mine.items() <= authors_files(project).items()
    assert [contents(project)[each] for each in (hook, LOCK)] == [contents(clean)[each] for each in (hook, LOCK)]


@pytest.mark.parametrize("keeps_the_lock", [True, False])
def test_an_upgrade_that_git_restore_undid_is_done_again(tmp_path, keeps_the_lock):
    project = saved_project(tmp_path)
    edit(project / "plumbing/episode.py", '"""', '"""Mine. ')
    edit(project / "Dockerfile", "15.0.1", "15.0.1 numpy")
    committed = contents(project)
    assert upgrade(project).conflicts == ("plumbing/episode.py",)
    upgraded = contents(project)
    for path, data in committed.items():
        (project / path).write_bytes(data)
    if not keeps_the_lock:
        (project / LOCK).unlink()
    assert validate([project]).check("manifest.plumbing").cause == "out-of-date"
    assert upgrade(project).exit_code() == 1 and contents(project) == upgraded


def test_an_old_file_that_the_author_went_back_to_is_an_edit(tmp_path):
    project = saved_project(tmp_path)
    old = contents(project)
    upgrade(project)
    for path in ("plumbing/wire.py", "Dockerfile", "ruff.toml"):
        (project / path).write_bytes(old[path])
    edit(project / "plumbing/seats.py", '"""', '"""Mine. ')
    assert upgrade(project).changes == ()


@pytest.mark.parametrize("name", SAVED[1:])
def test_an_edit_is_merged_against_the_text_of_that_release(tmp_path, name):
    clean, project = saved_project(tmp_path / "clean", name), saved_project(tmp_path, name)
    workflow = ".github/workflows/coworld.yml"
    edit(project / workflow, "timeout-minutes: 120", "timeout-minutes: 45")
    upgrade(clean)
    assert upgrade(project).conflicts == ()
    edit(clean / workflow, "timeout-minutes: 120", "timeout-minutes: 45")
    assert contents(project) == contents(clean)


@pytest.mark.parametrize(
    "files", [["coworld_manifest_template.json"], ["coworld_manifest_template.json", "compose.yaml"]]
)
@pytest.mark.parametrize("name", ["0.1.0-platform-hosted", "first-lock"])
def test_a_renamed_game_keeps_its_names(tmp_path, name, files):
    project = saved_project(tmp_path, name).rename(tmp_path / "Another Folder")
    for file in files:
        edit(project / file, "old-chests", "new-chests")
    compose = (project / "compose.yaml").read_text()
    assert upgrade(project).conflicts == ()
    assert (project / "compose.yaml").read_text() == compose


def test_a_project_is_known_with_every_file_edited_and_no_manifest(tmp_path):
    project = saved_project(tmp_path, "0.1.0-game-hosted")
    (project / "coworld_manifest_template.json").unlink()
    for file in (project / "plumbing").glob("*.py"):
        file.write_text(file.read_text().replace('"', "'") + "# mine\n")
    upgrade(project)
    assert json.loads((project / LOCK).read_text())["answers"]["player_runtime"] == "game-hosted"
    assert "# mine" in (project / "plumbing/seats.py").read_text()


def test_the_author_is_told_what_is_left_to_do(tmp_path):
    project = saved_project(tmp_path)
    done = invoke("upgrade", project)
    said = " ".join(done.stdout.split())
    assert done.exit_code == 0
    for advice in ("line 41 has `seat + 1`", "`num_agents`", "--visibility private", "Those spend credits"):
        assert advice in said
    assert invoke("upgrade", project).stdout == f"The plumbing in {project} is up to date.\n"


@pytest.mark.parametrize("name", SAVED[1:])
def test_validate_hints_at_an_upgrade_and_strict_still_passes(tmp_path, name):
    project = saved_project(tmp_path, name)
    before = invoke("validate", project, "--strict")
    assert before.exit_code == 0 and "The plumbing is out of date" in before.stdout
    assert "::notice title=manifest.plumbing::The plumbing" in invoke("validate", project, "--format", "github").stdout
    upgrade(project)
    after = invoke("validate", project, "--strict")
    assert after.exit_code == 0 and "manifest.plumbing" not in after.stdout


def test_another_games_plumbing_is_none_of_ours(tmp_path):
    project = saved_project(tmp_path)
    shutil.rmtree(project / "plumbing")
    (project / "plumbing").mkdir()
    (project / "plumbing/server.py").write_text("import asyncio\n\nasyncio.run(main())\n")
    before = contents(project)
    assert validate([project]).check("manifest.plumbing").status == "skip"
    with pytest.raises(UsageError, match="is not a project that"):
        upgrade(project)
    assert contents(project) == before


def findings(project):
    report = certify(project, runtime="process", select=["logs", "players.act", "players.exit", "results.schema"])
    return [(check.id, finding) for check in report.checks for finding in check.findings]


@pytest.mark.long
@pytest.mark.parametrize("name", SAVED[:2])
def test_an_upgraded_project_passes_its_tests_and_plays(tmp_path, name):
    project = saved_project(tmp_path, name)
    upgrade(project)
    edit(project / "tests/contract.py", "RANDOM_GAMES = ", "RANDOM_GAMES = 12  # ")
    assert (tested := own_tests(project)).returncode == 0, tested.stderr
    assert findings(project) == []


@pytest.mark.slow
def test_a_slip_in_the_rules_of_an_upgraded_project_is_named(tmp_path):
    project = saved_project(tmp_path, "0.1.0-game-hosted")
    upgrade(project)
    slip = "    def validate(self, seat, action):\n        self.slip\n\n"
    edit(project / "game/rules.py", "    def fallback(", f"{slip}    def fallback(")
    ((check, finding),) = findings(project)
    assert (check, finding.severity) == ("logs.exceptions", "fail")
    assert "game's rules" in finding.message and "self.slip" in finding.exhibits[0].text
