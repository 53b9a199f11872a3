"""Crashes and lost turns that show only in the logs of episodes that finished."""

import re
from collections.abc import Iterable, Iterator

from coworld_author.analysis.causes import read_player_status, trace_remedy
from coworld_author.analysis.logs import Crash, count_trouble, find_crashes
from coworld_author.analysis.lost_turns import Trouble, logged_trouble, turns_played
from coworld_author.analysis.model_logs import model_calls
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import OWNED_SEATS, hosted_side
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.model_fallbacks import Excuse, excuse_for
from coworld_author.judge.played import PLAYING, EveryEpisode, episodes_of, has_wrong_moves, is_ordinary, once_per_case
from coworld_author.judge.rules_errors import (
    RULES_AT_FAULT,
    cause_of,
    has_only_the_baselines_moves,
    is_laid_on_the_rules,
    met_a_rules_error,
    rules_errors,
)
from coworld_author.judge.wording import sentences
from coworld_author.manifest.text import counted, printable
from coworld_author.report.record import Exhibit

_REPEATED = 3
_HARMFUL_SHARE = 0.1
_MANY = 10
_MOST_SHOWN = 3
_LOST_CONNECTION = re.compile(r"ConnectionClosed|ConnectionReset|EOFError|TimeoutError|did not receive a valid HTTP")
_IF_EXPECTED = "If it is expected, log one line instead of a trace."
_NOTHING_LOGGED = "The game and its players logged nothing."


def _logs(episode: Episode) -> Iterator[tuple[str, int | None, str]]:
    """Each log whose program was sound and ended by itself; a crash is reported where the exit is judged."""
    record = episode.record
    if not record.game.crashed:
        yield "The game's log", None, episode.game_log()
    statuses = read_player_status(episode).seats
    for seat in record.seats if is_ordinary(episode) else ():
        status = statuses.get(seat.slot)
        failed = (seat.program.crashed or seat.program.stopped_by_us) if seat.program else status and status.exit_code
        if not failed:
            yield f"The log of player {seat.player}", seat.slot, episode.log(names.seat_log(seat.slot))


def _is_known_to_have_exited(episode: Episode, slot: int) -> bool:
    status = read_player_status(episode).seats.get(slot)
    return episode.record.seats[slot].program is not None or (status is not None and status.exit_code is not None)


def missing_hosted_logs(episode: Episode) -> Iterator[Unchecked]:
    """The logs that the caller may read, and that the platform did not hand over."""
    if episode.record.origin != "hosted":
        return
    side = hosted_side(episode)
    wanted = {names.GAME_STDOUT: "A game log", **{names.seat_log(slot): "A log of yours" for slot in side.owned}}
    for name, whose in wanted.items():
        if gap := side.gaps.get(name):
            yield Unchecked(f"{whose} could not be had: {gap.cause}.")
    if gap := side.gaps.get(OWNED_SEATS):
        yield Unchecked(f"The list of your seats' logs could not be had: {gap.cause}.")
    if names.GAME_STDOUT not in side.gaps and not episode.game_log().strip():
        yield Unchecked("A game log is empty, which shows nothing; have the game log how an episode went.")


def _kinds_of(crashes: Iterable[Crash]) -> dict[str, Crash]:
    """The first of each kind. Digits vary between repeats of one fault."""
    kinds: dict[str, Crash] = {}
    for crash in crashes:
        kinds.setdefault(re.sub(r"\d+", "", crash.summary), crash)
    return kinds


def _is_a_lost_handshake(crash: Crash) -> bool:
    """A library logs this, in none of the game's code, when a probe leaves early or is slow on a busy machine."""
    return crash.place is None and "handshake" in crash.text and bool(_LOST_CONNECTION.search(crash.summary))


@once_per_case
def _known_before_wrong_moves(case: Case) -> set[str]:
    """The kinds and places of the crashes in the game's log that need no changed action."""
    plainer = (each for each in _finished(case) if not has_wrong_moves(each))
    crashes = [crash for each in plainer for crash in find_crashes(each.game_log())]
    return {*_kinds_of(crashes), *(crash.place for crash in crashes if crash.place)}


