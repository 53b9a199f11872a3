"""The project's `coworld-author.toml`."""

from collections.abc import Iterator
from contextlib import suppress

from coworld_author.checks.manifest.common import capped, every_config, failing, manifest_check
from coworld_author.errors import UsageError
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, warn
from coworld_author.judge.registry import require_known
from coworld_author.judge.waivers import WAIVERS
from coworld_author.manifest.base import BrokenFieldError
from coworld_author.manifest.game_schemas import config_errors, resolved
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.manifest.spelling import closest, did_you_mean
from coworld_author.manifest.text import quoted


@manifest_check(
    "manifest.settings",
    "The project's settings can be read",
    why=f"While {SETTINGS_NAME} has a fault, none of it applies: not its waivers, its hints or its process runtime. A "
    "waiver or a hint that names nothing only warns.",
    fix="Correct the setting at the place shown.",
    stops="play",
)
def settings(case: Case) -> Iterator[Outcome]:
    if case.settings_source.problems:
        yield from map(failing, case.settings_source.problems)
    elif case.settings_source.text is None and case.source.files is None:
        yield Skip(f"The manifest was not read from a folder, so no {SETTINGS_NAME} was looked for.")
    elif case.settings_source.text is None:
        yield Skip(f"There is no {SETTINGS_NAME}.")
    else:
        yield from capped(_settings_that_do_nothing(case), case.source)


def _settings_that_do_nothing(case: Case) -> Iterator[Outcome]:
    file = case.settings_source
    if file.text and not file.text.text.strip():
        yield warn("The file is empty.", "Restore it, or delete it: it is optional.", location=file.locate())
    for index, waiver in enumerate(case.settings.waivers):
        try:
            require_known(waiver.check)
        except UsageError as error:
            message = f"A waiver names {quoted(waiver.check)}, which is not a check."
            yield warn(message, error.remedy or "", location=file.locate("waiver", index, "check"))
    with suppress(BrokenFieldError):
        if case.source.readable:
            yield from _unmatched_hints(case, case.source.readable)
            yield from _unmatched_samples(case, case.source.readable)


def _unmatched_hints(case: Case, manifest: Manifest) -> Iterator[Outcome]:
    hints, schema = case.settings.game, manifest.game.config_schema
    declared = resolved(schema, schema).get("properties")
    keys = [*(declared if isinstance(declared, dict) else ()), *(key for *_, c in every_config(manifest) for key in c)]
    for hint in ("seed_key", "join_window_key"):
        key = getattr(hints, hint)
        if hint in hints.model_fields_set and key not in keys:
            yield warn(
                f"`{hint}` is {quoted(key)}, but the game's config has no such key.{did_you_mean(closest(key, keys))}",
                "Name a top-level key of game.config_schema.",
                location=case.settings_source.locate("game", hint),
            )
    if (variant := case.settings.play.variant) and variant not in (ids := [each.id for each in manifest.variants]):
        yield warn(
            f"No variant is called {quoted(variant)}.{did_you_mean(closest(variant, ids))}",
            "Name the `id` of one of the manifest's variants.",
            location=case.settings_source.locate("play", "variant"),
        )
    fixture, seats = manifest.certification.game_config, len(manifest.certification.players)
    for key, value in hints.lockstep.items():
        if key not in keys:
            fault = f"the game's config has no such key.{did_you_mean(closest(key, keys))}"
        elif config_errors(manifest, {**fixture, key: value}, seats) and not config_errors(manifest, fixture, seats):
            fault = "game.config_schema refuses that value."
        else:
            continue
        yield warn(
            f"`lockstep` sets {quoted(key)}, but {fault}",
            "Give top-level keys of game.config_schema, with values that it allows.",
            location=case.settings_source.locate("game", "lockstep"),
        )


def _unmatched_samples(case: Case, manifest: Manifest) -> Iterator[Outcome]:
    for index, sample in enumerate(case.settings.model.sample):
        if sample.player and sample.player not in (ids := [player.id for player in manifest.player]):
            yield warn(
                f"No player is called {quoted(sample.player)}.{did_you_mean(closest(sample.player, ids))}",
                "Name the `id` of one of the manifest's players, or leave `player` out.",
                location=case.settings_source.locate("model", "sample", index, "player"),
            )


@manifest_check(
    WAIVERS,
    "Every waiver is still needed",
    why="A waiver that outlives its finding would hide the fault if it came back.",
    fix="Delete the waiver.",
    commands=("validate", "quick", "certify"),
)
def waivers(case: Case) -> Iterator[Outcome]:
    yield Seen() if case.settings.waivers else Skip("The project has no waiver.")
    for index in case.stale_waivers:
        location = case.settings_source.locate("waiver", index, "check")
        yield warn(f"The waiver for {case.settings.waivers[index].check} matched nothing.", location=location)
