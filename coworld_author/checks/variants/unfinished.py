"""What a long variant's pace says about the part of it that was not played."""

from coworld_author.analysis.lengths import Length, projected_length
from coworld_author.analysis.pace import explained_growth, frame_count, playing_time
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.memory import MEMORY_USE
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Unchecked, warn
from coworld_author.judge.played import episodes_of, first_of
from coworld_author.judge.wording import duration
from coworld_author.report.record import Location

_FAR_PAST = 4
_MARGIN = 1.25
_UNSTEADY_MARGIN = 2.0


def place_of(case: Case, episode: Episode) -> Location:
    ids = [variant.id for variant in case.manifest.variants]
    if episode.record.variant in ids:
        return case.source.locate("variants", ids.index(episode.record.variant), "game_config")
    return case.source.locate("game", "config_schema", "properties", "tokens")


def was_measured(episode: Episode) -> bool:
    """Whether it was meant to be played to its end."""
    return episode.size(MEMORY_USE) is not None


def _fixture(case: Case) -> Episode | None:
    fixture = first_of(case, Kind.ORDINARY) or first_of(case, Kind.SMOKE)
    return fixture if fixture and fixture.record.ending == Ending.FINISHED else None


def length_of(case: Case, episode: Episode) -> Length | None:
    """None too where a clock for the whole game may run out first."""
    fixture = _fixture(case)
    length = projected_length(case.manifest, fixture, episode) if fixture else None
    waits = case.profile.other_waits(episode.config)
    clocks = (seconds for key, seconds in waits.items() if key not in case.profile.turn_wait_keys.value)
    if length is None:
        return None
    last = min(length.seconds, case.manifest.episode_timeout_seconds)
    return None if any(playing_time(episode) < seconds < last for seconds in clocks) else length


def why_unfinished(case: Case, episode: Episode) -> Outcome:
    """For a variant that was still playing when we stopped it."""
    if endless := _endless(case, episode):
        return endless
    for roster in episodes_of(case, Kind.ROSTER)[0]:
        if roster.record.variant == episode.record.variant and roster.record.ending == Ending.FINISHED:
            return Seen(f"Variant {episode.record.variant} was played to its end in {roster.name}.")
    length, limit = length_of(case, episode), case.manifest.episode_timeout_seconds
    if length is None:
        return Unchecked(f"Episode {episode.name} did not fit the time budget; raise --budget-seconds.")
    said = (
        f"At its best pace, variant {episode.record.variant} would take {duration(length.seconds)} to reach "
        f"{length.key} = {length.count:.0f}"
    )
    if length.seconds < limit * (_MARGIN if length.is_steady else _UNSTEADY_MARGIN):
        return Unchecked(f"{said}, which did not fit the time budget; raise --budget-seconds.")
    return warn(
        f"{said}. Its hosted limit is {duration(limit)}, and nothing is kept from an episode that overruns.",
        f"Lower {length.key}, end the game by the clock too, or raise episode_timeout_minutes.",
        location=place_of(case, episode),
        episode=episode.name,
    )


def _endless(case: Case, episode: Episode) -> Outcome | None:
    """The control is the fixture, made longer by every number in which the variant's config differs."""
    fixture = _fixture(case)
    if fixture is None or episode.record.ending != Ending.OUT_OF_TIME:
        return None
    growth = explained_growth(case.manifest, case.profile, fixture, episode)
    if growth is None:
        return None
    # Any one deadline may be waited out, with frames that only count it down.
    longest_wait = max(case.profile.other_waits(episode.config).values(), default=0)
    explained, played = growth * max(1, playing_time(fixture)) + longest_wait, playing_time(episode)
    if played < _FAR_PAST * explained or frame_count(episode) < _FAR_PAST * growth * frame_count(fixture):
        return None
    limit = case.manifest.episode_timeout_seconds
    return warn(
        f"Variant {episode.record.variant} was still playing after {played:.0f} s. The fixture's length and the "
        f"numbers in its config explain about {explained:.0f} s, so it may never end.",
        f"Make sure that it has an ending. `--budget-seconds {limit + 60:.0f}` plays it to the hosted time limit.",
        location=place_of(case, episode),
        episode=episode.name,
    )
