"""The configs and rosters that a league plays."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile

from coworld_author.analysis.causes import (
    crash_remedy,
    ending_exhibits,
    ending_text,
    game_log,
    never_joined,
    player_remedy,
    seat_log,
)
from coworld_author.analysis.episode_diff import action_times
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.seed_faults import failure_of
from coworld_author.analysis.topics import MOST_GREETINGS
from coworld_author.checks.contract.lifecycle import is_fixture_play, never_started
from coworld_author.checks.variants.unfinished import place_of, was_measured, why_unfinished
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.episode import seat_log as log_name
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    SLOW_PLAYERS,
    Episodes,
    acted,
    did_not_finish,
    episodes_of,
    first_of,
    was_wrongly_refused,
)
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_NOT_THE_GAMES_DOING = (Ending.OUT_OF_TIME, Ending.PLAYER_CRASHED)
_FRAMES_TO_ANSWER = 3
_ANY_SIZE = "A league may seat this many. Accept the roster, narrow the `tokens` bounds, or add a variant of this size."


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
    place, remedy = place_of(case, episode), crash_remedy(episode)
    return _undecided(case, episode) or fail(
        message + _seed_text(episode), remedy, location=place, episode=episode.name, exhibits=exhibits
    )


def _seed_text(episode: Episode) -> str:
    return "" if episode.record.seed is None else f" The seed was {episode.record.seed}."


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
    elif episode.record.ending == Ending.OPENED:
        yield Unchecked(f"Variant {episode.record.variant} was stopped before it had shown a frame.")
    elif not any(other.record.variant == episode.record.variant for other in _alike_before(case, episode)):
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
    elif episode.record.ending == Ending.OUT_OF_TIME:
        yield why_unfinished(case, episode)
    else:
        message = f"In variant {episode.record.variant}, {ending_text(episode)}."
        yield _variant_failure(case, episode, message, ending_exhibits(episode))


@check(
    "variants.play",
    "Every baseline acts in the other variants, and the longest variant plays to its end",
    why="A variant's own rules and frames are reached only once its seats act, and some only late in a long game.",
    fix="Mend the game where its log points, or the baseline if it does not know this variant's frames.",
    on=Episodes(Kind.VARIANT, beside=[Kind.ORDINARY]),
)
def play(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if record.ending in (Ending.FINISHED, Ending.OPENED, Ending.OUT_OF_TIME) and _opened(episode):
        yield from _baselines(case, episode)
    if Kind.LEAGUE in record.kinds or record.ending == Ending.FINISHED:
        return
    if record.ending == Ending.PLAYER_CRASHED and not never_joined(episode):
        yield Blocked("players.exit")
    elif not _opened(episode):
        yield did_not_finish(episode)
    elif record.ending == Ending.OUT_OF_TIME or (record.ending == Ending.OPENED and was_measured(episode)):
        yield why_unfinished(case, episode)
    elif record.ending == Ending.OPENED:
        yield Seen()
    elif record.ending == Ending.STALLED and (wait := _longer_wait(case, episode)):
        yield Unchecked(f"Variant {record.variant} may be waiting out {wait}; raise --timeout-seconds.")
    elif earlier := _alike_before(case, episode):
        yield Blocked("variants.league") if Kind.LEAGUE in earlier[0].record.kinds else did_not_finish(episode)
    else:
        message = f"In variant {record.variant}, {ending_text(episode)}."
        yield _variant_failure(case, episode, message, ending_exhibits(episode))


def _alike_before(case: Case, episode: Episode) -> list[Episode]:
    """The variants that fail in the same way and are reported instead, in the manifest's order."""
    failure, ids = failure_of(episode), [variant.id for variant in case.manifest.variants]
    played = [each for each in episodes_of(case, Kind.VARIANT)[0] if each.record.variant in ids]
    played.sort(key=lambda each: (ids.index(each.record.variant or ""), each.name))
    alike = (each for each in takewhile(lambda each: each is not episode, played) if _opened(each) == _opened(episode))
    if failure is None:
        return []
    return [
        e for e in alike if failure_of(e) == failure and (failure.trace or e.record.variant == episode.record.variant)
    ]


