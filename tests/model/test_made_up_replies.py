import json
import random

import pytest
from jsonschema import Draft202012Validator, FormatChecker

from coworld_author import validate
from coworld_author.evidence.model_calls import Route, Source
from coworld_author.harness.sidecar.exchange import Request
from coworld_author.harness.sidecar.formats import prompt_of
from coworld_author.harness.sidecar.replies import made_up_reply, rated_reply
from coworld_author.manifest.model_settings import ModelSettings
from coworld_author.manifest.settings import SETTINGS_NAME, load_settings
from tests.support.specimen import write_project

MOVE = {"type": "object", "required": ["go"], "properties": {"go": {"enum": ["left", "right", "back"]}}}
LOOK = {"type": "object", "properties": {"far": {"type": "boolean"}}}
ASKED = [{"role": "user", "content": "Your move."}]
QUESTIONS = {
    "push": {"type": "noul"},
    "go": {"type": "choice", "criteria": {"left": "", "right": ""}},
    "risk": {"type": "score", "criteria": ["low", "some", "high"]},
}


def request(route=Route.CHAT, player=None, **body):
    body = {"messages": ASKED, **body}
    return Request(route, body, prompt_of(route, body), player=player)


def reply_to(route=Route.CHAT, variant=0, samples=(), **body):
    return made_up_reply(request(route, **body), ModelSettings(sample=list(samples)), variant)


def following(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "move", "schema": schema}}}


def offering(route, **schemas):
    if route == Route.MESSAGES:
        return [{"name": name, "input_schema": schema} for name, schema in schemas.items()]
    return [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in schemas.items()]


def valid_values(schema, variants=3):
    replies = [reply_to(variant=variant, **following(schema)) for variant in range(variants)]
    assert {reply.source for reply in replies} == {Source.SCHEMA}, schema
    for reply in replies:
        Draft202012Validator(schema, format_checker=FormatChecker()).validate(json.loads(reply.text))
    return [reply.text for reply in replies]


