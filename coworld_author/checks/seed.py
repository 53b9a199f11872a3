"""Whether a seed decides the game: the same one gives the same game, and another, or none, gives another."""

from collections.abc import Iterable, Iterator
from functools import partial

from coworld_author.analysis import measures
from coworld_author.analysis.differences import Difference
from coworld_author.analysis.episode_diff import Divergence, EpisodeDiff
from coworld_author.analysis.noise import looks_like_an_id
from coworld_author.analysis.replays import players_explain_the_start, recorded_actions_agree
from coworld_author.analysis.seeding import (
    TRIAL_SEEDED,
    TRIAL_UNSEEDED,
    SeededPair,
    finished_named,
    gets_a_seed_hosted,
    pair_of,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Command, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import Together, did_not_finish, episodes_of, once_per_case
from coworld_author.report.record import Exhibit, Finding

COMPARING: tuple[Command, ...] = ("certify", "verify")
NO_REPLAYS = Unchecked("The episodes left neither frames nor replays to compare.")
_EPISODES_COMPARED = 7
_VALUES_OF_A_BOARD = 6
_OPENED_DIFFERENTLY = "Two episodes with the same seed opened differently."

_seed_check = partial(check, on=Together(Kind.SEEDED, Kind.RESEEDED), compares=True)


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
        other = EpisodeDiff(first, yardstick, case.profile) if yardstick else None
        pairs += [SeededPair(EpisodeDiff(first, second, case.profile), other) for second in repeats]
    if not pairs and not gaps:
        gaps.append(Unchecked("It needs two finished episodes with the same seed, variant and players."))
    return pairs, gaps


@once_per_case
def _league_pair(case: Case) -> SeededPair | None:
    """The first variant under two seeds, which is played when the fixture shows nothing of its seed."""
    episodes = finished_named(episodes_of(case, Kind.SEED_TRIAL)[0], TRIAL_SEEDED)
    return pair_of(episodes, case.profile) if episodes else None


def _game_asked_a_model(episode: Episode) -> bool:
    return "game" in (episode.record.model_calls or ())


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
    yield from gaps + [_opening_outcome(pair) for pair in pairs]


def _opening_outcome(pair: SeededPair) -> Outcome:
    same = pair.same
    if not same.has_openings:
        return _opening_in_replays(pair)
    if same.opening is None:
        if not same.opening_doubts or same.same_outcome:
            return seen(same, "Every seat was shown the same opening twice.")
        return Unchecked(f"Two runs of one seed were played differently. {_doubt_text(same)}")
    if pair.ticks:
        return _opening_of_a_ticking_game(pair, same.opening)
    if same.changed_nothing(same.opening) and not _is_part_of_the_game(same, same.opening.difference):
        return seen(same, f"Only {place_text(same.opening)} differed, and play was the same.")
    is_certain = same.opening.difference.is_broad and not _game_asked_a_model(pair.first)
    return (fail if is_certain else warn)(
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


def _doubt_text(diff: EpisodeDiff) -> str:
    keys = ", ".join(f"`{key}`" for key in sorted(diff.noise.doubtful)[:5])
    return f"What differs under {keys} may be a clock or the game; `[game] clock_keys` in the settings says which."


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
    if isinstance(_opening_outcome(pair), Finding):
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
    # A model's replies are no part of the seed.
    is_certain = same.has_frames and outcomes_differ and not _game_asked_a_model(pair.first)
    return (fail if is_certain else warn)(
        "With the same seed and the same actions, two episodes went different ways.",
        episode=pair.second.name,
        exhibits=[divergence_exhibit(same, divergence)],
    )


def _why_actions_may_explain(pair: SeededPair) -> str | None:
    same = pair.same
    if not same.has_frames:
        agree = recorded_actions_agree(same)
        return None if agree else "The players may have acted differently; seat players that always act alike."
    if same.seats_diverged_first and not (pair.ticks and same.opening):
        return "A baseline does not act the same way twice; seed its choices to have the rest checked."
    if pair.ticks or not (pair.waits_for_actions or same.acts_once):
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
    yield from gaps + [_matters_outcome(case, pair) for pair in pairs]


def _matters_outcome(case: Case, pair: SeededPair) -> Outcome:
    if pair.other is None:
        return Unchecked("No episode with another seed finished.")
    if isinstance(_opening_outcome(pair), Finding):
        return Blocked("seed.repeats")
    if pair.shows_an_effect:
        return seen(pair.other, f"Another seed changed {_subject(pair)}, which the same seed kept.")
    league = _league_pair(case)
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
    unplayed = case.evidence.run.unplayed if case.evidence else []
    played = episodes_of(case, Kind.LEAGUE, Kind.SEED_TRIAL)[0]
    is_unfinished = any(episode.record.ending != Ending.FINISHED for episode in played)
    return is_unfinished or any(Kind.SEED_TRIAL in entry.kinds for entry in unplayed)


def _without_an_effect(pair: SeededPair, where: str) -> Outcome:
    assert pair.other and pair.yardstick
    if pair.other.play is None and pair.other.noise.doubtful - _doubts_in(pair.same):
        return Unchecked(f"Two seeds gave nearly the same episode. {_doubt_text(pair.other)}")
    if pair.other.play is None:
        message = f"Two different seeds gave the same episode from start to finish, {where}."
        return warn(message, episode=pair.yardstick.name)
    if pair.ticks and measures.is_one_stream(pair.other) and not measures.REPLAY_START.between(pair.other):
        message = f"Two different seeds showed the seats the same frames, tick for tick, {where}."
        return warn(message, episode=pair.yardstick.name)
    return Unchecked(f"Two seeds started alike {where}, and the players or the clock may explain what differs later.")


def _doubts_in(diff: EpisodeDiff) -> set[str]:
    _ = diff.play
    return diff.noise.doubtful


def _subject(pair: SeededPair) -> str:
    return (pair.effect.measure if pair.effect else measures.REPLAY_START).subject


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
    pair = next(iter(seeded_pairs(case)[0]), None)
    # A game that asked a model, and was refused, may start otherwise for that reason alone.
    episodes = [item for item in episodes if not (Kind.OUTAGE in item.record.kinds and _game_asked_a_model(item))]
    groups = grouped(episodes, by_seed=case.command != "verify")
    if not groups:
        yield from gaps or [Unchecked("It needs two finished episodes of one variant with no fixed seed.")]
        return
    if pair and case.command != "verify":
        if isinstance(_matters_outcome(case, pair), Finding):
            yield Blocked("seed.matters")
            return
        league = _league_pair(case)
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
    diffs = [EpisodeDiff(first, other, case.profile) for other in rest]
    seed = first.record.seed if first.record.origin == "local" else None
    setting = "no fixed seed" if seed is None else f"the league variant's seed, {seed},"
    if not any(diff.has_frames or diff.has_files for diff in diffs):
        return NO_REPLAYS
    if all(diff.play is None for diff in diffs):
        if pair and not pair.shows_an_effect and case.command != "verify":
            return Unchecked("Nothing shows what a seed decides in this game; see seed.matters.")
        return warn(f"Episodes with {setting} all opened alike, and were alike to the end.", episode=rest[0].name)
    if pair and isinstance(_opening_outcome(pair), Finding):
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