def _longer_wait(case: Case, episode: Episode) -> str | None:
    record = episode.record
    quiet = (record.ended_at or record.seconds) - (record.last_progress_at or 0)
    return next((key for key, seconds in case.profile.other_waits(episode.config).items() if seconds > quiet), None)


def _baselines(case: Case, episode: Episode) -> Iterator[Outcome]:
    """The control is the fixture: a player that acts there again and again should act in a variant too."""
    record, fixture = episode.record, first_of(case, Kind.ORDINARY)
    for player in dict.fromkeys(seat.player for seat in record.seats):
        seats = [seat for seat in record.seats if seat.player == player]
        sockets = [seat.traffic for seat in seats if seat.traffic and seat.traffic.connected_at is not None]
        usual = [seat for seat in fixture.record.seats if seat.player == player] if fixture else []
        needed = [count for seat in usual if fixture and (count := _frames_before_acting(case, fixture, seat.slot))]
        if case.game_hosted and record.ending != Ending.FINISHED:
            yield from _crash_in_the_game(case, episode, seats)
        elif not needed or any(acted(case, episode, seat) for seat in seats):
            yield Seen()
        elif any(seat.program and seat.program.crashed for seat in seats):
            yield Blocked("players.exit")
        elif any(traffic.received >= 2 * max(needed) + _FRAMES_TO_ANSWER for traffic in sockets) or (
            record.ending != Ending.FINISHED and any(traffic.closed_by == "seat" for traffic in sockets)
        ):
            yield warn(
                f"Player {player} acts in the fixture, and never acted in variant {record.variant}.",
                "Teach the baseline this variant's frames, and have it log those that it cannot read.",
                location=place_of(case, episode),
                episode=episode.name,
                slot=seats[0].slot,
                exhibits=[seat_log(episode, seats[0].slot)],
            )
        elif record.ending == Ending.FINISHED:
            yield Seen(f"Variant {record.variant} ended before player {player} had a turn.")
        else:
            yield Unchecked(f"Variant {record.variant} was stopped before player {player} had acted.")


def _frames_before_acting(case: Case, fixture: Episode, slot: int) -> int | None:
    """The most frames that a seat let pass without an action. None for one that only registers."""
    times = action_times(fixture, slot, case.profile)
    if len(times) <= MOST_GREETINGS:
        return None
    shown = (frame.at for frame in fixture.frames(seat_frames(slot)) if frame.sender == "game")
    return max(Counter(bisect_left(times, at) for at in shown).values(), default=1)


def _crash_in_the_game(case: Case, episode: Episode, seats: list[SeatRecord]) -> Iterator[Outcome]:
    """A game that is stopped writes no status for its players, so only their logs can tell."""

    def dying_words(played: Episode, slot: int) -> list[str]:
        return [crash.summary for crash in find_crashes(played.log(log_name(slot)))[-1:] if crash.is_last_word]

    fixture = first_of(case, Kind.ORDINARY)
    known = [words for seat in fixture.record.seats for words in dying_words(fixture, seat.slot)] if fixture else []
    for seat in seats:
        if any(words not in known for words in dying_words(episode, seat.slot)):
            message = f"In variant {episode.record.variant}, the log of player {seat.player} ends with a crash."
            remedy, log = player_remedy(episode, seat), seat_log(episode, seat.slot)
            yield warn(message, remedy, episode=episode.name, slot=seat.slot, exhibits=[log])
            return
    yield Seen()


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
        f"With {roster}, {ending_text(episode)}.{_seed_text(episode)}",
        _ANY_SIZE if record.made_up_roster and never_started(episode) else crash_remedy(episode),
        location=place_of(case, episode),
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