def random_schema(dice, definitions, depth=0):
    """Each has room for at least two values."""
    low, length = dice.choice([0, 1, -40, 10**6, 10**30]), dice.randint(1, 70)
    leaves = [
        {"enum": dice.sample(["a", "b", 3, True, [1], {"k": 2}], dice.randint(2, 5))},
        {"type": "boolean"},
        {"type": "integer", "minimum": low, "maximum": low + dice.randint(1, 5000)},
        {"type": "integer", "exclusiveMinimum": low, "multipleOf": dice.randint(1, 9)},
        {"type": "integer", "exclusiveMaximum": -low},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": dice.choice([1, 0.003, 50])},
        {"type": ["string", "null"], "minLength": length, "maxLength": length + dice.randint(0, 9)},
        {"type": "string", "format": dice.choice(["date", "uuid", "email", "ipv4", "date-time"])},
        {"type": "string", "pattern": dice.choice([r"^[a-h][1-8]$", r"^(up|down)-\d{2,}$", r"^[^a-z]+$", r"(\w)\1"])},
    ]
    if depth > 2 or dice.random() < 0.25:
        return dice.choice(leaves)
    one, other = (random_schema(dice, definitions, depth + 1) for _ in range(2))
    definitions[name := f"part{len(definitions)}"] = one
    closed = {"type": "object", "additionalProperties": False}
    return dice.choice(
        [
            closed | {"properties": {"one": one, "other": other}, "required": dice.sample(["one", "other"], 1)},
            {"type": "array", "items": one, "minItems": dice.randint(0, 4)},
            {"type": "array", "items": dice.choice(leaves), "minItems": 2, "uniqueItems": True},
            {"type": "array", "prefixItems": [one, other], "items": False},
            {"type": "object", "additionalProperties": one, "minProperties": 2},
            {"anyOf": [{"type": "null"}, one]},
            {"oneOf": [closed | {"properties": {"is": {"const": n}, "x": one}, "required": ["is"]} for n in "ab"]},
            {"allOf": [{"properties": {"one": one}}, {"properties": {"other": other}, "required": ["other"]}]},
            {"$ref": f"#/$defs/{name}"},
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_replies_fit_generated_schemas_and_differ_by_variant(seed):
    dice = random.Random(seed)
    for _ in range(30):
        definitions = {}
        schema = random_schema(dice, definitions) | {"$defs": definitions}
        first, second, _ = valid_values(schema)
        assert first != second, schema


@pytest.mark.parametrize(
    "schema",
    [
        {
            "type": "object",
            "required": ["n"],
            "properties": {"n": {"type": "integer"}, "kids": {"items": {"$ref": "#"}}},
        },
        {"required": ["next"], "properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}, "type": "object"},
        {"type": "integer", "minimum": 0, "maximum": 3, "not": {"enum": [0, 3]}},
        {"oneOf": [{"type": "integer", "multipleOf": 2}, {"type": "integer", "multipleOf": 3}]},
        MOVE | {"if": {"properties": {"go": {"const": "left"}}}, "then": {"required": ["steps"]}},
        {"type": "array", "contains": {"const": 7}, "items": {"type": "integer"}, "minItems": 900},
        {"type": "string", "pattern": "^[A-Z]+$", "minLength": 12},
        {"type": "number", "multipleOf": 0.25, "minimum": 0.3},
        {
            "type": "object",
            "patternProperties": {r"^seat_\d$": MOVE},
            "additionalProperties": False,
            "minProperties": 2,
        },
        {"const": None},
        {},
    ],
)
def test_replies_fit_awkward_schemas(schema):
    assert valid_values(schema)


@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"$ref": "#"},
        {"$ref": "#/nowhere"},
        {"type": "object", "required": ["again"], "properties": {"again": {"$ref": "#"}}},
        {"type": "integer", "minimum": 3, "maximum": 2},
        {"type": "string", "minLength": 10**12},
        {"type": "array", "minItems": 10**12},
        {"type": "array", "minItems": 999, "items": {"minItems": 999, "items": {"minItems": 999}}},
        {"type": "string", "pattern": "^((a{9999}){9999}){9999}$"},
        {"type": "string", "pattern": "("},
        {"type": "object", "properties": 7},
        {"type": "number", "multipleOf": 0},
    ],
)
def test_a_schema_that_we_cannot_fit_gets_json_that_says_it_is_plain(schema):
    reply = reply_to(**following(schema))
    assert reply.source == Source.PLAIN
    assert isinstance(json.loads(reply.text), dict)


def test_a_reference_is_never_fetched(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    assert reply_to(**following({"$ref": other.as_uri()})).source == Source.PLAIN


@pytest.mark.parametrize(
    ("properties", "is_usable"),
    [
        ({"go": {"enum": [1, 2]}, "reasoning": {"type": "string"}}, True),
        ({"bid": {"type": "integer", "minimum": 0, "maximum": 9}}, True),
        ({"go": {"enum": [1, 2]}, "target": {"type": "string"}}, False),
        ({"bid": {"type": "integer"}}, False),
        ({"go": {"enum": [1, 2]}, "remark": {"type": "string"}}, True),
    ],
)
def test_only_a_schema_that_lists_the_moves_promises_a_usable_reply(properties, is_usable):
    assert rated_reply(request(**following({"properties": properties})), ModelSettings(), 0)[1] == is_usable


def test_anthropic_output_formats_and_json_mode():
    form = {"type": "json_schema", "schema": MOVE}
    for body in ({"output_config": {"format": form}}, {"output_format": form}):
        assert reply_to(Route.MESSAGES, 1, **body).text == '{"go":"right"}'
    assert json.loads(reply_to(response_format={"type": "json_object"}).text)
    assert reply_to().text != reply_to(variant=1).text


@pytest.mark.parametrize(
    ("route", "named", "any_tool", "no_tool", "result"),
    [
        (Route.CHAT, {"function": {"name": "move"}}, "required", "none", {"role": "tool", "content": "ok"}),
        (
            Route.MESSAGES,
            {"type": "tool", "name": "move"},
            {"type": "any"},
            {"type": "none"},
            {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]},
        ),
    ],
)
def test_a_tool_is_called_and_its_loop_ends(route, named, any_tool, no_tool, result):
    tools, later = offering(route, look=LOOK, move=MOVE), [*ASKED, {"role": "assistant"}, result]
    forced = reply_to(route, tools=tools, tool_choice=named, messages=later)
    assert (forced.tool, forced.text) == ("move", '{"go":"left"}')
    assert [reply_to(route, variant, tools=tools).tool for variant in (0, 1)] == ["look", "move"]
    assert reply_to(route, tools=tools, tool_choice=no_tool).tool is None
    assert reply_to(route, tools=tools, messages=later).tool is None
    assert reply_to(route, tools=tools, tool_choice=any_tool, messages=later).tool == "move"
    sampled = reply_to(route, samples=[{"replies": [{"go": "back"}]}], tools=tools)
    assert (sampled.source, sampled.tool, json.loads(sampled.text)) == (Source.SAMPLE, "move", {"go": "back"})
    assert reply_to(route, samples=[{"replies": ["Hello"]}], tools=tools, tool_choice=named).source == Source.SCHEMA


