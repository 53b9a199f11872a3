"""What a seat can do with messages that the game ought to refuse: stall it, play for a rival, or fill its memory."""

from collections.abc import Callable, Iterator
from functools import partial

from coworld_author.analysis.causes import crash_remedy, ending_exhibits, size_text
from coworld_author.analysis.harm import Symptom, bad_ending, hold_up_limit, was_seen_through
from coworld_author.analysis.pestering import (
    THEFTS_TO_BE_SURE,
    has_levelled_off,
    keeps_everything,
    longest_idle_time,
    turn_deadline,
)
from coworld_author.checks.seats.moves import blocked_by, examiner_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.pestering import PesteringRecord, Trial, pestering_record
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    NOT_ASKED_FOR,
    SLOW_PLAYERS,
    Together,
    did_not_finish,
    episodes_of,
    first_of,
    unless_game_hosted,
)
from coworld_author.report.record import Exhibit

_SITUATIONS: dict[Trial, str] = {
    "out-of-turn": "sent another seat's action",
    "drip": "kept sending refused messages on its turn",
    "flood": "sent thousands of large messages",
}
_CUT_SHORT = (Ending.OUT_OF_TIME, Ending.PLAYER_CRASHED)

_pestering_check = partial(
    check,
    on=Together(Kind.ORDINARY, Kind.SILENT, Kind.PESTERING),
    requires=["contract.starts"],
    capabilities={Capability.RELAY},
    unless=unless_game_hosted,
    compares=True,
)


def _judged(case: Case, trial: Trial, judge: Callable[[Case, Episode, PesteringRecord], Outcome]) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.PESTERING)
    found = [(each, record) for each in episodes if (record := pestering_record(each)) and trial in record.planned]
    if not found:
        yield from gaps or [NOT_ASKED_FOR]
    for episode, record in found:
        is_last = record.begun[-1:] == [trial]
        if episode.record.missed_the_window:
            yield SLOW_PLAYERS
        elif is_last and (crash := _crash(case, episode, record, trial)):
            yield crash
        elif isinstance(outcome := judge(case, episode, record), Skip) and not _had_its_chance(episode, record):
            yield did_not_finish(episode)
        else:
            yield outcome


def _had_its_chance(episode: Episode, record: PesteringRecord) -> bool:
    return bool(record.begun) and episode.record.ending not in _CUT_SHORT


def _crash(case: Case, episode: Episode, record: PesteringRecord, trial: Trial) -> Outcome | None:
    """Moves are kept back in these episodes, so a hang or a declared failure says nothing of the game."""
    harm, examiner, game = bad_ending(episode), examiner_of(case), episode.record.game
    if harm is None or harm.symptom != Symptom.CRASH:
        return None
    if shared := examiner.shared_with(harm, rejoined=True):
        return blocked_by(shared, harm)
    if any(failure.harm.symptom == Symptom.CRASH for failure in examiner.failures()):
        return Blocked("seats.wrong-moves")
    situation = f"When seat {record.slot} {_SITUATIONS[trial]}"
    if not game.out_of_memory:
        message, exhibits = f"{situation}, {harm.clause}.", ending_exhibits(episode)
        return fail(message, crash_remedy(episode), episode=episode.name, slot=record.slot, exhibits=exhibits)
    if not game.memory_limit_declared:
        return Unchecked(
            f"{situation}, the game was killed for memory, by a limit that it does not declare. "
            "Declare one in `resources.limits.memory`."
        )
    return fail(
        f"{situation}, the game was killed at its declared memory limit of {size_text(game.memory_limit or 0)}.",
        episode=episode.name,
        slot=record.slot,
        exhibits=_memory_use(record),
    )


@_pestering_check(
    "seats.stalling",
    "Refused messages do not keep a turn open",
    why="A player that retries a bad move for ever holds the episode until its time limit, and nothing is kept.",
    fix="Fix a turn's deadline when the turn begins, and let no message move it; or allow only a few retries.",
)
def stalling(case: Case) -> Iterator[Outcome]:
    return _judged(case, "drip", _stalling)


