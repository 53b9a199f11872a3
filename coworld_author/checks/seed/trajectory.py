"""Whether one seed and the same actions give the same episode to its end."""

from collections.abc import Iterator

from coworld_author.analysis.determinism import (
    control_explains,
    lockstep_pair,
    parting_of_idle_runs,
    same_actions_came_first,
)
from coworld_author.analysis.episode_diff import Divergence, EpisodeDiff, diff_of
from coworld_author.analysis.model_influence import heard_otherwise
from coworld_author.analysis.noise import looks_like_an_id
from coworld_author.analysis.replays import recorded_actions_agree
from coworld_author.analysis.seeding import (
    SeededPair,
    every_pair,
    finished_named,
)
from coworld_author.checks.seed.opening import opening_outcome
from coworld_author.checks.seed.pairs import (
    COMPARING,
    NO_REPLAYS,
    OTHER_REPLIES,
    divergence_exhibit,
    place_text,
    seed_check,
    seeded_pairs,
    seen,
)
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Unchecked, fail, warn
from coworld_author.report.record import Finding

_DIFFERENT_WAYS = "With the same seed and the same actions, two episodes went different ways."
_NO_SCRIPT = "The baselines acted otherwise, and there was no room to repeat their actions; shorten the fixture."
_ON_THE_CLOCK = "The game does not wait for actions, so they can land on different ticks."
_ASK_FOR_LOCKSTEP = "If a config makes it wait, give that as `[game] lockstep` in the settings."
_LOCKSTEP_FAILED = "`[game] lockstep` did not settle it; `validate` says whether its keys and values fit the config."


@seed_check(
    "seed.trajectory",
    "The same seed and actions give the same episode",
    why="A seed that fixes only the opening cannot reproduce a game.",
    fix="Draw later random choices from the seeded generator too, and keep the clock out of the rules.",
    commands=COMPARING,
)
def trajectory(case: Case) -> Iterator[Outcome]:
    pairs, gaps = seeded_pairs(case)
    episodes = case.episodes
    repeats = [episode for episode in episodes if Kind.SAME_ACTIONS in episode.record.kinds]
    diffs = every_pair(sorted(repeats, key=lambda episode: episode.name), case.profile)
    controls = finished_named(episodes, ["control"])
    yield from gaps
    in_lockstep = lockstep_pair(episodes, case.profile)
    for pair in pairs:
        # One variant is played again in lockstep, and it speaks for no other.
        judged = in_lockstep if in_lockstep and in_lockstep.first.record.variant == pair.first.record.variant else pair
        if not all(each.same.has_frames or each.same.has_files for each in (pair, judged)):
            yield NO_REPLAYS
        elif isinstance(opening_outcome(pair), Finding):
            yield Blocked("seed.repeats")
        elif judged.in_lockstep:
            yield _outcome(judged, [], diffs)
        else:
            yield _outcome(pair, [diff_of(pair.first, control, case.profile) for control in controls], diffs)


def _outcome(pair: SeededPair, controls: list[EpisodeDiff], repeats: list[EpisodeDiff]) -> Outcome:
    same = pair.same
    if (divergence := same.play) is None:
        runs = "In lockstep, two runs" if pair.in_lockstep else "Two runs"
        return seen(same, f"{runs} of one seed were the same from start to finish.")
    if not same.parted:
        return seen(same, f"Actions and scores were the same twice, though {place_text(divergence)} differed.")
    if not same.has_frames:
        if recorded_actions_agree(same, may_hold=pair.in_lockstep):
            return _finding(same, divergence, is_certain=False)
        return _undecided(same, "The players may have acted differently; seat players that always act alike.")
    for control in controls:
        if control_explains(pair, control):
            return seen(control, "With the seats' recorded actions, one seed gave the same episode again.")
    if pair.ticks:
        return _on_the_clock(pair, repeats)
    if repeats:
        return _under_scripts(pair, repeats)
    # With no time for scripts, the baselines may still have acted alike by themselves.
    if pair.waits_for_actions and same_actions_came_first(same):
        return _went_different_ways(pair, same)
    return _undecided(same, _NO_SCRIPT)


def _under_scripts(pair: SeededPair, repeats: list[EpisodeDiff]) -> Outcome:
    for diff in repeats:
        if diff.parted and (diff.frames or _both_played_through(diff)) and same_actions_came_first(diff):
            return _went_different_ways(pair, diff)
    whole = list(filter(_both_played_through, repeats))
    alike = [diff for diff in whole if not diff.parted and _differs_only_in_an_id(diff)]
    if alike:
        return seen(
            alike[0],
            "With the same actions in the same order, one seed gave the same episode again. The seats, or a race "
            "between them, had made the first two differ.",
        )
    return _undecided(pair.same, "Scripted seats could not give the game the same actions at the same points twice.")


def _both_played_through(diff: EpisodeDiff) -> bool:
    records = [trace.episode.record for trace in diff.traces]
    plays = [record.scripted for record in records if record.ending == Ending.FINISHED]
    return sum(bool(play and 2 * play.sent >= play.messages) for play in plays) == len(records)


def _differs_only_in_an_id(diff: EpisodeDiff) -> bool:
    found = diff.play.difference if diff.play else None
    return found is None or all(looks_like_an_id(value.strip('"')) for value in (found.one, found.other))


def _went_different_ways(pair: SeededPair, diff: EpisodeDiff) -> Outcome:
    assert diff.play
    outcomes_differ = not (diff.same_outcome and pair.same.same_outcome)
    if diff.frames and diff.has_files and not (outcomes_differ or diff.replay or diff.results):
        return Unchecked(f"The replays are the same, so timing may explain what differs in {place_text(diff.play)}.")
    return _finding(diff, diff.play, is_certain=outcomes_differ)


def _on_the_clock(pair: SeededPair, idle_runs: list[EpisodeDiff]) -> Outcome:
    if (parting := parting_of_idle_runs(idle_runs)) and not any(map(heard_otherwise, idle_runs)):
        message = "With the same seed and seats that did nothing, three episodes went three ways from one frame on."
        diff = idle_runs[0]
        return warn(message, episode=diff.traces[1].episode.name, exhibits=[divergence_exhibit(diff, parting)])
    reasons = [_ON_THE_CLOCK, _LOCKSTEP_FAILED if pair.same.profile.lockstep.value else _ASK_FOR_LOCKSTEP]
    if any(diff.has_frames and diff.frames is None for diff in idle_runs):
        reasons.append("With seats that did nothing, one seed gave the same frames twice.")
    return _undecided(pair.same, " ".join(reasons))


def _finding(diff: EpisodeDiff, divergence: Divergence, *, is_certain: bool) -> Outcome:
    if heard_otherwise(diff):
        return OTHER_REPLIES
    exhibit = divergence_exhibit(diff, divergence)
    return (fail if is_certain else warn)(_DIFFERENT_WAYS, episode=diff.traces[1].episode.name, exhibits=[exhibit])


def _undecided(same: EpisodeDiff, reason: str) -> Outcome:
    assert same.play
    return Unchecked(f"{reason} Two runs of one seed first differ in {place_text(same.play)}.")
