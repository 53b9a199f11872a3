"""Finds exceptions in the game's rules that the game survived, so that no check blames a player for them."""

import re
from collections import Counter
from collections.abc import Iterator

from coworld_author.analysis.logs import Crash, count_trouble, find_crashes
from coworld_author.analysis.lost_turns import count_refusals, played_as_if_idle
from coworld_author.analysis.model_influence import was_advised
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case
from coworld_author.judge.model_use import model_uses
from coworld_author.judge.played import episodes_of, first_of, is_ordinary, once_per_case

RULES_AT_FAULT = Blocked("logs.exceptions")

# Any game may write this on the line before a trace. A generated one does.
_DECLARATION = "error in the game's rules"
# What a language raises at a slip in the code. KeyError and IndexError are left out, because looking a move up and
# catching one is a usual way to refuse it.
_SLIP = re.compile(
    r"\b(?:Attribute|Name|UnboundLocal|Type|ZeroDivision|Recursion|Reference)Error\b|Defect\]"
    r"|runtime error: |out of bounds|NullPointerException|OutOfBoundsException"
)
_REPEATED = 3
_A_SEAT_ONLY_DOES_LESS = {Kind.SILENT, Kind.ABSENT, Kind.DROPPED, Kind.LATE}


def is_laid_on_the_rules(crash: Crash) -> bool:
    """Whether the game itself says that its rules are at fault."""
    return _DECLARATION in crash.heading


def cause_of(crash: Crash) -> str:
    """The same for each repeat of one fault, though the values in its message vary."""
    return crash.place or re.sub(r"\d+", "", crash.summary)


@once_per_case
def rules_errors(case: Case) -> dict[str, Crash]:
    """The first trace of each exception that the baselines' own moves met, by its cause."""
    found: dict[str, Crash] = {}
    for episode in episodes_of(case)[0]:
        if has_only_the_baselines_moves(episode):
            for crash in _errors_in(case, episode):
                found.setdefault(cause_of(crash), crash)
    return found


def has_only_the_baselines_moves(episode: Episode) -> bool:
    """Whether the game finished, with no move that we, a model or a stranger's player made up."""
    record = episode.record
    # A crash that ends the game is reported with its exit.
    if record.origin == "hosted" or record.ending != Ending.FINISHED or record.game.crashed:
        return False
    if any(seat.scripted or was_advised(episode, seat.slot) for seat in record.seats):
        return False
    return is_ordinary(episode) or not _A_SEAT_ONLY_DOES_LESS.isdisjoint(record.kinds)


def met_a_rules_error(case: Case, episode: Episode) -> bool:
    known = rules_errors(case)
    return bool(known) and any(cause_of(crash) in known for crash in find_crashes(episode.game_log()))


def _errors_in(case: Case, episode: Episode) -> Iterator[Crash]:
    crashes = find_crashes(episode.game_log())
    yield from filter(is_laid_on_the_rules, crashes)
    slips = [crash for crash in crashes if crash.place and _SLIP.search(crash.summary)]
    counts = Counter(map(cause_of, slips))
    repeated = [crash for crash in slips if counts[cause_of(crash)] >= _REPEATED]
    # Beside a broken seat, a sound game loses turns too.
    if repeated and is_ordinary(episode) and not _may_log_traces_of_others(case) and _seats_lost_turns(case, episode):
        yield from repeated


def _may_log_traces_of_others(case: Case) -> bool:
    """A sound game may log the trace of a player's file that it runs, or of a model call that it falls back from."""
    return case.game_hosted or any(use.called or use.has_hint or use.provider_hosts for use in model_uses(case))


def _seats_lost_turns(case: Case, episode: Episode) -> bool:
    logged = count_trouble(episode.game_log(), case.profile)[0]
    if max(logged["fallback"], logged["refusal"]) >= _REPEATED:
        return True
    idle = first_of(case, Kind.SILENT)
    slots = [seat.slot for seat in episode.record.seats if seat.traffic]
    if sum(count_refusals(episode, slot, case.profile, idle).refused for slot in slots) >= _REPEATED:
        return True
    return idle is not None and any(played_as_if_idle(episode, slot, idle, case.profile) for slot in slots)
