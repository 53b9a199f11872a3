"""`init` adopts a game that exists already."""

import json
import os
import pty
import re
import subprocess
import tomllib

import pytest
import yaml
from click.testing import CliRunner

from coworld_author import UsageError, init_project, validate
from coworld_author.cli import main
from coworld_author.manifest.settings import SETTINGS_NAME, Settings, load_settings
from tests.scaffolding.existing import PROTOCOL, TEMPLATE, existing_game, repository
from tests.support.command_line import COMMAND

WORKFLOW = ".github/workflows/coworld.yml"
SECRETS = ["$.you.notes", "$.you.role", "$.seats[*].hand", "$..mission", "$..allegiance", "$..lovers"]


def init(*arguments):
    return CliRunner().invoke(main, ["init", *map(str, arguments)], catch_exceptions=False)


def accepted(project):
    """The settings, once every line that `init` offers is uncommented."""
    file = project / SETTINGS_NAME
    file.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", file.read_text()))
    source = load_settings(project)
    assert source.problems == ()
    return source.settings


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_can_be_told_is_offered_as_valid_settings(tmp_path):
    init_project(existing_game(tmp_path))
    game = accepted(tmp_path).game
    assert (game.seed_key, game.join_window_key, game.hides_information) == ("rngSeed", "lobbyWaitSeconds", True)
    assert game.waits == {"lobbyWaitSeconds": "s", "turnTimeoutMs": "ms"}
    assert (game.turn_wait_keys, game.seat_count_keys) == (["turnTimeoutMs"], ["num_agents"])
    assert [secret.path for secret in game.secret] == SECRETS
    assert accepted(tmp_path).model.sample


def test_each_offer_is_marked_as_a_guess_and_none_is_live(tmp_path):
    before = validate(existing_game(tmp_path))
    init_project(tmp_path)
    text = (tmp_path / SETTINGS_NAME).read_text()
    offers = [part for part in text.split("\n\n") if re.search(r"(?m)^# \w+ = ", part)]
    assert len(offers) > 10
    assert [offer for offer in offers if "Guess" not in offer] == []
    assert tomllib.loads(text) == {"game": {}}
    changed = [new for old, new in zip(before.checks, validate(tmp_path).checks, strict=True) if old != new]
    assert [(check.id, check.status) for check in changed] == [("manifest.settings", "pass")]


def test_a_seed_is_known_by_its_description_too(tmp_path):
    manifest = {"game": {"config_schema": {"properties": {"rng": {"description": "The seed of the deal."}}}}}
    (tmp_path / TEMPLATE).write_text(json.dumps(manifest))
    assert init_project(tmp_path).guesses == ["seed key: rng"]


def test_a_linked_protocol_is_read_from_the_repository_and_a_module_is_found_there(tmp_path):
    def change(manifest):
        manifest["game"]["protocols"]["player"] = {"type": "uri", "value": "https://x.test/o/r/blob/main/docs/p.md#top"}
        manifest["game"]["runnable"]["run"] = ["python3", "-m", "night.server"]

    project = existing_game(repository(tmp_path) / "packaging", change)
    for name, text in (("docs/p.md", PROTOCOL), ("src/night/server.py", "")):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text, encoding="utf-16", newline="\r\n")
    init_project(project)
    settings = accepted(project)
    assert [secret.path for secret in settings.game.secret] == SECRETS
    assert (settings.process.enabled, settings.process.pythonpath) == (True, ["../src"])


def test_what_a_game_wrote_cannot_become_a_setting(tmp_path):
    def change(manifest):
        manifest["game"]["name"] = 'x"\n${{ y }}'
        manifest["game"]["description"] = "fog\x7fof\0war"
        odd = ["a\n[process]\nenabled = true\n#_timeout", "\ud800_seed", 'a"b_timeout', "zeit_ü_ms"]
        manifest["certification"]["game_config"] = dict.fromkeys(odd, 1)

    workflow = init_project(existing_game(tmp_path, change)).written[1]
    assert load_settings(tmp_path).problems == ()
    assert load_settings(tmp_path).settings == Settings()
    assert {'a"b_timeout', "zeit_ü_ms"} <= accepted(tmp_path).game.waits.keys()
    assert yaml.safe_load(workflow.read_text())["name"] == "Coworld x-y"


def test_a_fault_in_the_manifest_costs_no_other_guess(tmp_path):
    def change(manifest):
        manifest |= {"tags": 5, "player": None}
        del manifest["certification"]

    done = init(existing_game(tmp_path, change))
    assert (done.exit_code, "Its manifest has faults" in done.stdout) == (0, True)
    assert accepted(tmp_path).game.seed_key == "rngSeed"


