"""Every guess about a game has a source, and the settings replace it."""

import json
from dataclasses import fields

import pytest

from coworld_author import certify, load
from coworld_author.analysis.logs import count_trouble
from coworld_author.analysis.noise import NoisyKeys
from coworld_author.analysis.topics import is_greeting, is_small_talk
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import GameProfile, resolve_profile
from tests.support.specimen import REPOSITORY, write_project

GUESSED = resolve_profile(None, GameSettings())


def test_all_that_is_guessed_has_a_setting_and_is_in_the_manual():
    guessed = {field.name for field in fields(GameProfile) if getattr(GUESSED, field.name).source == "guess"}
    assert len(guessed) > 20
    assert guessed <= GameSettings.model_fields.keys()
    page = (REPOSITORY / "docs/settings.md").read_text()
    assert [name for name in guessed if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("settings", "reading", "guessed", "told"),
    [
        ({"small_talk": ["warteraum"]}, lambda p: is_small_talk(b'{"type": "warteraum"}', p), False, True),
        ({"small_talk": []}, lambda p: is_small_talk(b'{"type": "heartBeat"}', p), True, False),
        ({"message_type_keys": ["art"]}, lambda p: is_greeting(b'{"art": "hello", "n": 1}', p), False, True),
        ({"clock_keys": ["uhr"]}, lambda p: NoisyKeys(p).kind_of("wall"), "clock times", None),
        ({"timeout_phrases": ["zu spät ("]}, lambda p: count_trouble("Zu spät (3)", p)[0]["timeout"], 0, 1),
    ],
)
def test_a_setting_replaces_the_guess(settings, reading, guessed, told):
    assert reading(GUESSED) == guessed
    assert reading(resolve_profile(None, GameSettings(**settings))) == told


def test_waits_can_be_named_with_their_units(tmp_path):
    manifest = load(write_project(tmp_path))
    assert resolve_profile(manifest, GameSettings()).other_waits({"frist": 1500, "turn_timeout_seconds": 2}) == {
        "turn_timeout_seconds": 2
    }
    assert resolve_profile(manifest, GameSettings(waits={"frist": "ms"})).other_waits({"frist": 1500}) == {"frist": 1.5}


def test_the_profile_is_saved_and_shown_with_its_sources(tmp_path):
    project = write_project(tmp_path / "project", settings="[game]\nsmall_talk = ['<b>warteraum']\n")
    certify(project, select="manifest", output_dir=tmp_path / "out")
    saved = json.loads((tmp_path / "out/evidence.json").read_bytes())["profile"]
    assert saved["small_talk"] == {"value": ["<b>warteraum"], "source": "settings"}
    assert saved["join_window_key"] == {"value": "player_connect_timeout_seconds", "source": "guess"}
    assert "&lt;b&gt;warteraum" in (tmp_path / "out/transcript.html").read_text()
