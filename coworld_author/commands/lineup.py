"""Turns the players and the variant that a command line names into a config and its seats."""

import os
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path, PurePosixPath

from coworld_author.commands.preparation import SEE_VALIDATE, Preparation
from coworld_author.errors import NotPlayableError, UsageError
from coworld_author.evidence.terms import Capability
from coworld_author.harness.scenario import Seat
from coworld_author.manifest.base import is_digest
from coworld_author.manifest.game_schemas import config_errors
from coworld_author.manifest.model import Manifest, Variant
from coworld_author.manifest.package_files import PLAYER_REMEDY, inspect_path, pack_player, player_fault
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.seats import seat_count, with_names
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.spelling import closest
from coworld_author.manifest.text import counted, printable
from coworld_author.profile import resolve_profile
from coworld_author.runtimes.registry import RuntimeChoice, capabilities_of_choice, runtimes_to_try
from coworld_author.scenarios.configs import Config, ConfigEditor
from coworld_author.scenarios.maker import bundled_seat

PERSON = "person"

# What base images start when their author sets no command.
_PROMPTS = frozenset({"python", "python3", "node", "sh", "bash", "irb", "jshell"})


@dataclass(frozen=True)
class _Entry:
    bundled: str
    """The id of the bundled player that sits here, or whose place and settings a supplied one takes."""
    image: str | None = None
    file: Path | None = None
    is_person: bool = False

    @property
    def name(self) -> str:
        return PERSON if self.is_person else self.image or printable(str(self.file or self.bundled))


class Lineup:
    """Made from the manifest as written, so that wrong arguments are refused before anything is built."""

    def __init__(
        self,
        source: ManifestSource,
        settings: SettingsSource,
        players: Sequence[str],
        runtime: RuntimeChoice,
        *,
        command: Sequence[str] = (),
        variant: str | None = None,
        secret_env: Mapping[str, str] | None = None,
        people: Collection[int] = (),
        one_of_each: bool = False,
    ) -> None:
        """With `one_of_each` it is no table, but every bundled player and then every supplied one."""
        manifest = source.manifest
        assert manifest
        if manifest.game_hosted and (command or secret_env):
            raise UsageError(
                "A game-hosted game takes neither --run nor --secret-env: its players have no container.",
                "Give one file or folder per seat.",
            )
        self._manifest, self._command, self.variant = manifest, list(command), variant
        self._runtime, self.profile = runtime, resolve_profile(manifest, settings.settings.game)
        self.purpose = f"Variant {variant}" if variant else "The certification fixture"
        self.editor = ConfigEditor(manifest, self.profile)
        self.config, self.size = _config_of(manifest, variant)
        if outside := [slot for slot in people if not 0 <= slot < self.size]:
            raise UsageError(f"There is no seat {outside[0]}.", f"This game has seats 0 to {self.size - 1}.")
        fixture = islice(cycle(manifest.certification.players), self.size)
        self._entries = [_Entry(seat.player_id, is_person=slot in people) for slot, seat in enumerate(fixture)]
        if one_of_each:
            supplied = [self._entry(name, self._entries[0]) for name in players]
            self._entries = list(dict.fromkeys([*(_Entry(player.id) for player in manifest.player), *supplied]))
        else:
            for slot, name in self._by_slot(list(players)):
                if not self._entries[slot].is_person:
                    self._entries[slot] = self._entry(name, self._entries[slot])
        self._is_the_fixtures = not (players or people)
        self._require_a_usable_command()
        self._require_bundled_files()
        self._require_images_can_run()
        # This refuses a runtime that cannot play the project.
        runtimes_to_try(runtime, source, settings.settings, supplied_players=False)

    def _by_slot(self, names: list[str]) -> list[tuple[int, str]]:
        free = [slot for slot, entry in enumerate(self._entries) if not entry.is_person]
        if len(names) in (0, self.size):
            return list(enumerate(names))
        if len(names) == len(free) or (len(names) == 1 and free and not self._manifest.game_hosted):
            return list(zip(free, cycle(names)))
        given = "1 player was given" if len(names) == 1 else f"{len(names)} players were given"
        message = f"{given} for {counted(len(free), 'free seat' if len(free) < self.size else 'seat')}."
        if self._manifest.game_hosted:
            raise UsageError(message, "Give one file or folder per seat; a single one is not repeated.")
        raise UsageError(message, "Give one image for all the seats, or one for each.")

    def _entry(self, name: str, place: _Entry) -> _Entry:
        ids = [player.id for player in self._manifest.player]
        if not name.strip():
            raise UsageError("One of the players is an empty argument.", "Check the variables in the command.")
        if name in ids and not (self._manifest.game_hosted and os.path.lexists(name)):
            return _Entry(name)
        if self._manifest.game_hosted:
            if fault := player_fault(inspect_path(Path(name))):
                raise UsageError(f"The player {printable(name)} {fault}.", _did_you_mean(name, ids) or PLAYER_REMEDY)
            return replace(place, file=Path(name))
        if os.path.isfile(name) or name.endswith(".json") or name.startswith((".", "/")):
            raise UsageError(
                f"{printable(name)} is a path, but the players of a platform-hosted game are images.",
                "Build it with `docker build --platform linux/amd64 --tag NAME`, and give NAME.",
            )
        return replace(place, image=name)

    def _require_a_usable_command(self) -> None:
        if self._command and not self._images:
            raise UsageError("--run is the command of a supplied image, and none was given.", "Name the image too.")
        if self._command and len(words := self._command[0].split()) != 1:
            flags = " ".join(f"--run {shlex.quote(word)}" for word in (*words, *self._command[1:]))
            raise UsageError(
                f"--run takes one argument at a time, and {self._command[0]!r} cannot be a program.",
                f"Write `{flags}`." if words else "Give the program first.",
            )

    def _require_bundled_files(self) -> None:
        seated = {entry.bundled for entry in self._entries if not entry.file}
        for player in self._manifest.player:
            if player.id in seated and is_digest(player.file or ""):
                raise UsageError(
                    f"The manifest names player {player.id} by its digest, so its file is not here.",
                    "Fetch the game with `coworld download`, or give one file or folder per seat.",
                )

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self._entries]

    @property
    def _images(self) -> list[str]:
        return list(dict.fromkeys(entry.image for entry in self._entries if entry.image))

    def _require_images_can_run(self) -> None:
        if self._images and Capability.IMAGES not in capabilities_of_choice(self._runtime):
            raise UsageError(
                f"The {self._runtime} runtime cannot start the image {printable(self._images[0])}.",
                f"Use --runtime docker, or name bundled players: {', '.join(p.id for p in self._manifest.player)}.",
            )

    def prepare(self, preparation: Preparation) -> tuple[Seat, ...]:
        """Build the project, and get each seat's player ready."""
        manifest, runtime = preparation.prepare(
            self._runtime,
            supplied_players=any(entry.image or entry.file for entry in self._entries),
            supplied_images=self._images,
            seated={entry.bundled for entry in self._entries if not (entry.image or entry.is_person)},
        )
        assert preparation.built and preparation.built.folder
        bundled = {player.id: player for player in manifest.player}
        seats: dict[_Entry, Seat] = {}
        for entry in dict.fromkeys(self._entries):
            player = bundled[entry.bundled]
            if entry.is_person:
                seats[entry] = Seat(player.model_copy(update={"id": entry.name}))
            elif entry.image:
                command = self._command or _command_of(entry.image, player, preparation)
                seats[entry] = Seat(player.model_copy(update={"id": entry.name, "image": entry.image, "run": command}))
            elif entry.file:
                # Packed once, so that editing a player during a long batch does not change it halfway.
                packed = runtime.shared_folder("/player").host / "file"
                if entry.file.is_dir():
                    packed.write_bytes(pack_player(entry.file))
                else:
                    shutil.copyfile(entry.file, packed)
                seats[entry] = Seat(player.model_copy(update={"id": entry.name}), packed)
            else:
                seats[entry] = bundled_seat(player, preparation.built.folder)
        return tuple(seats[entry] for entry in self._entries)

    def seeded(self, seed: int) -> Config:
        key = self.profile.seed_key.value
        if not self.profile.has_seed.value:
            raise UsageError(
                f"--seed has nothing to set: the game's config has no `{key}`.",
                "Leave it out, or name the game's own key with `seed_key` under [game] in coworld-author.toml.",
            )
        if (config := self.editor.with_seed(self.config, self.size, [seed])) is None:
            reason = config_errors(self._manifest, {**self.config, key: seed}, self.size)[0].message
            raise UsageError(f"The config schema refuses the seed {seed}: {reason}.", "Choose another --seed.")
        return config

    def named(self, config: Config, seats: Sequence[Seat], *, moved: bool = False) -> Config:
        """Name each seat for its player, as hosted does, unless the config's own names still fit who sits there."""
        if self._is_the_fixtures and not moved:
            return config
        named = with_names(self._manifest, config, [seat.player.id for seat in seats])
        return named if self.editor.fits(named, self.size) else config


