"""The ends of the seat range, and changing it in its one place."""

import json

import pytest

from coworld_author import certify, new_project, validate
from coworld_author.scaffold.choices import KINDS, PLAYER_RUNTIMES
from tests.scaffolding.projects import manifest_of, own_tests


def tokens_of(manifest):
    return manifest["game"]["config_schema"]["properties"]["tokens"]


def set_range(project, fewest, most):
    manifest = manifest_of(project)
    tokens_of(manifest).update(minItems=fewest, maxItems=most)
    (project / "coworld_manifest_template.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("player_runtime", PLAYER_RUNTIMES)
@pytest.mark.parametrize("kind", KINDS)
def test_any_range_is_valid_and_is_written_only_in_the_manifest(tmp_path, kind, player_runtime):
    least, others = KINDS[kind].fewest, set()
    for seats in ((least, least), (least, 9), (12, 200)):
        project = tmp_path / str(seats)
        files = new_project(project, name="game", kind=kind, player_runtime=player_runtime, seats=seats)
        tokens = tokens_of(manifest_of(project))
        assert (tokens["minItems"], tokens["maxItems"]) == seats
        assert validate(project).exit_code(strict=True) == 0
        apart = (".coworld-author.lock", "coworld_manifest_template.json")
        others.add(tuple(file.read_text(encoding="utf-8") for file in files if file.name not in apart))
    assert len(others) == 1


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_a_range_widened_in_one_place_passes_the_games_own_tests(tmp_path, kind):
    new_project(tmp_path, name="game", kind=kind)
    set_range(tmp_path, KINDS[kind].fewest, 12)
    assert validate(tmp_path).exit_code(strict=True) == 0
    done = own_tests(tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.long
@pytest.mark.parametrize("player_runtime", PLAYER_RUNTIMES)
def test_both_ends_of_a_widened_range_are_played(tmp_path, player_runtime):
    new_project(tmp_path / "game", player_runtime=player_runtime)
    set_range(tmp_path / "game", 1, 6)
    report = certify(tmp_path / "game", select=["variants"], runtime="process", output_dir=tmp_path / "out")
    assert report.exit_code(strict=True) == 0
    results = [json.loads(file.read_bytes()) for file in tmp_path.glob("out/episodes/roster-*/results.json")]
    assert {(0,), (0,) * 6} <= {tuple(each["fallbacks"]) for each in results}
