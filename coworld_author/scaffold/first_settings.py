"""The first `coworld-author.toml` of an adopted game.

Every setting in it is commented out. A live one is a declaration, which can fail a game, and would also stop the guess
from following the manifest as it changes.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from coworld_author.analysis.model_reach import ModelUses
from coworld_author.manifest.base import BrokenFieldError
from coworld_author.manifest.game import Game
from coworld_author.manifest.game_schemas import property_schema
from coworld_author.manifest.model import Certification, Manifest, Variant
from coworld_author.manifest.seats import declared
from coworld_author.manifest.settings import GameSettings
from coworld_author.manifest.source import ManifestSource
from coworld_author.profile import GameProfile, config_keys, resolve_profile, word_of_hiding
from coworld_author.resources import resource_folder
from coworld_author.scaffold.likely_secrets import likely_secrets, protocol_page
from coworld_author.scaffold.template import compiled, environment

_MOST_KEYS = 50
_MOST_SEEDS = 4
_LONGEST_KEY = 100


class FirstSettings(NamedTuple):
    text: str
    guesses: list[str]
    """A few words on each, for the terminal."""


def first_settings(source: ManifestSource, project: Path, root: Path) -> FirstSettings:
    manifest = _profiled_parts(source.document)
    profile = resolve_profile(manifest, GameSettings())
    folders = [project, *(folder for folder in project.parents if folder.is_relative_to(root))]
    page = protocol_page(source.document, folders)
    seeds, seed_sign = _seed_keys(manifest, profile)
    told = {"the tags": " ".join(manifest.tags or ()), "the description": manifest.game.description}
    told["the player protocol"] = page
    facts: dict[str, Any] = {
        "seeds": seeds,
        "seed_sign": seed_sign,
        "is_seed_assumed": profile.has_seed.value,
        "join_window_key": next(iter(_plain([profile.join_window_key.value or ""])), None),
        "waits": {key: profile.waits.value[key] for key in _plain(list(profile.waits.value))},
        "turn_wait_keys": _plain(profile.turn_wait_keys.value),
        "seat_count_keys": _plain(profile.seat_count_keys.value),
        "hiding": next(((word, place) for place, text in told.items() if (word := word_of_hiding(text))), None),
        "is_hiding_assumed": profile.hides_information.value,
        "secrets": likely_secrets(source.document, page, profile),
        "has_page": bool(page),
        "callers": _model_callers(source, profile),
        "process_table": _process_settings(source.document, project, folders),
    }
    environment().filters["toml"] = _toml
    template = (resource_folder("templates") / "init/coworld-author.toml.j2").read_text(encoding="utf-8")
    return FirstSettings(compiled(template).render(facts), list(_summary(facts)))


def _profiled_parts(document: Any) -> Manifest:
    """Only what the profile reads, taken from the JSON, so that a fault anywhere else costs no guess."""

    def part(kind: type, of: Any, *path: str) -> Any:
        return found if isinstance(found := declared(of, *path), kind) else kind()

    def unchecked(model: Any, **fields: Any) -> Any:
        return model.model_construct(**fields)

    description, schema = part(str, document, "game", "description"), part(dict, document, "game", "config_schema")
    variants = part(list, document, "variants")
    manifest: Manifest = unchecked(
        Manifest,
        tags=[tag for tag in part(list, document, "tags") if isinstance(tag, str)],
        game=unchecked(Game, description=description, config_schema=schema),
        certification=unchecked(Certification, game_config=part(dict, document, "certification", "game_config")),
        variants=[unchecked(Variant, game_config=part(dict, each, "game_config")) for each in variants],
    )
    return manifest


def _seed_keys(manifest: Manifest, profile: GameProfile) -> tuple[list[str], str]:
    """The likeliest first, and what they were known by."""
    if profile.has_seed.value:
        return [profile.seed_key.value], "name"
    # The shortest is likeliest to seed the whole game, as `rng_seed` is beside `map_layout_seed`.
    keys = sorted(_plain(config_keys(manifest), most=None), key=len)
    if named := [key for key in keys if key in profile.seed_echo_keys]:
        return named[:_MOST_SEEDS], "name"
    schemas = {key: property_schema(manifest.game.config_schema, key) for key in keys}
    described = [key for key in keys if str(declared(schemas[key], "description")) in profile.seed_echo_keys]
    return described[:_MOST_SEEDS], "description"


def _plain(names: list[str], most: int | None = _MOST_KEYS) -> list[str]:
    """A comment cannot hold a line's end, or any other control character."""
    return [name for name in names if name.strip() and name.isprintable() and len(name) <= _LONGEST_KEY][:most]


def _model_callers(source: ManifestSource, profile: GameProfile) -> list[str]:
    with contextlib.suppress(BrokenFieldError):
        if source.readable:
            programs = [use.program for use in ModelUses(source.readable, [], profile) if use.has_hint]
            return _plain(["the game" if program is None else f"player {program}" for program in programs])
    return []


def _process_settings(document: Any, project: Path, folders: list[Path]) -> dict[str, Any]:
    """For a game that starts as `python -m MODULE`, where that module is in the repository."""
    match declared(document, "game", "runnable", "run"):
        case [str(program), "-m", str(module), *_] if "python" in program and module.replace(".", "_").isidentifier():
            file = module.replace(".", "/")
        case _:
            return {}
    for top in (folder / inner for folder in folders for inner in (".", "src")):
        if os.path.isfile(top / f"{file}.py") or os.path.isfile(top / file / "__main__.py"):
            settings: dict[str, Any] = {"enabled": True}
            if top != project:
                settings["pythonpath"] = [os.path.relpath(top, project)]
            if os.path.isfile(project / "requirements.txt"):
                settings["requirements"] = "requirements.txt"
            return settings
    return {}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        spelt = {key if key.isascii() and key.isidentifier() else _toml(key): each for key, each in value.items()}
        pairs = (f"{key} = {_toml(each)}" for key, each in spelt.items())
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False)


def _summary(facts: dict[str, Any]) -> Iterator[str]:
    listed = {
        "seed key": facts["seeds"][:1],
        "waits": [f"{key} ({unit})" for key, unit in facts["waits"].items()],
        "seat count": facts["seat_count_keys"],
        "hides information": ["yes"] if facts["hiding"] else [],
        "likely secrets": [secret.path for secret in facts["secrets"]],
        "may call a model": facts["callers"],
    }
    return (f"{label}: {', '.join(values)}" for label, values in listed.items() if values)
