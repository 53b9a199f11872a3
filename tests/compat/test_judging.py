"""Verdicts on hand-written episodes and manifests of two versions."""

import json
import random

import pytest

from coworld_author.analysis.compat.manifests import losses
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.previous import Part, PreviousRecord, Table
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from tests.secrets import tables
from tests.support.specimen import config, manifest

OLD_PARTS = (Part.PREVIOUS, Part.PREVIOUS_AGAIN, Part.PREVIOUS_RESEEDED)
NEW_PARTS = (Part.NEW, Part.OLD_PLAYERS, Part.OLD_ACTIONS)
GOODS = ["salt", "wool", "figs", "tin", "amber", "rope", "honey", "flax"]


def plain(dice, turn):
    return {"type": "turn", "turn": turn, "you": {"purse": dice.randrange(99), "name": "Ada"}, "lots": [{"worth": 3}]}


def changed(change):
    def frame(dice, turn):
        change(message := plain(dice, turn))
        return message

    return frame


def judged(folder, before=plain, now=plain, *, edit=None, version="1.0.1", luck=None, scores=None):
    """With `luck`, the game ignores its seed, and each episode has other dice."""
    previous = PreviousRecord(given="old", label="old", version="1.0.0", manifest=manifest(image="old"))
    previous.tables = [Table()]
    evidence = Evidence(folder, RunRecord(command="certify", runtime="docker", previous=previous))
    for part in scores or (*OLD_PARTS, *NEW_PARTS):
        table = tables.Table(folder / part.episode(), 2, 2 if part == Part.PREVIOUS_RESEEDED else 1)
        dice = random.Random(table.seed if luck is None else f"{luck} {part}")
        for turn in range(12):
            for slot in table.slots:
                table.tell(slot, (before if part in OLD_PARTS else now)(dice, turn))
                table.move(slot, {"bid": turn})
        evidence.attempts.append(table.episode([Kind.COMPAT]))
        if scores:
            (table.folder / "results.json").write_text(json.dumps({"scores": [scores[part], 0]}))
    document = manifest(image="new")
    document["game"]["version"] = version
    if edit:
        edit(document)
    source = source_from_bytes(json.dumps(document).encode(), "manifest.json")
    case = Case("certify", source, SettingsSource(Settings()), source, evidence)
    return {result.id: result for result in judge([case], Selection(["compat"], ["compat.replays"]))}


def told(result):
    return " ".join([*result.notes, *(f"{each.message} {each.remedy}" for each in result.findings)])


@pytest.mark.trips("compat.fields")
@pytest.mark.parametrize("luck", [None, 1])
@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda frame: frame["you"].pop("purse"), "`$.you.purse` is gone"),
        (lambda frame: frame["lots"][0].update(worth="3"), "`$.lots[*].worth` was a number, and is now text"),
        (lambda frame: frame.update(lots={"a": 3}), "`$.lots` was a list, and is now an object"),
    ],
)
def test_a_field_that_is_gone_or_retyped_is_named(tmp_path, change, says, luck):
    result = judged(tmp_path, now=changed(change), luck=luck)["compat.fields"]
    assert (result.status, says in told(result)) == ("fail", True)


def test_a_new_field_is_fine(tmp_path):
    results = judged(tmp_path, now=changed(lambda frame: frame["you"].update(rank=1)))
    assert {results[f"compat.{name}"].status for name in ("players", "fields", "rules", "config", "version")} == {
        "pass"
    }
    assert "New: $.you.rank" in told(results["compat.fields"])


@pytest.mark.parametrize("luck", [None, *range(10)])
def test_maps_and_optional_fields_raise_no_alarm(tmp_path, luck):
    def frame(dice, turn):
        if not turn:
            frame.goods = dice.sample(GOODS, 3)
        seldom = {"storm": {"force": 9}} if dice.random() < 0.02 else {}
        units = {f"unit-{dice.randrange(999)}": {"health": 3}}
        return plain(dice, turn) | seldom | {"stock": dict.fromkeys(frame.goods, turn), "units": units}

    assert judged(tmp_path, frame, frame, luck=luck)["compat.fields"].status == "pass"


@pytest.mark.parametrize(("luck", "status"), [(None, "pass"), (1, "unchecked")])
def test_binary_frames_pass_only_if_their_bytes_repeat(tmp_path, luck, status):
    def frame(dice, turn):
        return bytes([255, turn]) + dice.randbytes(8)

    assert judged(tmp_path, frame, frame, luck=luck)["compat.fields"].status == status