@pytest.mark.parametrize("start", ["{", '{ "go":', '{"go": "', "```json\n{"])
def test_a_reply_goes_on_from_a_prefill(start):
    body = {"messages": [*ASKED, {"role": "assistant", "content": start}]}

    def whole(**more):
        return json.loads((start + reply_to(Route.MESSAGES, **body, **more).text).removeprefix("```json"))

    assert whole(samples=[{"replies": [{"say": "Hi", "go": "back"}]}]) == {"say": "Hi", "go": "back"}
    assert whole(output_format={"schema": MOVE}) == {"go": "left"}
    assert whole()


def test_system_one_answers_each_question_in_its_own_shape():
    first, second = (json.loads(reply_to(Route.SYSTEM_ONE, n, questions=QUESTIONS).text) for n in (0, 1))
    assert first["push"]["noul"] > 0.9 > 0.1 > second["push"]["noul"]
    assert [each["go"]["choice"] for each in (first, second)] == ["left", "right"]
    assert [each["risk"]["score"] for each in (first, second)] == [2, 0]
    assert first["risk"]["legend"] == {"0": "low", "1": "some", "2": "high"}
    assert [sum(first[name]["probabilities"].values()) for name in ("go", "risk")] == pytest.approx([1, 1])
    samples = [{"replies": ["Hello"]}, {"replies": [{"go": "right", "risk": 0.5}]}]
    given = json.loads(reply_to(Route.SYSTEM_ONE, samples=samples, questions=QUESTIONS).text)
    assert (given["go"]["choice"], given["risk"]["probabilities"]["1"], given["push"]) == ("right", 0.5, first["push"])


def test_the_first_sample_that_fits_answers():
    samples = [
        {"when": "Vote", "replies": ["nay"]},
        {"player": "bold", "replies": ["charge"]},
        {"when": "Your\N{NO-BREAK SPACE}move", "replies": ["wait", {"go": "é"}, 3]},
    ]
    assert [reply_to(variant=n, samples=samples).text for n in range(4)] == ["wait", '{"go": "é"}', "3", "wait"]
    assert reply_to(samples=samples, player="bold", **following(MOVE)).text == "charge"
    assert reply_to(samples=samples[:2]).source == Source.PLAIN


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("replies = []", "is empty"),
        ("replies = [{day = 2030-01-01}]", "which JSON lacks"),
        ('reply = ["a"]', "replies"),
        ('replies = "a"', "replies"),
        ('replies = [{"say": "Hi"}]', "colon"),
    ],
)
def test_a_bad_sample_is_explained(tmp_path, line, said):
    (tmp_path / SETTINGS_NAME).write_text(f"[[model.sample]]\n{line}\n")
    assert said in " ".join(problem.message for problem in load_settings(tmp_path).problems)


def test_a_sample_for_no_player_is_pointed_out(tmp_path):
    project = write_project(tmp_path, settings='[[model.sample]]\nplayer = "basline"\nreplies = ["a"]\n')
    (finding,) = next(each for each in validate(project).checks if each.id == "manifest.settings").findings
    assert "baseline" in finding.message
