"""Sorts the calls that broke one of the sidecar's fixed rules into the made good and the lost."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coworld_author.analysis.model_reach import Program
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import ModelCall, Rule, calls_of

ALWAYS_REFUSED = frozenset(Rule) - {Rule.RATE_LIMIT, Rule.SPEND_LIMIT}

_SAME_WORDS = 0.8
_CALLS_TO_A_RETRY = 8
_MOST_REFUSALS = 200


class Refused(NamedTuple):
    episode: Episode
    call: ModelCall


@dataclass
class Refusals:
    """One program's calls that broke one rule, in all episodes."""

    program: Program
    rule: Rule
    made_good: int = 0
    lost: list[Refused] = field(default_factory=list)
    last_words: list[Refused] = field(default_factory=list)
    """Their caller made no other call, perhaps only because the episode ended."""

    @property
    def harmful(self) -> list[Refused]:
        """Empty for a program that probes, and then gets its answer another way."""
        if self.made_good > len(self.lost):
            return []
        return self.lost + self.last_words


def refusals_of(episodes: Iterable[Episode]) -> list[Refusals]:
    found: dict[tuple[Program, Rule], Refusals] = {}
    for episode in episodes:
        calls = calls_of(episode)
        refused = [(index, call, call.broke) for index, call in enumerate(calls) if call.broke in ALWAYS_REFUSED]
        for index, call, rule in refused[:_MOST_REFUSALS]:
            program = episode.record.player_at(call.caller)
            refusals = found.setdefault((program, rule), Refusals(program, rule))
            earlier, later = (
                [other for other in part if other.caller == call.caller] for part in (calls[:index], calls[index + 1 :])
            )
            if _was_a_probe(call, earlier, later) or _was_asked_again(call, later):
                refusals.made_good += 1
            else:
                (refusals.lost if later else refusals.last_words).append(Refused(episode, call))
    return list(found.values())


def _was_let_through(call: ModelCall) -> bool:
    return call.broke not in ALWAYS_REFUSED


def _was_a_probe(call: ModelCall, earlier: Sequence[ModelCall], later: Sequence[ModelCall]) -> bool:
    """It came before any call that worked, and once one had, the caller never broke that rule again."""
    if call.broke == Rule.SLOT_HEADER or any(_was_let_through(each) for each in earlier if each.seat == call.seat):
        return False
    own = [each for each in later if call.seat in (None, each.seat)]
    worked = next((index for index, each in enumerate(own) if _was_let_through(each)), None)
    return worked is not None and all(each.broke != call.broke for each in own[worked:])


def _was_asked_again(call: ModelCall, later: Sequence[ModelCall]) -> bool:
    """The prompt of a call to an unknown route may be unreadable, and then any call for its seat will do."""
    words = _words(call.prompt)
    retries = [each for each in later if each.seat == call.seat and _was_let_through(each)][:_CALLS_TO_A_RETRY]
    return any(len(words & _words(each.prompt)) >= _SAME_WORDS * len(words) for each in retries)


def _words(prompt: str) -> set[str]:
    return set(re.findall(r"\w+", prompt)) - {"user", "system"}
