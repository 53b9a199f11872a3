"""A limit of ours never fails a manifest, and a large config is walked only once."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from coworld_author.build.project import build_project
from coworld_author.commands.validate import validate
from coworld_author.errors import CannotJudgeError
from coworld_author.manifest import schema_limits
from coworld_author.manifest.game_schemas import config_errors, schema_errors
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import load_source, source_from_bytes
from coworld_author.manifest.text import MAX_FILE_BYTES
from tests.manifest.judging import SCHEMA, findings, judged, only_finding
from tests.manifest.samples import COMPOSE, built, edited, project, template

TILE = {"oneOf": [{"const": tile} for tile in range(10)]}


def with_maps(document, cell, side, count=4):
    document = edited(document, {f"{SCHEMA}.properties.map": {"items": {"items": cell}}})
    maps = ([[(x * y + x // 10 + n) % 10 for x in range(side)] for y in range(side)] for n in range(count))
    variant = document["variants"][0]
    document["variants"] = [
        variant | {"id": str(n), "game_config": {"num_agents": 2, "map": rows}} for n, rows in enumerate(maps)
    ]
    return document


@pytest.fixture
def subschemas_applied(monkeypatch):
    """Grows by one each time that the validator looks at the clock, which it does for each subschema."""
    looks = []
    monkeypatch.setattr(schema_limits, "_look_at_the_clock", lambda: looks.append(None))
    return looks


@pytest.mark.slow
@pytest.mark.parametrize("cell", [TILE, {"type": "integer", "minimum": 0, "maximum": 9}])
def test_four_large_maps_pass_without_a_walk_of_each_cell(cell, subschemas_applied):
    assert judged(json.dumps(with_maps(built(), cell, 256))).verdict == "pass"
    assert len(subschemas_applied) < 10_000


def test_an_edited_config_is_not_walked_again(subschemas_applied):
    manifest = Manifest.model_validate(edited(built(), {f"{SCHEMA}.properties.map": {"items": {"pattern": "^c"}}}))
    config = {"map": [f"cell {n}" for n in range(2000)]}
    assert config_errors(manifest, config, 2) == []
    subschemas_applied.clear()
    assert config_errors(manifest, config | {"rounds": 3}, 2) == []
    assert [error.path for error in config_errors(manifest, config | {"rounds": 0}, 2)] == [("rounds",)]
    assert len(subschemas_applied) < 20
    config["map"][7] = "wall"
    assert [error.path for error in config_errors(manifest, config, 2)] == [("map", 7)]


def test_one_wrong_cell_is_found_at_its_place():
    document = with_maps(built(), {"type": "integer", "maximum": 9}, 32)
    document["variants"][3]["game_config"]["map"][30][5] = True
    assert only_finding(judged(document), "manifest.variants").location.pointer == "/variants/3/game_config/map/30/5"


@settings(deadline=None, max_examples=200)
@given(
    st.sampled_from([{"type": "integer"}, {"type": "number"}, {"enum": [0, 2]}, {"multipleOf": 2}, {}]),
    st.sampled_from([{}, {"minimum": 0}, {"exclusiveMaximum": 2}]),
    st.lists(st.lists(st.sampled_from([-1, 0, 1, 2, 0.0, 0.5, 2.0, float("nan"), True, "1"]), max_size=4), max_size=3),
)
def test_the_shortcuts_agree_with_jsonschema(kind, bounds, rows):
    schema = {"items": {"items": kind | bounds}}
    expected = {tuple(error.absolute_path) for error in Draft202012Validator(schema).iter_errors(rows)}
    assert {error.path for error in schema_errors(schema, rows)} == expected


def test_a_long_text_is_not_blamed_on_its_pattern():
    (error,) = schema_errors({"pattern": "^(a|aa)+$"}, "a" * 5000 + "!", seconds=0.05)
    assert (error.kind, error.backtracks) == ("undecided", False)
    assert schema_errors({"pattern": "^[.#]{262144}$"}, "." * 512**2) == []


def test_a_deep_value_is_not_blamed_on_its_schema():
    value = json.loads("[" * 90 + "]" * 90)
    nested = {"allOf": [{"allOf": [{"allOf": [{"allOf": [{"items": {"$ref": "#"}}]}]}]}]}
    assert {error.kind for error in schema_errors(nested, value)} <= {"undecided"}


def test_a_schema_that_we_ran_out_of_time_on_is_not_called_broken(monkeypatch):
    monkeypatch.setattr(schema_limits, "MAX_SECONDS", -1)
    # What is found in a schema is kept, so no other test may have these two.
    report = judged(edited(built(), dict.fromkeys([f"{SCHEMA}.title", "game.results_schema.title"], "Too slow")))
    assert findings(report) == []
    assert "takes too long" in report.check("manifest.variants").reason


def test_values_in_configs_do_not_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("coworld_author.manifest.json_document.MAX_VALUES", 500)
    assert judged(with_maps(built(), {}, 32)).verdict == "pass"
    with pytest.raises(CannotJudgeError, match="500 values"):
        judged(edited(built(), {"tags": ["tag"] * 501}))


def test_a_file_past_our_limits_is_not_judged_and_so_not_failed(tmp_path):
    with pytest.raises(CannotJudgeError, match="limit of coworld-author"):
        source_from_bytes(json.dumps(built()).encode() + b" " * MAX_FILE_BYTES, "m.json")
    with pytest.raises(CannotJudgeError, match="nested"):
        judged(edited(built(), {f"{SCHEMA}.default": json.loads("[" * 101 + "]" * 101)}))
    with pytest.raises(CannotJudgeError, match="256 KiB"):
        validate([project(tmp_path, files={"compose.yaml": COMPOSE + "#" * 2**18})])


def test_a_build_does_not_inflate_large_maps(tmp_path, monkeypatch):
    monkeypatch.setattr("coworld_author.build.project._LARGEST_INDENTED", 10_000)
    text = json.dumps(with_maps(template(), {}, 32))
    source = load_source(project(tmp_path / "game", text))
    path = build_project(source, tmp_path / "dist", version="1", with_images=False, progress=print)
    assert path.stat().st_size <= len(text)
    assert validate([path]).verdict == "pass"
