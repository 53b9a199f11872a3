"""Whose fault a `config_error` is. The platform files it under its own faults, but the game's config can cause it."""

import re
from typing import Any

from coworld_author.checks.hosted.common import SECRETS_FAIL, names_a_secret
from coworld_author.judge.declaration import Case, Unchecked, fail, warn
from coworld_author.manifest.game_schemas import config_errors
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.text import dotted
from coworld_author.report.record import Exhibit, Finding

CONFIG_ERROR = "config_error"

# How the runner's validator reports a config that breaks the game's schema.
_SCHEMA_REFUSAL = re.compile(r"Failed validating '\w+' in (?:meta)?schema")
_WIDEN = (
    "Make game.config_schema accept the config as the platform sends it: with a token and a name for each seat, "
    "and a seed of up to 2147483647. Then upload a new version."
)
_UNDECIDED = Unchecked(
    "The platform could not prepare an episode (config_error). That can be its own fault or the game's config, and "
    "nothing here shows which. Its message is in the evidence; if a new attempt ends alike, suspect the config."
)


def config_error(case: Case, said: str, config: dict[str, Any] | None = None, seats: int = 0) -> Finding | Unchecked:
    """`said` is the platform's message, and `config` is what the episode was to play, where that is known."""
    manifest, exhibits = case.source.manifest, [Exhibit(label="The platform says", text=said)]
    faults = _schema_faults(manifest, config, seats) if manifest and config and seats else []
    if faults or _SCHEMA_REFUSAL.search(said):
        if faults:
            exhibits.append(Exhibit(label="The episode's config, tried here", text="\n".join(faults[:5])))
        return fail("The game's config does not fit its own schema when hosted.", _WIDEN, exhibits=exhibits)
    declared = manifest.game.runnable.env.values() if manifest else ()
    if any(value.startswith("secret://") and value in said for value in declared):
        return fail("The platform could not resolve a secret that the game declares.", SECRETS_FAIL, exhibits=exhibits)
    if names_a_secret(said):
        return warn("An episode ended in a config_error that speaks of a secret.", SECRETS_FAIL, exhibits=exhibits)
    return _UNDECIDED


def _schema_faults(manifest: Manifest, config: dict[str, Any], seats: int) -> list[str]:
    errors = [error for error in config_errors(manifest, config, seats) if error.kind != "undecided"]
    # The tokens that were tried are ours, and say nothing of the platform's.
    return [f"{dotted(error.path)}: {error.message}" for error in errors if error.path[:1] != ("tokens",)]
