"""Seeds and configs that the manifest does not name."""

from collections.abc import Iterator

from coworld_author.analysis.causes import crash_remedy, ending_exhibits, ending_text
from coworld_author.analysis.config_faults import config_changes, config_failure
from coworld_author.analysis.pace import frame_count, playing_time
from coworld_author.analysis.seed_faults import (
    Failure,
    SeedFault,
    failure_of,
    has_made_up_config,
    is_plain,
)
from coworld_author.evidence.episode import RESULTS, Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    Together,
    acted,
    did_not_finish,
    episodes_of,
    faults_of_seeds,
    first_of,
    no_control,
)
from coworld_author.judge.wording import file_exhibit, sentences
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_FAR_PAST = 10
_SEEDS_SHOWN = 8
_KILLED_BY_A_SIGNAL = range(129, 160)
_NARROW = "If the game is not meant to take this config, narrow game.config_schema."


@check(
    "variants.seeds",
    "The game plays under many seeds",
    why="A league draws a new seed for each episode, so a board that comes up one time in ten loses a tenth of them.",
    fix="Play the seed that is named, and mend what it deals or generates.",
    on=Together(Kind.MORE_SEEDS),
)
def seeds(case: Case) -> Iterator[Outcome]:
    if faults := faults_of_seeds(case):
        yield from (_seed_failure(fault, case.episodes) for fault in faults)
        return
    tried, gaps = episodes_of(case, Kind.MORE_SEEDS)
    yield from gaps
    if not tried:
        return
    everything = [each for each in episodes_of(case)[0] if each.record.seed is not None]
    plain = [each for each in everything if is_plain(each) and each.record.ending == Ending.FINISHED]
    ended = {each.record.seed for each in everything if each.record.ending == Ending.FINISHED}
    unfinished = [each for each in tried if each.record.seed not in ended]
    if endless := [each for each in unfinished if is_plain(each) and _is_far_past(each, plain)]:
        message = (
            f"With seed {endless[0].record.seed} the fixture was still playing after more than {_FAR_PAST} times as "
            "long as with any other, so it may never end."
        )
        yield warn(message, episode=endless[0].name)
    for episode in unfinished:
        if episode.record.ending != Ending.OPENED and is_plain(episode):
            yield did_not_finish(episode)
        elif failure_of(episode) and not _was_the_script(episode, tried, ended):
            yield Unchecked(f"Episode {episode.name} failed with scripted seats, and no baseline tried its seed.")
    begun = {each.record.seed for each in everything if each.record.ending == Ending.OPENED and each.record.seated_at}
    more = f", and began under {len(begun - ended)} more" if begun - ended else ""
    if ended or begun:
        yield Seen(f"Episodes ended under {counted(len(ended), 'seed')}{more}.")


def _is_far_past(episode: Episode, finished: list[Episode]) -> bool:
    if not finished or episode.record.ending not in (Ending.OPENED, Ending.OUT_OF_TIME):
        return False
    return all(size(episode) > _FAR_PAST * max(1, *map(size, finished)) for size in (playing_time, frame_count))


def _was_the_script(episode: Episode, tried: list[Episode], ended: set[int | None]) -> bool:
    """Whether another that failed in the same way finished once the real baselines played its seed."""
    return any(failure_of(each) == failure_of(episode) and each.record.seed in ended for each in tried)


def _seed_failure(fault: SeedFault, episodes: list[Episode]) -> Outcome:
    witness = fault.witnesses[0]
    met = [episode for episode in episodes if fault.explains(episode)]
    rows = [f"{each.name:<28} {'no seed' if each.record.seed is None else each.record.seed}" for each in met]
    label = f"{counted(len(met), 'episode')} ended in this way"
    return fail(
        f"With seed {witness.record.seed}, {ending_text(witness)}. It did so twice, and with seed "
        f"{fault.control.record.seed} the same fixture finished.",
        crash_remedy(witness),
        episode=witness.name,
        exhibits=[*ending_exhibits(witness), Exhibit(label=label, text="\n".join(rows[:_SEEDS_SHOWN]))],
    )


