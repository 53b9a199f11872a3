import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from coworld_author.manifest.game_schemas import config_errors, property_schema, schema_errors
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.text import MAX_PROBLEMS
from tests.manifest.samples import built

BACKTRACKING = {"pattern": "^(a+)+$"}, "a" * 60 + "!"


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


def test_a_backtracking_pattern_is_cut_short():
    assert [error.kind for error in schema_errors(*BACKTRACKING, seconds=0.3)] == ["undecided"]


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
