"""The episodes that the seed checks compare, and the words for how they differ."""

from collections.abc import Iterable
from functools import partial

from coworld_author.analysis.episode_diff import Divergence, EpisodeDiff, carried_ids, diff_of
from coworld_author.analysis.seeding import (
    TRIAL_SEEDED,
    SeededPair,
    finished_named,
    pair_of,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Case, Command, Outcome, Seen, Unchecked, check
from coworld_author.judge.played import Together, did_not_finish, episodes_of, once_per_case
from coworld_author.report.record import Exhibit

COMPARING: tuple[Command, ...] = ("certify", "verify")
NO_REPLAYS = Unchecked("The episodes left neither frames nor replays to compare.")
OTHER_REPLIES = Unchecked(
    "The model answered the game differently in two episodes of one seed, which may be why they differ."
)

seed_check = partial(check, on=Together(Kind.SEEDED, Kind.RESEEDED), compares=True)


def finished(case: Case, kind: Kind) -> tuple[list[Episode], list[Outcome]]:
    episodes, gaps = episodes_of(case, kind)
    gaps += [did_not_finish(episode) for episode in episodes if episode.record.ending != Ending.FINISHED]
    return sorted(
        (item for item in episodes if item.record.ending == Ending.FINISHED), key=lambda item: item.name
    ), gaps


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


@once_per_case
def seeded_pairs(case: Case) -> tuple[list[SeededPair], list[Outcome]]:
    episodes, gaps = finished(case, Kind.SEEDED)
    others = [*finished(case, Kind.RESEEDED)[0], *finished(case, Kind.UNSEEDED)[0]]
    pairs, ids = [], carried_ids(case.episodes)
    for first, *repeats in grouped(episodes, by_seed=True):
        yardstick = next((other for other in others if _is_yardstick(other, first)), None)
        other = diff_of(first, yardstick, case.profile, ids) if yardstick else None
        pairs += [SeededPair(diff_of(first, second, case.profile, ids), other) for second in repeats]
    if not pairs and not gaps:
        gaps.append(Unchecked("It needs two finished episodes with the same seed, variant and players."))
    return pairs, gaps


@once_per_case
def league_pair(case: Case) -> SeededPair | None:
    """The first variant under two seeds, which is played when the fixture shows nothing of its seed."""
    episodes = finished_named(episodes_of(case, Kind.SEED_TRIAL)[0], TRIAL_SEEDED)
    return pair_of(episodes, case.profile) if episodes else None


def _is_yardstick(other: Episode, episode: Episode) -> bool:
    mine, theirs = episode.record, other.record
    return (
        (theirs.seed is None or theirs.seed != mine.seed)
        and theirs.variant == mine.variant
        and len(theirs.seats) == len(mine.seats)
    )


def divergence_exhibit(diff: EpisodeDiff, divergence: Divergence) -> Exhibit:
    one, other = (trace.episode.name for trace in diff.traces)
    width, found = max(len(one), len(other)), divergence.difference
    lines = [f"{one:<{width}}  {found.one}", f"{other:<{width}}  {found.other}"]
    if diff.set_aside:
        lines.append(_set_aside_text(diff))
    return Exhibit(label=f"First divergence: {place_text(divergence)}", text="\n".join(lines))


def place_text(divergence: Divergence) -> str:
    return f"{divergence.where}, at {divergence.difference.place}"


def seen(diff: EpisodeDiff, what: str) -> Seen:
    return Seen(f"{what} {_set_aside_text(diff)}".strip())


def _set_aside_text(diff: EpisodeDiff) -> str:
    return f"Set aside: {', '.join(diff.set_aside[:12])}." if diff.set_aside else ""


def doubt_text(diff: EpisodeDiff) -> str:
    keys = ", ".join(f"`{key}`" for key in sorted(diff.noise.doubtful)[:5])
    return f"What differs under {keys} may be a clock or the game; `[game] clock_keys` in the settings says which."