@check(
    "variants.configs",
    "The game plays the configs that its schema allows",
    why="Anyone may start an episode with any config that game.config_schema accepts.",
    fix=f"Mend the game where its log points. {_NARROW}",
    on=Together(Kind.EXPLORED),
)
def configs(case: Case) -> Iterator[Outcome]:
    found, gaps = episodes_of(case, Kind.EXPLORED)
    tried, usual = list(filter(has_made_up_config, found)), first_of(case, Kind.ORDINARY)
    if not tried:
        yield from (gap for gap in gaps if isinstance(gap, Unchecked))
        yield Skip("Only `certify --explore SECONDS` makes up configs, where the schema leaves something to change.")
        return
    if usual is None or usual.record.ending != Ending.FINISHED:
        yield no_control(usual)
        return
    alike: dict[Failure, list[Episode]] = {}
    for episode in tried:
        failure = config_failure(case.manifest, episode)
        if failure and failure != config_failure(case.manifest, usual):
            alike.setdefault(failure, []).append(episode)
    yield from (_config_finding(case, usual, failure, episodes) for failure, episodes in alike.items())
    if played := [each for each in tried if each.record.ending in (Ending.FINISHED, Ending.OPENED)]:
        ended = sum(each.record.ending == Ending.FINISHED for each in played)
        yield Seen(f"{counted(len(played), 'made-up config')} played, {ended} to the end.")


def _config_finding(case: Case, usual: Episode, failure: Failure, episodes: list[Episode]) -> Outcome:
    def size(episode: Episode) -> tuple[int, bool, float, int]:
        changes = config_changes(case.profile, usual, episode)
        repeated = any(other.name == f"{episode.name}-again" for other in episodes)
        return len(changes), not repeated, sum(change.distance for change in changes), len(episode.name)

    episode = min(episodes, key=size)
    record, changes = episode.record, config_changes(case.profile, usual, episode)
    what = " and ".join(change.text for change in changes)
    place = case.source.locate("game", "config_schema", "properties", *(change.key for change in changes[:1]))
    if failure.ending == Ending.FINISHED:
        problem, remedy = failure.trace, f"Write valid results for this config too. {_NARROW}"
        exhibits = [file_exhibit(episode, RESULTS)]
    else:
        problem, remedy = ending_text(episode), sentences(crash_remedy(episode), _NARROW)
        exhibits = ending_exhibits(episode)
    if _was_refused(case, episode, failure):
        message = f"The schema allows the fixture with {what}, and the game refuses it at the start."
        remedy = "Say the rule in game.config_schema, so that the platform refuses such a config before it plays."
        return warn(message, remedy, location=place, episode=episode.name, exhibits=exhibits)
    # A baseline need not know every config, and a made-up one may be slow or large for good reason.
    is_broken = failure.ending in (Ending.FINISHED, Ending.GAME_EXITED) and not record.game.out_of_memory
    return (fail if is_broken and len(episodes) > 1 else warn)(
        f"With {what}, {problem}. The fixture finishes without that change.",
        remedy,
        location=place,
        episode=episode.name,
        exhibits=exhibits,
    )


def _was_refused(case: Case, episode: Episode, failure: Failure) -> bool:
    """Many servers answer /healthz first and read their config next, so the start lasts until a seat has acted."""
    record = episode.record
    if failure.ending != Ending.GAME_EXITED or failure.exit_code in _KILLED_BY_A_SIGNAL:
        return False
    if record.healthy_at is None or not failure.trace:
        return not any(acted(case, episode, seat) for seat in record.seats)
    joined = any(seat.traffic and seat.traffic.connected_at is not None for seat in record.seats)
    return not joined and (not case.game_hosted or (record.ended_at or 0) - record.healthy_at < 1)
