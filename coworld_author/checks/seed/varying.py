"""Another seed, or none, gives another game."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, warn
from coworld_author.checks.played import REHEARSING
from coworld_author.checks.seed.pairs import COMPARING, NO_REPLAYS, SeededPair, finished, grouped, seeded_pairs, seen
from coworld_author.checks.seed.repeating import opening_outcome
from coworld_author.checks.seed.replays import seed_shapes_the_start
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.likeness import Likeness
from coworld_author.report.record import Finding

_EPISODES_COMPARED = 6


@check(
    "seed.matters",
    "Another seed gives another game",
    why="A game that ignores its seed plays one board for ever, and policies learn that board.",
    fix="Make the generator from the config's seed. If nothing in the game is random, take `seed` out of its schema.",
    commands=REHEARSING,
    needs=("seeded", "reseeded"),
    compares=True,
)
def matters(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps
    yield from map(_matters_outcome, pairs)


def _matters_outcome(pair: SeededPair) -> Outcome:
    other = pair.other
    if other is None or pair.yardstick is None:
        return Unchecked("No episode with another seed finished.")
    if isinstance(opening_outcome(pair), Finding):
        return Unchecked("Even one seed gives different openings; see seed.repeats.")
    if other.play is None:
        return warn("Two different seeds gave the same episode from start to finish.", episode=pair.yardstick.name)
    exact = pair.same.play is None and not pair.runs_on_the_clock
    if exact or _seed_shows_in_the_opening(pair) or (pair.seed_shapes_the_replay and not pair.runs_on_the_clock):
        return seen(other, "Another seed gave another game.")
    return Unchecked("Two seeds gave the same opening, and the players or the clock may explain what differs later.")


def _seed_shows_in_the_opening(pair: SeededPair) -> bool:
    changed = pair.other.opening if pair.other else None
    return changed is not None and (changed.difference.is_broad or pair.same.opening is None)


@check(
    "seed.varies",
    "With no seed, openings differ",
    why="A default seed that is a constant gives every league episode the same board.",
    fix="When the config has no seed, or the value that means random, draw one from the system and record it.",
    commands=COMPARING,
    needs=("unseeded", "seeded", "reseeded"),
    compares=True,
)
def varies(case: Case) -> Iterator[Outcome]:
    episodes, gaps = finished(case, "unseeded")
    groups = grouped(episodes, by_seed=case.command != "verify")
    pair = next(iter(seeded_pairs(case)[0]), None)
    if not groups:
        yield from gaps or [Unchecked("It needs two finished episodes of one variant with no fixed seed.")]
    elif pair and case.command != "verify" and isinstance(_matters_outcome(pair), Finding):
        yield Unchecked("Even different seeds give the same game; see seed.matters.")
    else:
        yield from (_varies_outcome(group[:_EPISODES_COMPARED], pair) for group in groups)


def _varies_outcome(group: list[Episode], pair: SeededPair | None) -> Outcome:
    first, *rest = group
    likenesses = [Likeness(first, other) for other in rest]
    seed = first.record.seed if first.record.origin == "local" else None
    setting = "no fixed seed" if seed is None else f"the league variant's seed, {seed},"
    if not any(likeness.has_frames or likeness.has_files for likeness in likenesses):
        return NO_REPLAYS
    if _opened_alike(likenesses, pair):
        return warn(f"Episodes with {setting} all opened alike.", episode=rest[0].name)
    if pair is None or pair.same.play is None or any(likeness.opening for likeness in likenesses):
        return Seen(f"{len(group)} episodes with {setting} were not all alike.")
    if not pair.same.has_frames and pair.seed_shapes_the_replay:
        return Seen(f"{len(group)} replays with {setting} did not all start alike.")
    return Unchecked(f"Episodes with {setting} differ only where the players or the clock may explain it.")


def _opened_alike(likenesses: list[Likeness], pair: SeededPair | None) -> bool:
    if all(likeness.play is None for likeness in likenesses):
        return True
    if pair is None or pair.other is None:
        return False
    if all(likeness.has_frames for likeness in likenesses):
        # Where the seed changes little, a few openings can agree by chance.
        changes_much = pair.other.opening is not None and pair.other.opening.difference.is_broad
        return changes_much and not any(likeness.opening for likeness in likenesses)
    against_a_seed = Likeness(likenesses[0].traces[0].episode, pair.first)
    return all(seed_shapes_the_start(likeness, against_a_seed) for likeness in likenesses)
