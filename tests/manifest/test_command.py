import json
import subprocess
import sys

from click.testing import CliRunner

from coworld_author.cli import main
from coworld_author.judge.registry import FAMILIES
from tests.manifest.samples import DIGEST, built, edited, game_hosted, project, template, write


def validate(*arguments, stdin=None):
    return CliRunner().invoke(main, ["validate", *map(str, arguments)], input=stdin)


def test_stdin_is_judged_beside_paths_and_the_caret_is_under_the_fault(tmp_path):
    piped = json.dumps(edited(built(), {"game.owner": 5}), indent=2).encode("utf-16")
    result = validate(project(tmp_path), "-", stdin=piped)
    assert result.exit_code == 1
    assert '--> <stdin>:11:14  /game/owner\n  11 |     "owner": 5,\n     |              ^\n' in result.stdout
    assert f"{tmp_path}/coworld_manifest_template.json, <stdin>" in result.stdout


def test_a_file_named_like_stdin_can_be_given(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"-": built()}))
    assert validate("./-").exit_code == 0


def test_exit_codes(tmp_path):
    warned = write(tmp_path, {"m.json": edited(built(), {"game.description": "TODO"})}) / "m.json"
    assert [validate(warned, *flags).exit_code for flags in ([], ["--strict"], [tmp_path / "absent"])] == [0, 1, 2]
    assert validate("-", "--strict", stdin=json.dumps(template())).exit_code == 3


def test_a_problem_is_told_once_however_many_paths_lead_to_it(tmp_path):
    files = {"coworld-author.toml": "enabled = true\n", "dist/coworld_manifest.json": built()}
    project(tmp_path, files=files)
    result = validate(tmp_path, tmp_path / "coworld_manifest_template.json", tmp_path / "dist")
    assert result.stdout.count("Move it into `process`.") == 1


def test_a_downloaded_package_passes(tmp_path):
    stored = f"player-files/{DIGEST.removeprefix('sha256:')}"
    document = edited(game_hosted(built(), stored), {"game.replay_viewer": {"bundle": DIGEST}, "game.promo": None})
    assert validate(write(tmp_path, {"coworld_manifest.json": document, stored: b"PK"}), "--strict").exit_code == 0


def test_a_manifest_named_after_its_game_is_found_if_it_is_the_only_one(tmp_path):
    assert validate(write(tmp_path, {"coworld_manifest_duel.json": built()})).exit_code == 0
    result = validate(write(tmp_path, {"coworld_manifest_solo.json": built()}))
    assert result.exit_code == 2
    assert "coworld_manifest_duel.json, coworld_manifest_solo.json" in result.stderr


def test_validate_imports_nothing_heavy(tmp_path):
    # A waiver makes it load that family's checks.
    waivers = "".join(f'[[waiver]]\ncheck = "{family}.none"\nreason = "r"\n' for family in FAMILIES)
    script = (
        "import sys; from coworld_author.cli import main; code = main(standalone_mode=False);"
        "print(code, *{'aiohttp', 'docker', 'httpx', 'websockets', 'playwright'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "validate", project(tmp_path, files={"coworld-author.toml": waivers})]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "0"


def test_validate_imports_no_reader_of_episodes(tmp_path):
    script = (
        "import sys; from coworld_author.cli import main; code = main(standalone_mode=False);"
        "print(code, *{'coworld_author.analysis', 'coworld_author.evidence.episode'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "validate", project(tmp_path)]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "0"