def _stalling(case: Case, episode: Episode, record: PesteringRecord) -> Outcome:
    if not record.drips:
        return Skip("The game was over before the seat had a turn to keep open.")
    drip, silent = record.drips[-1], first_of(case, Kind.SILENT)
    if not drip.outlasted:
        longest = max(each.held for each in record.drips)
        return Seen(f"While a seat kept sending refused messages, the others waited at most {longest:.1f} s.")
    if silent and (harm := bad_ending(silent)):
        return blocked_by(Kind.SILENT, harm)
    if silent is None or not was_seen_through(silent):
        return Unchecked("No episode with a silent seat was seen to its end, to show how long the game waits.")
    usual = max(longest_idle_time(silent, case.profile), turn_deadline(episode.config, case.profile))
    if drip.resumed_after is None and episode.record.ending in (Ending.FINISHED, Ending.DECLARED_FAILURE):
        return Skip("The other seats had no more moves to make.")
    # The limit has room for a deadline that came late in the silent seat's episode.
    if drip.resumed_after is None or drip.held < min(hold_up_limit(usual), 2 * usual + 1):
        return Skip("The other seats wait about as long beside a silent seat, so the wait says nothing.")
    figures = (
        f"No other seat could act for {drip.held:.0f} s, in which it sent {drip.sent} messages. One did "
        f"{drip.resumed_after:.1f} s after the last. Beside a silent seat they wait at most {usual:.1f} s."
    )
    # The game may have a longer limit of its own, which the drip did not reach.
    return warn(
        f"While seat {record.slot} kept sending refused messages, its turn did not end, which held up the other seats.",
        episode=episode.name,
        slot=record.slot,
        exhibits=[
            Exhibit(label="What was seen", text=figures),
            Exhibit(label="The messages", text="\n".join(drip.messages)),
        ],
    )


@_pestering_check(
    "seats.out-of-turn",
    "A seat cannot take another seat's turn",
    why="A game that checks an action, but not who sent it, lets an entrant play its rivals' turns.",
    fix="Take the seat from the connection, never from the message, and refuse an action from a seat that is not to "
    "move.",
)
def out_of_turn(case: Case) -> Iterator[Outcome]:
    return _judged(case, "out-of-turn", _out_of_turn)


def _out_of_turn(_: Case, episode: Episode, record: PesteringRecord) -> Outcome:
    thefts = record.thefts
    if record.moves_by_itself or not thefts:
        return Skip("The game was not seen to stand still for one seat's move.")
    if not thefts[-1].took_the_turn:
        return Seen(
            f"Seat {record.slot} sent the action that seat {thefts[-1].mover} was about to send, and it had no effect."
        )
    if len(thefts) < THEFTS_TO_BE_SURE:
        return Skip("The game was over too soon to try a second turn.")
    lines = (
        f"Seat {each.mover}'s turn stood still for {each.still_for:.1f} s, and ended {each.moved_after or 0:.2f} s "
        f"after seat {record.slot} sent {each.message}"
        for each in thefts
    )
    return warn(
        f"When seat {record.slot} sent the action that another seat was about to send, it took that seat's turn.",
        episode=episode.name,
        slot=record.slot,
        exhibits=[Exhibit(label="What was seen", text="\n".join(lines))],
    )


@_pestering_check(
    "seats.flood",
    "The game does not keep all that a seat sends",
    why="A game that stores or queues every refused message can be pushed past its memory limit by one seat.",
    fix="Keep only a count, or the start of the first few refused messages, and bound each seat's queue.",
)
def flood(case: Case) -> Iterator[Outcome]:
    return _judged(case, "flood", _flood)


def _flood(_: Case, episode: Episode, record: PesteringRecord) -> Outcome:
    seen = record.flood
    if seen is None or not seen.samples:
        return Skip("The game was over, or had closed the seat, before its memory could be measured.")
    sent = size_text(seen.samples[-1][0])
    if keeps_everything(seen):
        message = f"Seat {record.slot} sent {sent} of large messages, and the game's memory grew with every one."
        return warn(message, episode=episode.name, slot=record.slot, exhibits=_memory_use(record))
    if seen.was_cut_off and episode.record.ending != Ending.FINISHED:
        return Seen("The game stopped taking messages from a seat that flooded it with large ones.")
    if has_levelled_off(seen) or seen.paused_at:
        return Seen(f"A seat sent {sent} of large messages, and the game's memory did not keep pace.")
    return Skip("The game was over too soon to show whether it keeps what a seat sends.")


def _memory_use(record: PesteringRecord) -> list[Exhibit]:
    if record.flood is None or not record.flood.samples:
        return []
    (_, before), (sent, after) = record.flood.samples[0], record.flood.samples[-1]
    text = (
        f"It held {size_text(before)} before, and {size_text(after)} after {size_text(sent)} in messages of "
        f"{size_text(record.flood.message_size)}."
    )
    return [Exhibit(label="The game's memory", text=text)]
