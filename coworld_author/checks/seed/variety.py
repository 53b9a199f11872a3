"""Whether another seed, or none, gives another game."""

from collections.abc import Iterator

from coworld_author.analysis import measures
from coworld_author.analysis.episode_diff import EpisodeDiff, diff_of
from coworld_author.analysis.seeding import (
    TRIAL_UNSEEDED,
    SeededPair,
    finished_named,
    gets_a_seed_hosted,
)
from coworld_author.checks.seed.opening import opening_outcome
from coworld_author.checks.seed.pairs import (
    COMPARING,
    NO_REPLAYS,
    doubt_text,
    finished,
    grouped,
    league_pair,
    seed_check,
    seeded_pairs,
    seen,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import caller_name
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, warn
from coworld_author.judge.played import Together, episodes_of, has_model_trouble
from coworld_author.report.record import Finding

_EPISODES_COMPARED = 7


@seed_check(
    "seed.matters",
    "Another seed gives another game",
    why="A game that ignores its seed plays one board for ever, and policies learn that board.",
    fix="Make the generator from the config's seed. If nothing in the game is random, take `seed` out of its schema.",
)
def matters(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    yield from gaps + [_matters_outcome(case, pair) for pair in pairs]


def _matters_outcome(case: Case, pair: SeededPair) -> Outcome:
    if pair.other is None:
        return Unchecked("No episode with another seed finished.")
    if isinstance(opening_outcome(pair), Finding):
        return Blocked("seed.repeats")
    if pair.shows_an_effect:
        return seen(pair.other, f"Another seed changed {_subject(pair)}, which the same seed kept.")
    league = league_pair(case)
    if league and league.other and league.shows_an_effect:
        return seen(
            league.other,
            f"The fixture showed nothing of its seed. In variant {league.first.record.variant}, another seed changed "
            f"{_subject(league)}, which the same seed kept.",
        )
    if league:
        return _without_an_effect(league, f"in the fixture and in variant {league.first.record.variant}")
    if _league_was_cut_short(case):
        return Unchecked(
            "The fixture showed nothing of its seed, and the first variant did not finish under two seeds."
        )
    return _without_an_effect(pair, "in the fixture")


def _league_was_cut_short(case: Case) -> bool:
    unplayed = case.run.unplayed if case.run else []
    played = episodes_of(case, Kind.LEAGUE, Kind.SEED_TRIAL)[0]
    is_unfinished = any(episode.record.ending != Ending.FINISHED for episode in played)
    return is_unfinished or any(Kind.SEED_TRIAL in entry.kinds for entry in unplayed)


def _without_an_effect(pair: SeededPair, where: str) -> Outcome:
    assert pair.other and pair.yardstick
    if pair.other.play is None and pair.other.noise.doubtful - _doubts_in(pair.same):
        return Unchecked(f"Two seeds gave nearly the same episode. {doubt_text(pair.other)}")
    if pair.other.play is None:
        message = f"Two different seeds gave the same episode from start to finish, {where}."
        return warn(message, episode=pair.yardstick.name)
    if pair.ticks and measures.is_one_stream(pair.other) and not measures.REPLAY_START.between(pair.other):
        message = f"Two different seeds showed the seats the same frames, tick for tick, {where}."
        return warn(message, episode=pair.yardstick.name)
    return Unchecked(f"Two seeds started alike {where}, and the players or the clock may explain what differs later.")


def _doubts_in(diff: EpisodeDiff) -> set[str]:
    _ = diff.play  # Comparing the episodes is what finds them.
    return diff.noise.doubtful


def _subject(pair: SeededPair) -> str:
    return (pair.effect.measure if pair.effect else measures.REPLAY_START).subject


@seed_check(
    "seed.varies",
    "With no seed, openings differ",
    why="A default seed that is a constant gives every league episode the same board.",
    fix="When the config has no seed, or the value that means random, draw one from the system and record it.",
    commands=COMPARING,
    on=Together(Kind.UNSEEDED, Kind.SEEDED, Kind.RESEEDED),
)
def varies(case: Case) -> Iterator[Outcome]:
    episodes, gaps = finished(case, Kind.UNSEEDED)
    pair = next(iter(seeded_pairs(case)[0]), None)
    # A game that asked a model, and was refused, may start otherwise for that reason alone.
    episodes = [
        item
        for item in episodes
        if not (has_model_trouble(item) and caller_name(None) in (item.record.model_calls or ()))
    ]
    groups = grouped(episodes, by_seed=case.command != "verify")
    if not groups:
        yield from gaps or [Unchecked("It needs two finished episodes of one variant with no fixed seed.")]
        return
    if pair and case.command != "verify":
        if isinstance(_matters_outcome(case, pair), Finding):
            yield Blocked("seed.matters")
            return
        league = league_pair(case)
        if league and league.shows_an_effect:
            pair, groups = league, [finished_named(episodes_of(case, Kind.SEED_TRIAL)[0], TRIAL_UNSEEDED)]
    yield from (_varies_outcome(case, group[:_EPISODES_COMPARED], pair) for group in groups)


def _varies_outcome(case: Case, group: list[Episode], pair: SeededPair | None) -> Outcome:
    if pair and pair.shows_an_effect and _platform_seeds_every_variant(case):
        return Seen(
            f"Every variant has an integer `seed`, which the platform replaces in each episode. Another seed changed "
            f"{_subject(pair)}."
        )
    if not group:
        return Unchecked("The fixture showed nothing of its seed, and the first variant was not played without one.")
    first, *rest = group
    diffs = [diff_of(first, other, case.profile) for other in rest]
    seed = first.record.seed if first.record.origin == "local" else None
    setting = "no fixed seed" if seed is None else f"the league variant's seed, {seed},"
    if not any(diff.has_frames or diff.has_files for diff in diffs):
        return NO_REPLAYS
    if all(diff.play is None for diff in diffs):
        if pair and not pair.shows_an_effect and case.command != "verify":
            return Unchecked("Nothing shows what a seed decides in this game; see seed.matters.")
        return warn(f"Episodes with {setting} all opened alike, and were alike to the end.", episode=rest[0].name)
    if pair and isinstance(opening_outcome(pair), Finding):
        return Seen("Even episodes of one seed open differently.")
    if pair is None:
        return _varies_with_no_control(diffs, setting)
    alike = pair.start_alike(group)
    if alike is None:
        return Unchecked(f"Episodes with {setting} differ only where the players or the clock may explain it.")
    if alike:
        message = f"Episodes with {setting} all opened alike, in {_subject(pair)}, which another seed changes."
        return warn(message, episode=rest[0].name)
    return Seen(f"{len(group)} episodes with {setting} differ as two seeds do, in {_subject(pair)}.")


def _platform_seeds_every_variant(case: Case) -> bool:
    if case.command == "verify" or case.profile.seed_key.value != "seed":
        return False
    return all(gets_a_seed_hosted(variant.game_config) for variant in case.manifest.variants)


def _varies_with_no_control(diffs: list[EpisodeDiff], setting: str) -> Outcome:
    """The parts of the replay that hold actions are left out, since players differ anyway."""
    for diff in diffs:
        started = measures.REPLAY_START.between(diff)
        actions = diff.profile.action_keys
        board = sum(count for part, count in started.items() if not any(str(key) in actions for key in part))
        if board >= measures.CONVINCING_VALUES:
            return Seen(f"Replays with {setting} do not all start alike. No two episodes of one seed were played.")
    return Unchecked(
        f"Episodes with {setting} differ, but it takes two episodes of one seed to tell the board from the players."
    )