@pytest.mark.parametrize("text", ["", "{", "[]", '{"game": 1}', '{"game": {"config_schema": {"$ref": "#"}}}'])
def test_a_manifest_that_cannot_be_read_still_gets_both_files(tmp_path, text):
    (tmp_path / TEMPLATE).write_text(text)
    adoption = init_project(tmp_path)
    assert adoption.problems
    assert adoption.written == [tmp_path / SETTINGS_NAME, tmp_path / WORKFLOW]
    assert accepted(tmp_path) == Settings()


@pytest.mark.parametrize("name", [SETTINGS_NAME, WORKFLOW, ".github"])
@pytest.mark.parametrize("make", [lambda path: path.write_text("mine"), lambda path: path.symlink_to("nowhere")])
def test_what_is_in_the_way_is_left_alone_and_the_other_file_is_written(tmp_path, name, make):
    (existing_game(tmp_path) / name).parent.mkdir(parents=True, exist_ok=True)
    make(tmp_path / name)
    before = contents(tmp_path)
    done = init(tmp_path)
    after = contents(tmp_path)
    assert before.items() < after.items()
    assert after.keys() - before.keys() == {tmp_path / (WORKFLOW if name == SETTINGS_NAME else SETTINGS_NAME)}
    assert re.search(rf"Left .*{name}.* alone", done.stdout)


def test_a_dry_run_and_a_second_run_write_nothing(tmp_path):
    before = contents(existing_game(tmp_path))
    assert init(tmp_path, "--dry-run").stdout.count("Would write") == 2
    assert contents(tmp_path) == before
    first = init_project(tmp_path)
    again = init_project(tmp_path)
    assert (again.written, list(again.left_alone)) == ([], first.written)


@pytest.mark.parametrize("places", [("a/x", "b/x"), (".", "old"), (".", ".")])
def test_two_games_of_one_name_get_a_workflow_each(tmp_path, places):
    repository(tmp_path)
    names = ["coworld_manifest_day.json", "coworld_manifest_night.json"]
    games = [existing_game(tmp_path / place, file=name) / name for place, name in zip(places, names, strict=True)]
    files = [init_project(game).written[-1] for game in games]
    assert sorted(files) == sorted((tmp_path / WORKFLOW).parent.iterdir())
    one, other = (yaml.safe_load(file.read_text()) for file in files)
    assert all(one[key] != other[key] for key in ("name", True, "concurrency"))
    assert [init_project(game).written for game in games] == [[], []]


def test_the_one_game_below_a_folder_is_found_and_several_are_listed(tmp_path):
    for place in ("src/game", ".venv/example", "node_modules/example"):
        existing_game(tmp_path / place)
    assert init_project(tmp_path, dry_run=True).manifest == tmp_path / "src/game" / TEMPLATE
    existing_game(tmp_path / "other")
    with pytest.raises(UsageError, match=r"(?s)several games.*other.*src/game"):
        init_project(tmp_path)


@pytest.mark.parametrize(("name", "says"), [(".", "no game"), ("gone", "not exist"), ("a.json", "not a Coworld")])
def test_where_there_is_no_game_nothing_is_written(tmp_path, name, says):
    (tmp_path / "a.json").write_text("{}")
    done = init(tmp_path / name)
    assert (done.exit_code, says in done.stderr) == (2, True)
    assert os.listdir(tmp_path) == ["a.json"]


def test_the_settings_of_a_built_manifest_go_above_dist(tmp_path):
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist/coworld_manifest.json").write_text('{"game": {"version": "1"}}')
    assert init_project(tmp_path).written[0] == tmp_path / SETTINGS_NAME


def test_the_build_folder_is_named_until_git_ignores_it(tmp_path):
    project = existing_game(repository(tmp_path) / "game")
    assert f"Add /dist/ to {project}/.gitignore" in init(project).stdout
    (tmp_path / ".gitignore").write_text("dist/\n")
    assert ".gitignore" not in init(project).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("options", "writes"), [([], False), (["--yes"], True)])
def test_a_terminal_is_asked_first(tmp_path, options, writes):
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "wb") as terminal:
        keyboard.write(b"n\n")
        command = [*COMMAND, "init", existing_game(tmp_path), *options]
        subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, check=True, timeout=60)
    assert (tmp_path / SETTINGS_NAME).exists() == writes