@pytest.mark.parametrize(("now", "status"), [((150, 153, 144), "fail"), ((270, 281, 262), "unchecked")])
def test_in_a_game_that_never_repeats_only_scores_far_from_the_usual_are_blamed(tmp_path, now, status):
    usual = zip((*OLD_PARTS, Part.TRIAL_OLD, Part.NEW), (288, 290, 291, 303, 297), strict=True)
    met = zip((Part.OLD_PLAYERS, Part.OLD_PLAYERS_AGAIN, Part.TRIAL_NEW), now, strict=True)
    assert judged(tmp_path, luck=1, scores=dict((*usual, *met)))["compat.players"].status == status


def keys(document):
    return document["game"]["config_schema"]["properties"]


@pytest.mark.trips("compat.config")
@pytest.mark.parametrize(
    ("edit", "status", "says"),
    [
        (lambda new: new["variants"][0].update(id="cup"), "fail", 'The variant "league" is gone'),
        (lambda new: new["variants"][0].update(game_config=config(3)), "fail", "had 2 seats, and now has 3"),
        (lambda new: keys(new)["tokens"].update(maxItems=2), "fail", "took 2 to 3 seats, and now takes 2 to 2"),
        (lambda new: keys(new).pop("mode"), "fail", 'The config key "mode" is gone'),
        (lambda new: keys(new)["mode"].update(type="integer"), "fail", 'is now of type "integer"'),
        (lambda new: new["game"]["config_schema"]["required"].append("turns"), "warn", "is now required"),
        (lambda new: keys(new).update(fog={"type": "boolean"}), "pass", "1 variant"),
        (lambda new: keys(new)["tokens"].update(maxItems=4), "pass", "1 variant"),
    ],
)
def test_what_a_league_may_use(tmp_path, edit, status, says):
    result = judged(tmp_path, edit=edit)["compat.config"]
    assert (result.status, says in told(result)) == (status, True), told(result)


def one_of(*values):
    return {"oneOf": [{"const": value} for value in values]}


def optional(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def list_of(items):
    return {"type": "array", "items": items}


def having(*names):
    return {"type": "object", "properties": {name: {"type": "integer"} for name in names}}


@pytest.mark.parametrize(
    ("before", "now", "is_certain", "says"),
    [
        (one_of("ice", "sand"), one_of("ice"), True, '"map" no longer takes "sand"'),
        (optional({"type": "string"}), optional({"type": "integer"}), False, "is now of type"),
        (optional({"maximum": 9}), optional({"maximum": 5}), False, "had a maximum of 9"),
        ({"anyOf": [having("x"), having("y")]}, having("x"), True, '"map.y" is gone'),
        (list_of({"enum": ["ice", "sand"]}), list_of({"enum": ["ice"]}), True, '"map[]" no longer takes "sand"'),
        (list_of(having("x", "y")), optional(list_of(having("x"))), True, '"map[].y" is gone'),
        ({"enum": ["ice"]}, one_of("ice", "sand"), None, ""),
        ({"enum": ["ice"]}, {"anyOf": [{"const": "sand"}, {"type": "string"}]}, None, ""),
        (having("x", "y"), {"oneOf": [having("x", "y"), having("z")]}, None, ""),
        (list_of({"type": "integer"}), optional(list_of({"type": "number"})), None, ""),
        (*[{"anyOf": [{"$ref": "#/properties/map"}, list_of({"$ref": "#/properties/map"})]}] * 2, None, ""),
    ],
)
def test_branches_and_the_items_of_arrays_are_compared(before, now, is_certain, says):
    def with_map(schema):
        keys(document := manifest(image="game"))["map"] = schema
        return Manifest.model_validate(document)

    found = [(loss.is_certain, says in loss.message) for loss in losses(with_map(before), with_map(now))]
    assert found == ([(is_certain, True)] if says else [])


@pytest.mark.trips("compat.version")
@pytest.mark.parametrize(
    ("edit", "version", "status", "says"),
    [
        (None, "1.0.1", "pass", "1.0.0 to 1.0.1 fits"),
        (None, "0.9.0", "warn", "lower than 1.0.0"),
        (lambda new: keys(new).update(fog={"type": "boolean"}), "1.0.1", "warn", "Use 1.1.0"),
        (lambda new: keys(new).pop("mode"), "1.1.0", "warn", "Use 2.0.0"),
        (lambda new: keys(new).pop("mode"), "2.0.0", "pass", "1.0.0 to 2.0.0 fits"),
    ],
)
def test_whether_the_number_fits(tmp_path, edit, version, status, says):
    result = judged(tmp_path, edit=edit, version=version)["compat.version"]
    assert (result.status, says in told(result)) == (status, True), told(result)


def test_a_config_key_that_moves_into_all_of_is_still_there(tmp_path):
    def move(document):
        schema = document["game"]["config_schema"]
        schema["allOf"] = [{"properties": {"turns": schema["properties"].pop("turns")}}]
        schema.pop("additionalProperties", None)

    assert judged(tmp_path, edit=move)["compat.config"].status == "pass"
