"""Whether a seed decides the game: the same one gives the same game, and another, or none, gives another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from coworld_author.analysis.differences import Difference
from coworld_author.analysis.episode_diff import Divergence, EpisodeDiff
from coworld_author.analysis.noise import looks_like_an_id
from coworld_author.analysis.replays import players_explain_the_start, recorded_actions_agree, seed_shapes_the_start
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Command, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import Together, did_not_finish, episodes_of, once_per_case
from coworld_author.profile import GameProfile
from coworld_author.report.record import Exhibit, Finding

COMPARING: tuple[Command, ...] = ("certify", "verify")
NO_REPLAYS = Unchecked("The episodes left neither frames nor replays to compare.")
_EPISODES_COMPARED = 6

_seed_check = partial(check, on=Together(Kind.SEEDED, Kind.RESEEDED), compares=True)


@dataclass(frozen=True)
class SeededPair:
    """Two episodes of one seed, and one of another seed as a yardstick."""

    first: Episode
    second: Episode
    yardstick: Episode | None
    profile: GameProfile

    @cached_property
    def same(self) -> EpisodeDiff:
        return EpisodeDiff(self.first, self.second, self.profile)

    @cached_property
    def other(self) -> EpisodeDiff | None:
        return EpisodeDiff(self.first, self.yardstick, self.profile) if self.yardstick else None

    @cached_property
    def opening(self) -> Outcome:
        return _opening_outcome(self)

    @cached_property
    def seed_shapes_the_replay(self) -> bool:
        return self.other is not None and seed_shapes_the_start(self.same, self.other)

    @property
    def runs_on_the_clock(self) -> bool | None:
        waits = self.yardstick.record.waits_for_actions if self.yardstick else None
        if waits is None:
            return False if self.same.has_frames and self.same.acts_once else None
        return not waits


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
    pairs = []
    for first, *repeats in grouped(episodes, by_seed=True):
        yardstick = next((other for other in others if _is_yardstick(other, first)), None)
        pairs += [SeededPair(first, second, yardstick, case.profile) for second in repeats]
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


@_seed_check(
    "seed.repeats",
    "The same seed gives the same opening",
    why="Players compare policies on a fixed seed, and authors reproduce faults with one.",
    fix="Draw every random choice from one generator made from the config's seed. Look for the clock, a global "
    "generator, and iteration over sets or hash maps.",
    commands=COMPARING,
)
def repeats(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps + [pair.opening for pair in pairs]


def _opening_outcome(pair: SeededPair) -> Outcome:
    same = pair.same
    if not same.has_openings:
        return _opening_in_replays(pair)
    if same.opening is None:
        return seen(same, "Every seat was shown the same opening twice.")
    if same.changed_nothing(same.opening) and not _is_recorded(same, same.opening.difference):
        return seen(same, f"Only {place_text(same.opening)} differed, and play was the same.")
    return (fail if same.opening.difference.is_broad else warn)(
        "Two episodes with the same seed opened differently.",
        episode=pair.second.name,
        exhibits=[divergence_exhibit(same, same.opening)],
    )


def _is_recorded(same: EpisodeDiff, shown: Difference) -> bool:
    """A lone value that the replay keeps too, and that is not shaped like an id, is part of the game."""
    kept = same.replay.difference if same.replay else None
    values = (shown.one, shown.other)
    is_an_id = shown.path is None or any(looks_like_an_id(value.strip('"')) for value in values)
    return kept is not None and (kept.one, kept.other) == values and not is_an_id


def _opening_in_replays(pair: SeededPair) -> Outcome:
    same = pair.same
    if not same.has_files:
        return NO_REPLAYS
    if same.replay is None:
        return seen(same, "The two replays are the same.")
    if same.changed_nothing(same.replay):
        return seen(same, f"Only {place_text(same.replay)} differed, and the scores are the same.")
    if pair.seed_shapes_the_replay:
        return seen(same, "The two replays start alike, and another seed's does not.")
    if same.has_frames:
        return Unchecked("Seats acted before they were shown anything, so the opening cannot be told from their play.")
    if players_explain_the_start(same):
        return Unchecked(
            "The players do not act the same way twice, and the replay shows too little that precedes them."
        )
    if pair.other is None:
        return Unchecked(
            f"Two runs of one seed differ in {place_text(same.replay)}. To tell the game from its players, an episode "
            "with another seed is needed."
        )
    return warn(
        "Two replays of one seed start no more alike than replays of different seeds.",
        "Draw every random choice from one generator made from the config's seed. If it is the players that differ, "
        "seed their choices, or record the opening at the start of the replay.",
        episode=pair.second.name,
        exhibits=[divergence_exhibit(same, same.replay)],
    )


@_seed_check(
    "seed.trajectory",
    "The same seed and actions give the same episode",
    why="A seed that fixes only the opening cannot reproduce a game.",
    fix="Draw later random choices from the seeded generator too, and keep the clock out of the rules.",
    commands=COMPARING,
)
def trajectory(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps + [_trajectory_outcome(pair) for pair in pairs]


def _trajectory_outcome(pair: SeededPair) -> Outcome:
    same = pair.same
    if not (same.has_frames or same.has_files):
        return NO_REPLAYS
    if isinstance(pair.opening, Finding):
        return Blocked("seed.repeats")
    if (divergence := same.play) is None:
        return seen(same, "Two runs of one seed were the same from start to finish.")
    if not same.parted:
        return seen(same, f"Actions and scores were the same twice, though {place_text(divergence)} differed.")
    if reason := _why_actions_may_explain(pair):
        return Unchecked(f"{reason} Two runs of one seed first differ in {place_text(divergence)}.")
    outcomes_differ = same.actions is not None or pair.first.scores != pair.second.scores
    if same.frames and same.has_files and not (outcomes_differ or same.replay or same.results):
        return Unchecked(f"The replays are the same, so timing may explain what differs in {place_text(divergence)}.")
    return (fail if same.has_frames and outcomes_differ else warn)(
        "With the same seed and the same actions, two episodes went different ways.",
        episode=pair.second.name,
        exhibits=[divergence_exhibit(same, divergence)],
    )


def _why_actions_may_explain(pair: SeededPair) -> str | None:
    same = pair.same
    if not same.has_frames:
        agree = recorded_actions_agree(same)
        return None if agree else "The players may have acted differently; seat players that always act alike."
    if same.seats_diverged_first:
        return "A baseline does not act the same way twice; seed its choices to have the rest checked."
    if pair.runs_on_the_clock is not False:
        return "The game does not wait for actions, so they can land on different ticks."
    return None if same.same_order else "The seats' actions reached the game in a different order."


@_seed_check(
    "seed.matters",
    "Another seed gives another game",
    why="A game that ignores its seed plays one board for ever, and policies learn that board.",
    fix="Make the generator from the config's seed. If nothing in the game is random, take `seed` out of its schema.",
)
def matters(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps + [_matters_outcome(pair) for pair in pairs]


def _matters_outcome(pair: SeededPair) -> Outcome:
    other = pair.other
    if other is None or pair.yardstick is None:
        return Unchecked("No episode with another seed finished.")
    if isinstance(pair.opening, Finding):
        return Blocked("seed.repeats")
    if other.play is None:
        return warn("Two different seeds gave the same episode from start to finish.", episode=pair.yardstick.name)
    exact = pair.same.play is None and not pair.runs_on_the_clock
    if exact or _seed_shows_in_the_opening(pair) or (pair.seed_shapes_the_replay and not pair.runs_on_the_clock):
        return seen(other, "Another seed gave another game.")
    return Unchecked("Two seeds gave the same opening, and the players or the clock may explain what differs later.")


def _seed_shows_in_the_opening(pair: SeededPair) -> bool:
    changed = pair.other.opening if pair.other else None
    return changed is not None and (changed.difference.is_broad or pair.same.opening is None)


@_seed_check(
    "seed.varies",
    "With no seed, openings differ",
    why="A default seed that is a constant gives every league episode the same board.",
    fix="When the config has no seed, or the value that means random, draw one from the system and record it.",
    commands=COMPARING,
    on=Together(Kind.UNSEEDED, Kind.SEEDED, Kind.RESEEDED),
)
def varies(case: Case) -> Iterator[Outcome]:
    episodes, gaps = finished(case, Kind.UNSEEDED)
    groups = grouped(episodes, by_seed=case.command != "verify")
    pair = next(iter(seeded_pairs(case)[0]), None)
    if not groups:
        yield from gaps or [Unchecked("It needs two finished episodes of one variant with no fixed seed.")]
    elif pair and case.command != "verify" and isinstance(_matters_outcome(pair), Finding):
        yield Blocked("seed.matters")
    else:
        yield from (_varies_outcome(case, group[:_EPISODES_COMPARED], pair) for group in groups)


def _varies_outcome(case: Case, group: list[Episode], pair: SeededPair | None) -> Outcome:
    first, *rest = group
    diffs = [EpisodeDiff(first, other, case.profile) for other in rest]
    seed = first.record.seed if first.record.origin == "local" else None
    setting = "no fixed seed" if seed is None else f"the league variant's seed, {seed},"
    if not any(diff.has_frames or diff.has_files for diff in diffs):
        return NO_REPLAYS
    if _opened_alike(diffs, pair):
        return warn(f"Episodes with {setting} all opened alike.", episode=rest[0].name)
    if pair is None or pair.same.play is None or any(diff.opening for diff in diffs):
        return Seen(f"{len(group)} episodes with {setting} were not all alike.")
    if not pair.same.has_frames and pair.seed_shapes_the_replay:
        return Seen(f"{len(group)} replays with {setting} did not all start alike.")
    return Unchecked(f"Episodes with {setting} differ only where the players or the clock may explain it.")


def _opened_alike(diffs: list[EpisodeDiff], pair: SeededPair | None) -> bool:
    if all(diff.play is None for diff in diffs):
        return True
    if pair is None or pair.other is None:
        return False
    if all(diff.has_frames for diff in diffs):
        # Where the seed changes little, a few openings can agree by chance.
        changes_much = pair.other.opening is not None and pair.other.opening.difference.is_broad
        return changes_much and not any(diff.opening for diff in diffs)
    against_a_seed = EpisodeDiff(diffs[0].traces[0].episode, pair.first, pair.profile)
    return all(seed_shapes_the_start(diff, against_a_seed) for diff in diffs)
