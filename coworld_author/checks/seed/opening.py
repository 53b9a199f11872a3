"""Whether one seed gives the same opening twice."""

from collections.abc import Iterator

from coworld_author.analysis import measures
from coworld_author.analysis.differences import Difference
from coworld_author.analysis.episode_diff import Divergence, EpisodeDiff
from coworld_author.analysis.model_influence import heard_otherwise
from coworld_author.analysis.noise import looks_like_an_id
from coworld_author.analysis.replays import players_explain_the_start
from coworld_author.analysis.seeding import (
    SeededPair,
)
from coworld_author.checks.seed.pairs import (
    COMPARING,
    NO_REPLAYS,
    OTHER_REPLIES,
    divergence_exhibit,
    doubt_text,
    place_text,
    seed_check,
    seeded_pairs,
    seen,
)
from coworld_author.judge.declaration import Case, Outcome, Unchecked, fail, warn
from coworld_author.report.record import Finding

_VALUES_OF_A_BOARD = 6
_OPENED_DIFFERENTLY = "Two episodes with the same seed opened differently."


@seed_check(
    "seed.repeats",
    "The same seed gives the same opening",
    why="Players compare policies on a fixed seed, and authors reproduce faults with one.",
    fix="Draw every random choice from one generator made from the config's seed. Look for the clock, a global "
    "generator, and iteration over sets or hash maps.",
    commands=COMPARING,
)
def repeats(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps + [opening_outcome(pair) for pair in pairs]


def opening_outcome(pair: SeededPair) -> Outcome:
    outcome = _opening(pair)
    return OTHER_REPLIES if isinstance(outcome, Finding) and heard_otherwise(pair.same) else outcome


def _opening(pair: SeededPair) -> Outcome:
    same = pair.same
    if not same.has_openings:
        return _opening_in_replays(pair)
    if same.opening is None:
        if not same.opening_doubts or same.same_outcome:
            return seen(same, "Every seat was shown the same opening twice.")
        return Unchecked(f"Two runs of one seed were played differently. {doubt_text(same)}")
    if pair.ticks:
        return _opening_of_a_ticking_game(pair, same.opening)
    if same.changed_nothing(same.opening) and not _is_part_of_the_game(same, same.opening.difference):
        return seen(same, f"Only {place_text(same.opening)} differed, and play was the same.")
    return (fail if same.opening.difference.is_broad else warn)(
        _OPENED_DIFFERENTLY, episode=pair.second.name, exhibits=[divergence_exhibit(same, same.opening)]
    )


def _opening_of_a_ticking_game(pair: SeededPair, opening: Divergence) -> Outcome:
    """Seats join on different ticks, so first frames that differ show nothing by themselves."""
    same = pair.same
    unshared, runs = measures.unshared_runs(same)
    if not unshared:
        return seen(same, "Seats joined on different ticks, and were shown the same frames twice.")
    if pair.effect:
        return seen(same, f"Two runs of one seed agree in {pair.effect.measure.subject}, and another seed's does not.")
    still_parts_differ = measures.STILL_PARTS.between(same).total() >= measures.CONVINCING_VALUES
    replays_differ = measures.REPLAY_START.between(same).total() >= measures.CONVINCING_VALUES
    if still_parts_differ or (replays_differ and 2 * unshared > runs):
        differing = measures.STILL_PARTS if still_parts_differ else measures.REPLAY_START
        return warn(
            f"{_OPENED_DIFFERENTLY} The game does not wait for its seats, but {differing.subject} differs too.",
            episode=pair.second.name,
            exhibits=[divergence_exhibit(same, opening)],
        )
    if pair.replays_agree_longer:
        return seen(same, "The two replays start alike, and another seed's does not.")
    if same.changed_nothing(opening):
        return seen(same, f"Only {place_text(opening)} differed, and play was the same.")
    return Unchecked(
        f"The game does not wait for its seats, so the tick that they joined on may explain {place_text(opening)}. "
        "Record the board at the start of the replay to have it checked."
    )


def _is_part_of_the_game(same: EpisodeDiff, shown: Difference) -> bool:
    """A lone value that is not shaped like an id, and that the replay keeps too or that is as long as a board."""
    values = (shown.one, shown.other)
    if shown.path is None or any(looks_like_an_id(value.strip('"')) for value in values):
        return False
    kept = same.replay.difference if same.replay else None
    is_kept = kept is not None and (kept.one, kept.other) == values
    return is_kept or measures.OPENING.between(same).total() >= _VALUES_OF_A_BOARD


def _opening_in_replays(pair: SeededPair) -> Outcome:
    same = pair.same
    if not same.has_files:
        return NO_REPLAYS
    if same.replay is None:
        return seen(same, "The two replays are the same.")
    if same.changed_nothing(same.replay):
        return seen(same, f"Only {place_text(same.replay)} differed, and the scores are the same.")
    if pair.replays_agree_longer or (pair.effect and pair.effect.measure is measures.REPLAY_START):
        return seen(same, "The two replays start alike, and another seed's does not.")
    if same.has_frames:
        return Unchecked("Seats acted before they were shown anything, so the opening cannot be told from their play.")
    if players_explain_the_start(same):
        return Unchecked(
            "The players do not act the same way twice, and the replay shows too little that precedes them."
        )
    if same.replay.difference.path is not None and not measures.REPLAY_START.between(same):
        return Unchecked("The replays start alike whatever the seed, and the players may explain what differs later.")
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
