import json
import re
import socket
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from coworld_author.manifest.game_schemas import config_errors, property_schema, schema_errors
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.text import MAX_PROBLEMS
from tests.manifest.judging import SCHEMA, judged
from tests.manifest.samples import built, edited

BACKTRACKING = {"pattern": "^(a|aa)+$"}, "a" * 60 + "!"


def test_errors_lead_into_the_instance_and_show_the_closest_branch():
    schema = {"items": {"anyOf": [{"type": "null"}, {"type": "object", "properties": {"n": {"minimum": 1}}}]}}
    (error,) = schema_errors(schema, [None, {"n": 0}])
    assert (error.path, error.kind) == ((1, "n"), "value")
    assert "minimum" in error.message


def test_a_tag_picks_the_branch_and_a_value_of_no_branch_hears_their_types():
    walk, wait = ({"type": "object", "properties": {"do": {"const": verb}}} for verb in ("walk", "wait"))
    union = {"oneOf": [wait, walk | {"required": ["x", "y"]}, {"type": "null"}]}
    assert [error.message for error in schema_errors(union, {"do": "walk"})] == [
        '"x" is a required property',
        '"y" is a required property',
    ]
    assert [error.message for error in schema_errors(union, 5)] == ['5 is not of type "object" or "null"']


def test_messages_and_their_number_are_bounded():
    errors = schema_errors({"items": {"type": "integer"}}, ["x" * 9000] * 500)
    assert len(errors) == MAX_PROBLEMS
    assert errors[0].message.endswith("is not of type 'integer'")
    assert len(errors[0].message) < 200


def test_a_reference_is_not_read_from_disk(tmp_path):
    (tmp_path / "other.json").write_text(json.dumps({"type": "string"}))
    (error,) = schema_errors({"$ref": (tmp_path / "other.json").as_uri()}, 5)
    assert error.kind == "undecided"


def test_a_reference_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (error,) = schema_errors({"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema"}, 5)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert error.kind == "undecided"


@pytest.mark.parametrize(
    "schema", [{"type": "thing"}, {"pattern": "("}, {"$ref": "#"}, {"$ref": "#/no"}, {"$ref": "#/title", "title": "t"}]
)
def test_a_broken_schema_is_blamed(schema):
    assert [error.kind for error in schema_errors(schema, "text")] == ["schema"]


SLOW, LONG = BACKTRACKING[0]["pattern"], BACKTRACKING[1]
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("schema", "instance"),
    [
        BACKTRACKING,
        ({"patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"required": ["x"], "patternProperties": {SLOW: {}}}, {LONG: 1}),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": SLOW}, [LONG]),
    ],
)
def test_a_backtracking_pattern_is_cut_short_and_named(schema, instance):
    (error,) = schema_errors(schema, instance, seconds=0.05)
    assert (error.kind, error.backtracks) == ("undecided", True)
    assert SLOW in error.message


@pytest.mark.parametrize("draft", [{}, {"$schema": DRAFT_7}])
def test_a_slow_schema_with_no_pattern_is_cut_short_and_blames_none(draft):
    doubling = {str(n): {**draft, "allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    (error,) = schema_errors({"$defs": {**doubling, "40": {}}, "$ref": "#/$defs/0"}, 1, seconds=0.05)
    assert (error.kind, error.backtracks, error.message) == ("undecided", False, "applying the schema takes too long")


def test_a_pattern_that_would_fill_the_memory_is_not_tried():
    assert [error.kind for error in schema_errors({"pattern": "((a{999}){999}){999}"}, "a")] == ["undecided"]


def test_a_large_sound_config_gets_more_time(monkeypatch):
    monkeypatch.setattr("coworld_author.manifest.game_schemas.MAX_CONFIG_CPU_SECONDS", 0.01)
    grid = {"type": "array", "items": {"type": "array", "items": {"type": "integer", "minimum": 0}}}
    document = edited(built(), {f"{SCHEMA}.properties.map": grid})
    document["variants"][0]["game_config"]["map"] = [[1] * 100] * 100
    assert judged(document).check("manifest.variants").status == "pass"


@pytest.mark.parametrize(
    "items", [[1, 1.0], [1, True], [0, False], [{"a": [1]}, {"a": [1.0]}], [[1], [True]], [{}, []], ["a", "a"]]
)
def test_unique_items_are_told_as_jsonschema_tells_them(items):
    schema = {"uniqueItems": True}
    assert (schema_errors(schema, items) == []) == Draft202012Validator(schema).is_valid(items)


def test_many_unique_items_are_judged_in_time():
    assert schema_errors({"uniqueItems": True}, [{"n": n} for n in range(30_000)]) == []


PIECES = r"a é . ^ $ \Z \w \W \d \D \s \S \b \B [\w-] [^\W\d] [^\s] [[:alpha:]] [:a] []a] {e} { {2} {,2} * + ? | (a|\w)"


@settings(deadline=None, max_examples=300)
@given(
    st.sampled_from(["", "(?i)", "(?a)"]),
    st.lists(st.sampled_from(PIECES.split()), max_size=4).map("".join),
    st.text("aA1 :]{e}é²\u0301\u203f\x1c\n", max_size=4),
)
@example("", r"^\w+$", "e\u0301")
@example("", r"^\w\b", "²")
@example("", r"\B", "")
@example("", r"\s", "\x1c")
@example("", "^[[:alpha:]]$", "a")
@example("", "^a{e}$", "a{e}")
def test_patterns_match_as_they_do_in_re(flags, body, text):
    pattern = f"{flags}(?:{body})"
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        try:
            expected = bool(re.search(pattern, text))
        except re.error:
            assume(False)
        assert (schema_errors({"pattern": pattern}, text) == []) == expected


def test_other_threads_get_the_same_answers_and_the_same_limit():
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(schema_errors, *BACKTRACKING, seconds=0.5)
        quick = pool.submit(schema_errors, {"type": "string"}, 5)
    assert [error.kind for error in slow.result()] == ["undecided"]
    assert quick.result() == schema_errors({"type": "string"}, 5) != []


def test_a_config_is_given_a_token_for_each_seat():
    manifest = Manifest.model_validate(built())
    assert config_errors(manifest, {}, 4) == []
    assert [error.path for error in config_errors(manifest, {}, 5)] == [("tokens",)]
    assert [error.kind for error in config_errors(manifest, {}, 10**12)] == ["undecided"]


def test_property_schema_follows_local_references():
    schema = {
        "properties": {"seed": {"$ref": "#/$defs/a~1b", "default": 3}, "loop": {"$ref": "#/properties/loop"}},
        "$defs": {"a/b": {"$ref": "#/$defs/whole"}, "whole": {"type": "integer", "default": 0}},
    }
    assert property_schema(schema, "seed") == {"type": "integer", "default": 3}
    assert property_schema(schema, "loop") == {"$ref": "#/properties/loop"}
    assert property_schema(schema, "absent") is None
