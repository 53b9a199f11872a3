"""The same seed gives the same game."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Unchecked, check, fail, warn
from coworld_author.checks.seed.pairs import (
    COMPARING,
    NO_REPLAYS,
    SeededPair,
    divergence_exhibit,
    place_text,
    seeded_pairs,
    seen,
)
from coworld_author.checks.seed.replays import players_explain_the_start, recorded_actions_agree
from coworld_author.evidence.differences import Difference
from coworld_author.evidence.likeness import Likeness
from coworld_author.evidence.noise import looks_like_an_id
from coworld_author.report.record import Finding


@check(
    "seed.repeats",
    "The same seed gives the same opening",
    why="Players compare policies on a fixed seed, and authors reproduce faults with one.",
    fix="Draw every random choice from one generator made from the config's seed. Look for the clock, a global "
    "generator, and iteration over sets or hash maps.",
    commands=COMPARING,
    needs=("seeded", "reseeded"),
    compares=True,
)
def repeats(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps
    yield from map(opening_outcome, pairs)


def opening_outcome(pair: SeededPair) -> Outcome:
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


def _is_recorded(same: Likeness, shown: Difference) -> bool:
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


@check(
    "seed.trajectory",
    "The same seed and actions give the same episode",
    why="A seed that fixes only the opening cannot reproduce a game.",
    fix="Draw later random choices from the seeded generator too, and keep the clock out of the rules.",
    commands=COMPARING,
    needs=("seeded", "reseeded"),
    compares=True,
)
def trajectory(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps
    yield from map(_trajectory_outcome, pairs)


def _trajectory_outcome(pair: SeededPair) -> Outcome:
    same = pair.same
    if not (same.has_frames or same.has_files):
        return NO_REPLAYS
    if isinstance(opening_outcome(pair), Finding):
        return Unchecked("The openings already differ; see seed.repeats.")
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
