"""Holds the rules, judges actions and counts them. It knows no socket and no clock, so tests can play with it."""

import traceback
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from plumbing.interface import IllegalAction, Rules, Tally, View
from plumbing.wire import encode, log

MAX_SOURCES = 8
# Python's own text for these names only the code. Any other may quote what a seat wrote, and the log is public.
SAFE_TO_QUOTE = (AttributeError, NameError, IndexError, ZeroDivisionError, ImportError, RecursionError)


class Move(NamedTuple):
    """A legal action, and what its seat says chose it."""

    action: object
    source: str | None = None
    # The rules broke on what the seat sent, so this is their fallback, and no fault of the seat's.
    excused: bool = False


class Referee:
    def __init__(self, rules: Rules[Any], names: Sequence[str]) -> None:
        self.rules = rules
        self.turn = 0
        self.tally = Tally([0 for _ in names], [0 for _ in names], [{} for _ in names])
        self.events: list[View] = []
        self._falling_back: set[int] = set()
        self._logged: set[tuple[str, int | None]] = set()
        rules.meet_players(list(names))

    def judge(self, slot: int, action: object, source: str | None = None) -> Move:
        """Raises `IllegalAction`, and nothing else: a bug in `validate` must not cost everyone the episode."""
        try:
            return Move(_recordable(self.rules.validate(slot, action)), source)
        except IllegalAction:
            raise
        except Exception as error:
            self._log_once(error)
            return Move(self.rules.fallback(slot), excused=True)

    def step(self, moves: Mapping[int, Move]) -> dict[int, object]:
        """Play one turn, with the fallback for each mover that has no move, and return the actions played."""
        actions = {slot: self._counted(slot, moves.get(slot)) for slot in self.rules.to_move()}
        self.rules.step(actions)
        self.events += ({**event, "tick": self.turn} for event in self.rules.step_events())
        self.turn += 1
        if not self.rules.to_move():
            self.events.append({"kind": "end", "scores": list(self.rules.scores()), "tick": self.turn})
        return actions

    def results(self) -> View:
        own = {"scores": list(self.rules.scores()), "fallbacks": self.tally.fallbacks, "turns": self.turn}
        return {**own, **self.rules.extra_results(self.tally), **own}

    def _counted(self, slot: int, move: Move | None) -> object:
        if move is None:
            self.tally.fallbacks[slot] += 1
            # One event for a run of them, which on a clock may be thousands.
            if slot not in self._falling_back:
                self.events.append({"kind": "fallback", "agent": slot, "tick": self.turn})
            self._falling_back.add(slot)
            return self.rules.fallback(slot)
        self._falling_back.discard(slot)
        if not move.excused:
            self.tally.moves[slot] += 1
        sources = self.tally.sources[slot]
        if move.source and (move.source in sources or len(sources) < MAX_SOURCES):
            sources[move.source] = sources.get(move.source, 0) + 1
        return move.action

    def _log_once(self, error: Exception) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        place = (frames[-1].filename, frames[-1].lineno)
        if place not in self._logged:
            self._logged.add(place)
            last_line = _summary(error, frames[-1].line or "")
            log("error in the game's rules: validate raised an exception")
            log(f"Traceback (most recent call last):\n{''.join(frames.format())}{last_line}")


def _recordable(action: object) -> object:
    """Python reads NaN and 1e999 as numbers, which few rules expect and no replay can hold."""
    if type(action) in (int, str):
        return action
    try:
        encode(action)
    except (ValueError, RecursionError):
        raise IllegalAction("the action must be plain JSON, with finite numbers") from None
    return action


def _summary(error: Exception, code: str) -> str:
    # `getattr(self, action)` and `raise IndexError(action)` put a seat's words into even the safe ones.
    if type(error) in SAFE_TO_QUOTE and "raise" not in code and (getattr(error, "name", None) or "") in code:
        return f"{type(error).__name__}: {error}"
    return type(error).__name__
