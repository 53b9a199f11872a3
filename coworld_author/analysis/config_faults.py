"""What went wrong in an episode whose config was made up, and how that config differs from the fixture's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from coworld_author.analysis.results import results_misfit
from coworld_author.analysis.seed_faults import Failure, failure_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.text import counted, dotted, printable, quoted
from coworld_author.profile import GameProfile

_ABSENT = object()


def config_failure(manifest: Manifest, episode: Episode) -> Failure | None:
    """For unusable results, its `trace` is a clause that says what is wrong with them."""
    if episode.record.ending != Ending.FINISHED:
        return failure_of(episode)
    if episode.scores is None:
        return Failure(Ending.FINISHED, trace="the results do not hold one finite score for each seat")
    if error := results_misfit(manifest, episode):
        place = f" at `{dotted(error.path[:1])}`" if error.path else ""
        return Failure(Ending.FINISHED, trace=f"the results do not fit their schema{place}")
    return None


@dataclass(frozen=True)
class Change:
    key: str
    text: str
    distance: float = 0.0
    """Between two numbers."""


def config_changes(profile: GameProfile, usual: Episode, episode: Episode) -> list[Change]:
    seats, before = len(episode.record.seats), len(usual.record.seats)
    follow_the_roster = {"tokens", "players", *profile.seat_count_keys.value}
    one, other = ({k: v for k, v in each.config.items() if k not in follow_the_roster} for each in (usual, episode))
    roster = [Change("tokens", counted(seats, "seat"), abs(seats - before))] if seats != before else []
    return [*roster, *_changes(one, other, ())]


def _changes(one: Mapping[str, Any], other: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[Change]:
    for key in {**one, **other}:
        old, new, inner = one.get(key, _ABSENT), other.get(key, _ABSENT), (*path, key)
        name = printable(".".join(inner))
        if isinstance(new, dict) and (old is _ABSENT or isinstance(old, dict)):
            yield from _changes(old if isinstance(old, dict) else {}, new, inner)
        elif new is _ABSENT:
            yield Change(inner[0], f"no `{name}`")
        elif old != new:
            distance = abs(new - old) if isinstance(old, int | float) and isinstance(new, int | float) else 0
            yield Change(inner[0], f"`{name}` = {quoted(new)}", distance)