@once_per_case
def _first_crash_on_a_wrong_move(case: Case) -> list[str]:
    """Wrong moves try one handler in hundreds of ways, over several episodes, and one guard answers them all."""
    known = _known_before_wrong_moves(case)
    for episode in sorted(filter(has_wrong_moves, _finished(case)), key=lambda each: each.name):
        for kind, crash in _kinds_of(find_crashes(episode.game_log())).items():
            if known.isdisjoint((kind, crash.place)):
                return [kind]
    return []


def _finished(case: Case) -> list[Episode]:
    played = episodes_of(case)[0]
    return [each for each in played if each.record.ending == Ending.FINISHED and not each.record.game.crashed]


@check(
    "logs.exceptions",
    "Logs hold no unhandled exception or panic",
    why="A server that survives a crash in one handler can lose a seat or a viewer without failing the episode. "
    "That warns. The check fails when the rules raise an exception on the baselines' own moves. Two things show that: "
    "the game logs `error in the game's rules` on the line before the trace, or one programming error, such as a "
    "TypeError, repeats while seats lose turns.",
    fix=f"Handle the case that the trace shows. {_IF_EXPECTED}",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE),
)
def exceptions(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    yield from missing_hosted_logs(episode)
    for whose, slot, log in _logs(episode):
        crashes = find_crashes(log)
        if slot is not None and crashes and crashes[-1].is_last_word and not _is_known_to_have_exited(episode, slot):
            continue
        if slot is None:
            yield from _errors_in_the_rules(case, episode, crashes)
            crashes = [crash for crash in crashes if cause_of(crash) not in rules_errors(case)]
        kinds = _kinds_of(crash for crash in crashes if not _is_a_lost_handshake(crash))
        # A broken seat tries one handler in several ways, which is one fault.
        shown = list(kinds.values())[: _MOST_SHOWN if is_ordinary(episode) else 1]
        if has_wrong_moves(episode):
            shown = [kinds[kind] for kind in _first_crash_on_a_wrong_move(case) if kind in kinds]
        label = whose + (f", which has {len(kinds)} kinds of crash" if len(kinds) > len(shown) else "")
        for crash in shown:
            if slot is None and is_laid_on_the_rules(crash):
                yield _error_on_an_odd_move(episode, crash, label)
                continue
            yield warn(
                f"{whose} has a {crash.runtime} crash: {crash.summary}",
                sentences(trace_remedy("game" if slot is None else "player", crash), _IF_EXPECTED)
                if crash.place
                else "",
                episode=episode.name,
                slot=slot,
                exhibits=[Exhibit(label=label, text=crash.text)],
            )
        yield Seen() if log.strip() else Skip(_NOTHING_LOGGED)


def _errors_in_the_rules(case: Case, episode: Episode, crashes: list[Crash]) -> Iterator[Outcome]:
    causes = set(map(cause_of, crashes)) if has_only_the_baselines_moves(episode) else set()
    for cause, first in list(rules_errors(case).items())[:_MOST_SHOWN]:
        if cause in causes:
            yield fail(
                f"The game's rules raised an exception on a baseline's move: {first.summary}",
                f"{_mend_the_rules(first)} The game played on, but the move was lost.",
                episode=episode.name,
                exhibits=[Exhibit(label="The game's log", text=first.text)],
            )


def _error_on_an_odd_move(episode: Episode, crash: Crash, label: str) -> Outcome:
    return warn(
        f"The game's rules raised an exception on a seat's move, and the game played on: {crash.summary}",
        f"{_mend_the_rules(crash)} If the move is illegal, refuse it, and tell the seat why.",
        episode=episode.name,
        exhibits=[Exhibit(label=label, text=crash.text)],
    )


def _mend_the_rules(crash: Crash) -> str:
    return printable(f"Mend the rules at {crash.place}." if crash.place else "Mend the rules.")


@check(
    "logs.timeouts",
    "Players play without repeated timeouts or fallbacks",
    why="A game that acts for a seat again and again still ends with scores, but they are not that player's. "
    "This warns when a log reports them for a tenth of a seat's turns.",
    fix="Find why the player's actions are late or refused.",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE),
)
def timeouts(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED or not is_ordinary(episode):
        return
    if episode.record.origin == "hosted" and model_calls(episode, case.profile).troubled:
        yield Blocked("hosted.model")  # Trouble with the model would explain timeouts and fallbacks.
        return
    if met_a_rules_error(case, episode):
        yield RULES_AT_FAULT
        return
    yield from missing_hosted_logs(episode)
    for whose, slot, log in _logs(episode):
        own, excused = _trouble_lines(case, episode, log, slot)
        for excuse, lines in excused.items():
            if (trouble := _worst(case, episode, lines, slot)) and is_harmful(trouble):
                yield _because_of_the_model(episode, whose, slot, trouble, excuse)
        if trouble := _worst(case, episode, own, slot):
            yield _judge_trouble(episode, whose, slot, trouble)
            if slot is None and is_harmful(trouble):
                return  # The players' logs would tell of the same turns.
        yield Seen() if log.strip() else Skip(_NOTHING_LOGGED)


def _trouble_lines(
    case: Case, episode: Episode, log: str, slot: int | None
) -> tuple[list[str], dict[Excuse, list[str]]]:
    """The lines that report lost turns: those that are a player's own doing, and those that a model explains."""
    own, excused = list[str](), dict[Excuse, list[str]]()
    lines = count_trouble(log, case.profile)[1]
    if not lines or episode.record.origin == "hosted":
        return lines, excused
    explain = excuse_for(case, episode, slot)
    for line in lines:
        (excused.setdefault(excuse, []) if (excuse := explain(line)) else own).append(line)
    return own, excused


def _because_of_the_model(episode: Episode, whose: str, slot: int | None, trouble: Trouble, excuse: Excuse) -> Outcome:
    if excuse in (Excuse.REFUSED, Excuse.UNREACHED):
        return Seen(f"{whose} reports {trouble.kind}s that come from having no model: see {excuse.value}.")
    if excuse == Excuse.REAL_REPLIES:
        return warn(
            f"{whose} reports repeated {trouble.kind}s, although a real model answered.",
            "Read the replies in the transcript. Say in the prompt what a legal move is, or ask for a JSON schema.",
            episode=episode.name,
            slot=slot,
            exhibits=[Exhibit(label="The first lines", text=_first_lines(trouble))],
        )
    return Seen("Falling back from a rehearsal's model, which may be absent or give no legal move, is not counted.")


def _first_lines(trouble: Trouble) -> str:
    return "\n".join(line[:300] for line in trouble.lines[:5])


def worst_trouble(case: Case, episode: Episode, log: str, slot: int | None) -> Trouble | None:
    """The most that a log reports of the turns that one seat lost by its own doing. `slot` is None for the game's."""
    return _worst(case, episode, _trouble_lines(case, episode, log, slot)[0], slot)


def _worst(case: Case, episode: Episode, lines: list[str], slot: int | None) -> Trouble | None:
    record = episode.record
    if not lines:
        return None
    peers = [other for other in episodes_of(case, Kind.ORDINARY)[0] if other.record.variant == record.variant]
    seats = len(record.seats) if slot is None else 1
    found = logged_trouble(lines, case.profile, turns_played(episode, peers), seats)
    return max(found, key=lambda trouble: (is_harmful(trouble), trouble.count), default=None)


def is_harmful(trouble: Trouble) -> bool:
    if trouble.turns is None:
        return trouble.count >= _MANY
    return trouble.count >= max(_REPEATED, _HARMFUL_SHARE * trouble.turns)


def _judge_trouble(episode: Episode, whose: str, slot: int | None, trouble: Trouble) -> Outcome:
    tally = counted(trouble.count, trouble.kind)
    if trouble.turns:
        tally += f" in about {counted(trouble.turns, 'turn')}"
    if is_harmful(trouble):
        exhibit = Exhibit(label=f"{tally}; the first lines", text=_first_lines(trouble))
        return warn(f"{whose} reports repeated {trouble.kind}s.", episode=episode.name, slot=slot, exhibits=[exhibit])
    if trouble.count < _REPEATED:
        return Seen()
    if trouble.turns is None:
        return Unchecked(f"{whose} reports {tally}, and nothing says in how many turns; have the game log that.")
    return Seen(f"{whose} reports {tally}.")
