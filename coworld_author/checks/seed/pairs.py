"""Picks the episodes that may be compared, and words the comparison."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Command, Outcome, Seen, Unchecked
from coworld_author.checks.played import did_not_finish, episodes_of
from coworld_author.checks.seed.replays import seed_shapes_the_start
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.likeness import Divergence, Likeness
from coworld_author.report.record import Exhibit

COMPARING: tuple[Command, ...] = ("certify", "verify")
NO_REPLAYS = Unchecked("The episodes left neither frames nor replays to compare.")


@dataclass(frozen=True)
class SeededPair:
    """Two episodes of one seed, and one of another seed as a yardstick."""

    first: Episode
    second: Episode
    yardstick: Episode | None

    @cached_property
    def same(self) -> Likeness:
        return Likeness(self.first, self.second)

    @cached_property
    def other(self) -> Likeness | None:
        return Likeness(self.first, self.yardstick) if self.yardstick else None

    @cached_property
    def seed_shapes_the_replay(self) -> bool:
        return self.other is not None and seed_shapes_the_start(self.same, self.other)

    @property
    def runs_on_the_clock(self) -> bool | None:
        waits = self.yardstick.record.waits_for_actions if self.yardstick else None
        if waits is None:
            return False if self.same.has_frames and self.same.acts_once else None
        return not waits


def finished(case: Case, kind: str) -> tuple[list[Episode], list[Outcome]]:
    episodes, gaps = episodes_of(case, kind)
    gaps += [did_not_finish(episode) for episode in episodes if episode.record.ending != "finished"]
    return sorted((item for item in episodes if item.record.ending == "finished"), key=lambda item: item.name), gaps


def grouped(episodes: Iterable[Episode], *, by_seed: bool) -> list[list[Episode]]:
    """Episodes with the same variant and players, and if asked the same seed; those with no peer are left out."""
    groups: dict[object, list[Episode]] = {}
    for episode in episodes:
        record = episode.record
        players = tuple(seat.player for seat in record.seats) if by_seed else len(record.seats)
        # The platform does not always tell the seed, but the episodes of one request share it.
        seed = record.request if record.seed is None else record.seed
        groups.setdefault((record.variant, players, seed if by_seed else None), []).append(episode)
    return [group for group in groups.values() if len(group) > 1]


def seeded_pairs(case: Case) -> tuple[list[SeededPair], list[Outcome]]:
    episodes, gaps = finished(case, "seeded")
    others = [*finished(case, "reseeded")[0], *finished(case, "unseeded")[0]]
    pairs = []
    for first, *repeats in grouped(episodes, by_seed=True):
        yardstick = next((other for other in others if _is_yardstick(other, first)), None)
        pairs += [SeededPair(first, second, yardstick) for second in repeats]
    if not pairs and not gaps:
        gaps.append(Unchecked("It needs two finished episodes with the same seed, variant and players."))
    return pairs, gaps


def _is_yardstick(other: Episode, episode: Episode) -> bool:
    mine, theirs = episode.record, other.record
    return (
        (theirs.seed is None or theirs.seed != mine.seed)
        and theirs.variant == mine.variant
        and len(theirs.seats) == len(mine.seats)
    )


def divergence_exhibit(likeness: Likeness, divergence: Divergence) -> Exhibit:
    one, other = (trace.episode.name for trace in likeness.traces)
    width, found = max(len(one), len(other)), divergence.difference
    lines = [f"{one:<{width}}  {found.one}", f"{other:<{width}}  {found.other}"]
    if likeness.set_aside:
        lines.append(_set_aside_text(likeness))
    return Exhibit(label=f"First divergence: {place_text(divergence)}", text="\n".join(lines))


def place_text(divergence: Divergence) -> str:
    return f"{divergence.where}, at {divergence.difference.place}"


def seen(likeness: Likeness, what: str) -> Seen:
    return Seen(f"{what} {_set_aside_text(likeness)}".strip())


def _set_aside_text(likeness: Likeness) -> str:
    return f"Set aside: {', '.join(likeness.set_aside[:12])}." if likeness.set_aside else ""
