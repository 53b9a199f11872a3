"""What a study plays: its tables, its matches, and the scenario of any one episode."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, cycle
from typing import Literal

from coworld_author.analysis.scores.effort import has_cooperative_tag
from coworld_author.analysis.topics import is_greeting
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.study import Handicap, Match, StudyRecord
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.environment import has_model_enabled
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Behaviour, RunContext, Scenario, Seat
from coworld_author.harness.wire import Message
from coworld_author.manifest.game_schemas import property_schema
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import seat_bounds, seat_count
from coworld_author.profile import GameProfile
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.configs import Config, ConfigEditor
from coworld_author.scenarios.maker import with_room_to_join, with_short_waits
from coworld_author.scenarios.variants import LARGEST_ROSTER

MOST_SIZES = 8

# With more players than this, each meets only the baseline.
_MOST_IN_A_ROUND_ROBIN = 5


@dataclass(frozen=True)
class Miss:
    """Some of the seat's moves never reach the game."""

    slot: int
    pattern: str

    def install(self, live: LiveEpisode) -> None:
        is_missed = (mark == "1" for mark in cycle(self.pattern))

        async def lose(sender: Sender, message: Message) -> Sequence[Message]:
            is_move = sender == "seat" and live.all_joined() and not is_greeting(message.head, live.profile)
            return [] if is_move and next(is_missed) else [message]

        live.break_seat(self.slot, Role.MISSING).filters.append(lose)


@dataclass(frozen=True)
class NoModel:
    """Nobody gets a sidecar, as in the official episode. A made-up reply would measure no one's skill."""

    def install(self, live: LiveEpisode) -> None:
        live.sidecar = None


def missed_moves(record: StudyRecord, match: Match, index: int) -> str:
    """A 1 for each move that is missed, and a 0 for each that is made, over and over."""
    label = f"{record.seed} {match.episode_name(index)}"
    return f"{int.from_bytes(hashlib.sha256(label.encode()).digest()[:8]):064b}"


def usual_baseline(manifest: Manifest) -> str:
    """The fixture's most seated player, and if possible one that needs no model."""
    seated = Counter(seat.player_id for seat in manifest.certification.players)
    return min(manifest.player, key=lambda player: (has_model_enabled(player.env), -seated[player.id])).id


def design_study(
    manifest: Manifest,
    profile: GameProfile,
    variant: str,
    size: int,
    players: Sequence[str],
    *,
    sizes: Sequence[int],
    seed: int,
) -> StudyRecord:
    """The first of `players` is the baseline. `size` is the variant's own, and with no `sizes` all are played."""
    editor, (baseline, *others) = ConfigEditor(manifest, profile), players
    fewest, most = seat_bounds(manifest)
    if outside := [each for each in sizes if not max(1, fewest) <= each <= most]:
        raise UsageError(f"This game cannot have {outside[0]} seats.", f"It takes {max(1, fewest)} to {most}.")
    allowed = sorted({size, *range(max(1, fewest), min(most, LARGEST_ROSTER) + 1)})
    configs = {each: _config_for(manifest, editor, variant, size, each) for each in sorted(set(sizes)) or allowed}
    usable = {each: config for each, config in configs.items() if config is not None}
    if sizes and (lacking := sorted(configs.keys() - usable.keys())):
        raise UsageError(f"No config for {lacking[0]} seats can be made from {variant}.", "Add a variant of that size.")
    main = size if size in usable else sizes[0]
    played = list(usable) if sizes else _spread(list(usable), main)
    matches = [Match(name=f"seats-{each}", seats=each, host=baseline) for each in played]
    matches += [
        Match(name=how.name.lower(), seats=main, host=baseline, guest=baseline, handicap=how) for how in Handicap
    ]
    pairs = combinations(enumerate(players), 2)
    matches += [
        Match(name=f"players-{first}-{second}", seats=main, host=host, guest=guest)
        for (first, host), (second, guest) in pairs
        if host == baseline or len(others) < _MOST_IN_A_ROUND_ROBIN
    ]
    return StudyRecord(
        variant=variant,
        baseline=baseline,
        seats=main,
        configs={each: usable[each] for each in played},
        sizes_without_config=[each for each in configs if each not in usable],
        sizes_passed_over=[each for each in usable if each not in played],
        seeds=editor.seeds(usable[main], main),
        seed=seed,
        matches=matches,
        tagged=_tagged(manifest),
        names_a_winner=any(property_schema(manifest.game.results_schema, key) for key in ("winner", "winners")),
    )


def _config_for(manifest: Manifest, editor: ConfigEditor, variant: str, size: int, wanted: int) -> Config | None:
    """The author's own config for a size is better than one that we resize."""
    chosen = next(each.game_config for each in manifest.variants if each.id == variant)
    for config in (chosen, *(each.game_config for each in manifest.variants)):
        has_the_size = wanted == (size if config is chosen else seat_count(manifest, config))
        if has_the_size and editor.fits(config, wanted):
            return config
    return editor.resized(chosen, size, wanted)


def _spread(sizes: list[int], main: int) -> list[int]:
    """Small tables are the ones that break a game's balance, so they are kept before large ones."""
    if len(sizes) <= MOST_SIZES:
        return sizes
    kept = dict.fromkeys((main, sizes[-1], *sizes[:4], sizes[len(sizes) // 2], *sizes))
    return sorted(list(kept)[:MOST_SIZES])


def _tagged(manifest: Manifest) -> Literal["co-operative", "asymmetric"] | None:
    tags = manifest.tags or ()
    if has_cooperative_tag(tags):
        return "co-operative"
    return "asymmetric" if any(tag.lower().startswith("asymmetr") for tag in tags) else None


def scenario_of(
    record: StudyRecord, match: Match, index: int, seats: Mapping[str, Seat], context: RunContext, model: Behaviour
) -> Scenario:
    profile, slot, seed = context.profile, match.guest_slot(index), record.seed_of(match, index)
    editor = ConfigEditor(context.manifest, profile)
    config = {**record.configs[match.seats], **(record.seeds.field(seed) if record.seeds and seed is not None else {})}
    if match.headless:
        config |= profile.lockstep.value  # The headless mode has no clock for an action to be late on.
    config = with_room_to_join(editor, profile, config, match.seats)
    seated = [match.guest or "" if each == slot else match.host for each in range(match.seats)]
    weakening = [] if slot is None or not match.handicap else [_weakening(record, match, index, slot, context.manifest)]
    purpose = f"{match.host} in every seat" if slot is None else f"{match.guest_name} in seat {slot}"
    scenario = Scenario(
        match.episode_name(index),
        (Kind.STUDY,),
        purpose if seed is None else f"{purpose}, seed {seed}",
        config,
        tuple(seats[name] for name in seated),
        behaviours=(model, *weakening),
        variant=record.variant,
    )
    # The episode with no guest gets the short waits too, since it is the control.
    return with_short_waits(editor, scenario) if match.handicap and not record.with_model else scenario


def _weakening(record: StudyRecord, match: Match, index: int, slot: int, manifest: Manifest) -> Behaviour:
    if manifest.game_hosted:
        return do.BadFile(Role.EMPTY_FILE, b"", slot)
    if match.handicap == Handicap.MISSES:
        return Miss(slot, missed_moves(record, match, index))
    return do.Drop(slot) if match.handicap == Handicap.LEAVES else do.Silent(slot)


def can_be_played(match: Match, manifest: Manifest) -> bool:
    """Nothing stands between a game-hosted seat and its game, so through the server it can only be made idle."""
    return match.headless or not manifest.game_hosted or match.handicap in (None, Handicap.IDLE)
