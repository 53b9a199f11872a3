"""The configs and rosters that a league plays."""

from collections.abc import Iterable, Iterator

from coworld_author.analysis.causes import crash_remedy, ending_exhibits, ending_text, game_log, never_joined
from coworld_author.analysis.pace import explained_growth, frame_count, playing_time
from coworld_author.checks.contract.lifecycle import is_fixture_play, never_started
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    SLOW_PLAYERS,
    Episodes,
    did_not_finish,
    episodes_of,
    first_of,
    was_wrongly_refused,
)
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit, Location

_NOT_THE_GAMES_DOING = (Ending.OUT_OF_TIME, Ending.PLAYER_CRASHED)
_FAR_PAST = 4
_ANY_SIZE = "A league may seat this many. Accept the roster, narrow the `tokens` bounds, or add a variant of this size."


def _place(case: Case, episode: Episode) -> Location:
    ids = [variant.id for variant in case.manifest.variants]
    if episode.record.variant in ids:
        return case.source.locate("variants", ids.index(episode.record.variant), "game_config")
    return case.source.locate("game", "config_schema", "properties", "tokens")


def _opened(episode: Episode) -> bool:
    record = episode.record
    sockets = (record.spectator, *(seat.traffic for seat in record.seats))
    return record.ending == Ending.FINISHED or any(traffic and traffic.received for traffic in sockets)


def _undecided(case: Case, episode: Episode) -> Outcome | None:
    """Why another check, or none, answers for this ending."""
    if episode.record.ending in _NOT_THE_GAMES_DOING or episode.record.game.out_of_memory or never_joined(episode):
        return did_not_finish(episode)
    if any(was_wrongly_refused(case, seat) for seat in episode.record.seats):
        return Blocked("contract.valid-token")
    if episode.record.missed_the_window:
        return SLOW_PLAYERS
    fixtures = [other for other in episodes_of(case, Kind.SMOKE, Kind.ORDINARY)[0] if is_fixture_play(other)]
    if any(other.record.ending == episode.record.ending for other in fixtures):
        return Blocked("contract.starts" if never_started(episode) else "contract.finishes")
    return None


def _variant_failure(case: Case, episode: Episode, message: str, exhibits: Iterable[Exhibit]) -> Outcome:
    # A variant that is also a roster is the fixture over again, so only the names can be at fault.
    if Kind.ROSTER in episode.record.kinds and episode.record.ending not in _NOT_THE_GAMES_DOING:
        return Blocked("variants.rosters")
    return _undecided(case, episode) or fail(
        message, crash_remedy(episode), location=_place(case, episode), episode=episode.name, exhibits=exhibits
    )


@check(
    "variants.start",
    "Every variant starts and shows a first frame",
    why="Certification plays only the fixture, and leagues play only the variants.",
    fix="Mend the variant's config, or the code that reads it, where the log points.",
    on=Episodes(Kind.VARIANT),
)
def start(case: Case, episode: Episode) -> Iterator[Outcome]:
    if _opened(episode):
        yield Seen()
    else:
        message = f"Variant {episode.record.variant} showed no frame: {ending_text(episode)}."
        yield _variant_failure(case, episode, message, [game_log(episode)])


@check(
    "variants.league",
    "The first variant plays to its end",
    why="A short fixture never reaches the code that a full-length game does.",
    fix="Mend the game where its log points. If it is only slow and quiet, raise --timeout-seconds.",
    on=Episodes(Kind.LEAGUE, beside=[Kind.ORDINARY]),
)
def league(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending == Ending.FINISHED:
        yield Seen()
    elif not _opened(episode):
        yield did_not_finish(episode)
    elif episode.record.ending == Ending.OUT_OF_TIME and (endless := _endless(case, episode)):
        yield endless
    else:
        message = f"In variant {episode.record.variant}, {ending_text(episode)}."
        yield _variant_failure(case, episode, message, ending_exhibits(episode))


def _endless(case: Case, episode: Episode) -> Outcome | None:
    """The control is the fixture, made longer by every number in which the variant's config differs."""
    fixture = first_of(case, Kind.ORDINARY) or first_of(case, Kind.SMOKE)
    if fixture is None or fixture.record.ending != Ending.FINISHED:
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
        location=_place(case, episode),
        episode=episode.name,
    )


@check(
    "variants.rosters",
    "The smallest and largest rosters play, under hosted names",
    why="A league may seat any number within the `tokens` bounds, and names its players in any script, at any length.",
    fix="Size the game from `tokens`, and treat names as any text. Narrow the bounds if a size is not supported.",
    on=Episodes(Kind.ROSTER),
)
def rosters(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if record.ending == Ending.FINISHED:
        yield Seen(f"A roster of {len(record.seats)} played.")
        return
    peers = [other for other in episodes_of(case, Kind.VARIANT, Kind.ROSTER)[0] if _explains(other, episode)]
    if peers:
        yield Unchecked(f"Episode {peers[0].name} fails in the same way.")
        return
    roster = counted(len(record.seats), "seat") + (" under hosted names" if record.hosted_names else "")
    undecided = None if record.made_up_roster and record.ending == Ending.PLAYER_CRASHED else _undecided(case, episode)
    yield undecided or (warn if record.made_up_roster else fail)(
        f"With {roster}, {ending_text(episode)}.",
        _ANY_SIZE if record.made_up_roster and never_started(episode) else crash_remedy(episode),
        location=_place(case, episode),
        episode=episode.name,
        exhibits=ending_exhibits(episode),
    )


def _explains(other: Episode, episode: Episode) -> bool:
    mine, theirs = episode.record, other.record
    if theirs.ending != mine.ending or other is episode or mine.ending in _NOT_THE_GAMES_DOING:
        return False
    if Kind.ROSTER not in theirs.kinds:
        return theirs.variant == mine.variant
    return mine.made_up_roster and not theirs.made_up_roster
