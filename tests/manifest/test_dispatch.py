"""Manifests that fit as they are written, and not once the platform has filled them in."""

import pytest

from tests.manifest.judging import SCHEMA, findings, judged, only_finding
from tests.manifest.samples import DIGEST, built, edited, game_hosted

SEED, ITEMS = f"{SCHEMA}.properties.seed", f"{SCHEMA}.properties.players.items"
NAME = f"{ITEMS}.properties.name"
SEEDED = {"variants.0.game_config.seed": 0, "certification.game_config.seed": 0}
SHORT = {"type": "string", "maxLength": 12}


@pytest.mark.trips("manifest.hosted-seed")
@pytest.mark.parametrize(
    "changes",
    [
        {SEED: {"type": "integer", "maximum": 65535}},
        {SEED: {"exclusiveMaximum": 2**31 - 1}},
        {SEED: {"enum": [0, 1, 2]}},
        {SEED: {"multipleOf": 2}},
        {SEED: {"$ref": "#/$defs/seed"}, f"{SCHEMA}.$defs": {"seed": {"maximum": 10**9}}},
        {SEED: {"anyOf": [{"type": "null"}, {"maximum": 9}]}},
        {SEED: {}, f"{SCHEMA}.allOf": [{"properties": {"seed": {"maximum": 9}}}]},
    ],
    ids=str,
)
def test_a_narrow_seed_warns_once(changes):
    finding = only_finding(judged(edited(built(), SEEDED | changes)), "manifest.hosted-seed")
    assert (finding.severity, finding.location.pointer) == ("warn", "/game/config_schema/properties/seed")
    assert "2147483647" in finding.message


@pytest.mark.trips("manifest.hosted-names")
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({NAME: SHORT}, '"Alpha (David B)" is too long'),
        ({f"{NAME}.maxLength": 32}, "too long"),
        ({f"{NAME}.minLength": 3}, "too short"),
        ({f"{NAME}.pattern": r"^[\w ]+$"}, "does not match"),
        ({f"{NAME}.pattern": "^[ -~]+$"}, "Zoë"),
        ({f"{NAME}.pattern": r"^[^()]+( \([^()]+\))?$"}, "(David B) (2)"),
        ({f"{NAME}.enum": ["Red", "Blue"]}, "not one of"),
        ({f"{NAME}.$ref": "#/$defs/n", f"{SCHEMA}.$defs": {"n": SHORT}}, "too long"),
        ({f"{ITEMS}.allOf": [{"properties": {"name": SHORT}}]}, "too long"),
        (
            {ITEMS: {"$ref": "#/$defs/p"}, f"{SCHEMA}.$defs": {"p": {"type": "object", "properties": {"name": SHORT}}}},
            "too long",
        ),
        ({f"{ITEMS}.properties.owner": {"type": "string"}, f"{ITEMS}.required": ["owner"]}, '"owner" is a required'),
        ({NAME: {"$ref": "#/$defs/n"}, f"{SCHEMA}.$defs": {"n": SHORT}}, "never reach the game"),
        ({NAME: {"allOf": [SHORT]}}, "never reach the game"),
        ({ITEMS: {"allOf": [{"type": "object", "properties": {"name": SHORT}}]}}, "never reach the game"),
    ],
    ids=str,
)
def test_a_name_that_hosted_names_do_not_fit_warns_once(changes, words):
    finding = only_finding(judged(edited(built(), changes)), "manifest.hosted-names")
    assert finding.severity == "warn"
    assert words in finding.message


@pytest.mark.parametrize(
    "changes",
    [
        SEEDED | {SEED: {"type": "integer", "minimum": 0, "maximum": 2**31 - 1}},
        {SEED: {"type": "integer", "minimum": 1}, "certification.game_config.seed": 7},
        {SEED: {"type": "integer", "maximum": 9}},
        {SEED: {"type": "string", "maxLength": 3}, "certification.game_config.seed": "7"},
        {f"{NAME}.minLength": 1, f"{NAME}.maxLength": 64, f"{NAME}.pattern": r"\S"},
        {f"{SCHEMA}.properties.players.uniqueItems": True},
        {f"{ITEMS}.properties.owner": {"type": "string"}, f"{ITEMS}.additionalProperties": False},
        {f"{ITEMS}.additionalProperties": False},
        {"player.0.resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "1000m"}}},
    ],
    ids=str,
)
def test_sound_look_alikes_give_no_finding(changes):
    assert findings(judged(edited(built(), changes))) == []


def test_a_seed_that_is_refused_as_written_is_one_finding():
    report = judged(edited(built(), {SEED: {"maximum": 9}, "certification.game_config.seed": 10}))
    only_finding(report, "manifest.fixture")
    assert report.check("manifest.hosted-seed").status == "unchecked"


@pytest.mark.parametrize(("cpu", "severity"), [("500m", "warn"), ("0.99", "warn"), ("100m", "fail")])
def test_a_player_cpu_limit_under_one_is_one_finding(cpu, severity):
    document = edited(built(), {"player.0.resources": {"limits": {"cpu": cpu}}})
    finding = only_finding(judged(document), "manifest.resource-limits")
    assert finding.severity == severity
    assert "or more" in finding.remedy


def test_a_player_file_has_no_cpu_limit_to_refuse():
    document = edited(game_hosted(built(), DIGEST), {"player.0.resources": {"limits": {"cpu": "500m"}}})
    assert findings(judged(document)) == []