def variant_named(manifest: Manifest, variant_id: str) -> Variant:
    variants = {variant.id: variant for variant in manifest.variants}
    if variant_id not in variants:
        remedy = _did_you_mean(variant_id, variants) or f"It has: {', '.join(variants)}."
        raise UsageError(f"This game has no variant named {variant_id!r}.", remedy)
    return variants[variant_id]


def _config_of(manifest: Manifest, variant_id: str | None) -> tuple[Config, int]:
    if variant_id is None:
        return manifest.certification.game_config, len(manifest.certification.players)
    config = variant_named(manifest, variant_id).game_config
    if not (size := seat_count(manifest, config)):
        raise UsageError(
            f"Variant {variant_id!r} does not say how many seats it has.",
            "Give its game_config a `players` list, or make the bounds of `tokens` equal.",
        )
    if errors := config_errors(manifest, config, size):
        raise NotPlayableError(
            f"Nothing was played: variant {variant_id!r} breaks its schema ({errors[0].message}).", SEE_VALIDATE
        )
    return config, size


def _did_you_mean(name: str, known: Collection[str]) -> str | None:
    return f"Did you mean {meant}?" if (meant := closest(name, known)) else None


def _command_of(image: str, replaced: Player, preparation: Preparation) -> list[str]:
    """An image with a command of its own runs it, as hosted; a rebuild of the bundled image runs the bundled one."""
    own = preparation.default_command(image)
    is_a_prompt = not own or PurePosixPath(own[-1]).name in _PROMPTS
    if replaced.run and (is_a_prompt or own == preparation.default_command(replaced.image or "")):
        preparation.events.say(f"{image} runs `{shlex.join(replaced.run)}`, as {replaced.id} does; --run changes it")
        return replaced.run
    return []
