import pytest

from coworld_author.manifest.model import Manifest
from coworld_author.manifest.runnables import cpu_cores, memory_bytes
from coworld_author.manifest.seats import declares_names, seat_bounds, seat_count, with_names
from tests.manifest.samples import REMOVED, built, edited

PROPERTIES = "game.config_schema.properties"


def manifest(changes=None):
    return Manifest.model_validate(edited(built(), changes or {}))


def test_seats_come_from_players_then_num_agents_then_fixed_bounds():
    assert seat_bounds(manifest()) == (2, 4)
    assert seat_count(manifest(), {"players": [{}, {}, {}], "num_agents": 4}) == 3
    assert seat_count(manifest(), {"num_agents": 4}) == 4
    assert seat_count(manifest(), {}) is None
    assert seat_count(manifest({f"{PROPERTIES}.tokens.maxItems": 2}), {}) == 2


def test_broken_bounds_fall_back_on_the_fixture():
    assert seat_bounds(manifest({f"{PROPERTIES}.tokens": REMOVED})) == (2, 2)


def test_names_are_made_distinct_and_other_keys_are_kept():
    config = {"players": [{"name": "old", "team": 0}, {"team": 1}]}
    assert with_names(manifest(), config, ["Ann", "Ann (2)", "Ann"])["players"] == [
        {"name": "Ann", "team": 0},
        {"name": "Ann (2)", "team": 1},
        {"name": "Ann (3)", "team": 0},
    ]
    assert config["players"][0]["name"] == "old"


def test_names_go_only_to_games_that_declare_them():
    nameless = manifest({f"{PROPERTIES}.players": REMOVED})
    assert with_names(nameless, {"rounds": 1}, ["Ann"]) == {"rounds": 1}
    seat = {"type": "object", "properties": {"name": {"type": "string"}}}
    item = {"$ref": "#/$defs/seat", "properties": {"name": {"maxLength": 9}}}
    assert declares_names(manifest({"game.config_schema.$defs": {"seat": seat}, f"{PROPERTIES}.players.items": item}))


def test_quantities():
    assert [cpu_cores(text) for text in ("2", "500m", "0.25", "1e1")] == [2, 0.5, 0.25, 10]
    assert [memory_bytes(text) for text in ("512Mi", "1.5Gi", "2G", "1E", "64")] == [2**29, 3 * 2**29, 2e9, 10**18, 64]


@pytest.mark.parametrize("text", ["lots", "", "-1", "NaN", "1ki", "1GB", "1e999"])
def test_bad_quantities_are_named(text):
    with pytest.raises(ValueError, match="is not a memory quantity"):
        memory_bytes(text)
