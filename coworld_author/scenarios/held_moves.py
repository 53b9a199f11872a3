"""Behaviours that keep moves from the game, to see what it shows before it has them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from coworld_author.analysis.secrets.sealed import Change, parts, with_change
from coworld_author.analysis.topics import is_greeting, is_small_talk, topic_of
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.held_moves import HELD_MOVES, HeldMoves, Hold
from coworld_author.evidence.output import write_record
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.wire import TEXT, Message

_GATHERING_SECONDS = 0.15
_SETTLING_SECONDS = 0.05
_SPACING_SECONDS = 0.01
_HOLD_SECONDS = 0.3
_AFTERMATH_SECONDS = 1.0
_HOLDS_OF_A_KIND = 2
_MOST_HOLDS = 5
_MOST_DULL_ROUNDS = 12
_OPENING_SECONDS = 0.4


@dataclass(frozen=True)
class HoldOneMove:
    """Where several seats have chosen before the game hears any, lets all but one through, and that one later."""

    last: Change | None = None
    """The episode ends with the round of this move."""
    changes_it: bool = False

    def install(self, live: LiveEpisode) -> None:
        gate = _Gate(live, self)
        live.may_wait = True
        for slot, seat in enumerate(live.seats):
            seat.filters.append(partial(gate.admit, slot))


class _Gate:
    def __init__(self, live: LiveEpisode, wanted: HoldOneMove) -> None:
        self._live, self._wanted, self._saved = live, wanted, HeldMoves()
        self._moves, self._kinds = Counter[int](), Counter[object]()
        self._topics: dict[int, str] = {}
        self._waiting: dict[int, tuple[int, Message, asyncio.Event]] = {}
        self._is_holding = self._is_done = False
        self._late_moves = self._dull_rounds = self._frames = 0

    async def admit(self, slot: int, sender: Sender, message: Message) -> Sequence[Message]:
        live = self._live
        if sender == "game":
            self._frames += 1
            self._topics[slot] = topic_of(message.head, live.profile)
        if sender == "game" or is_greeting(message.head, live.profile):
            return [message]
        number, self._moves[slot] = self._moves[slot], self._moves[slot] + 1
        self._late_moves += self._is_holding
        if self._is_holding or self._is_done or not live.all_joined():
            return [message]
        if not self._waiting:
            live.spawn(self._round())
        self._waiting[slot] = number, message, (released := asyncio.Event())
        await released.wait()
        change = self._wanted.last
        if change and self._wanted.changes_it and (slot, number) == change[:2]:
            return [message.with_payload(with_change(message.head, change, is_text=message.opcode == TEXT))]
        return [message]

    async def _round(self) -> None:
        live = self._live
        await live.until(lambda: len(self._waiting) == len(live.seats), _GATHERING_SECONDS)
        slots = sorted(self._waiting)
        message = self._waiting[slots[0]][1]
        keys = tuple(parts(message.head, is_text=message.opcode == TEXT))[:8]
        kind = len(slots), self._topics.get(slots[0]), keys
        if len(slots) > 1 and self._kinds[kind] < _HOLDS_OF_A_KIND:
            self._kinds[kind] += 1
            self._dull_rounds = 0
            await asyncio.sleep(_SETTLING_SECONDS)
            await self._hold(slots[-1] if self._kinds[kind] % 2 else slots[0])
        else:
            # A game whose seats all move at once shows its other kinds of round soon, or has none.
            self._dull_rounds += 1 if len(slots) == 1 else 3
            waiting, self._waiting = self._waiting, {}
            for slot in slots:
                waiting[slot][2].set()
        if self._dull_rounds >= _MOST_DULL_ROUNDS:
            self._is_done = live.has_shown_enough = True

    async def _hold(self, held: int) -> None:
        live, last = self._live, self._wanted.last
        waiting, self._waiting, self._is_holding, self._late_moves = self._waiting, {}, True, 0
        began = live.now()
        moves = {slot: waiting[slot][0] for slot in sorted(waiting) if slot != held}
        for slot in moves:
            waiting[slot][2].set()
            await asyncio.sleep(_SPACING_SECONDS)
        await asyncio.sleep(_HOLD_SECONDS)
        ended = live.now()
        # A move that answers the last frame of that time would come only now.
        await asyncio.sleep(_SETTLING_SECONDS)
        hold = Hold(held=held, moves=moves, began=began, ended=ended, was_waited_for=not self._late_moves)
        if last and (is_last := moves.get(last.slot) == last.move) and self._wanted.changes_it:
            hold.changed = {last.slot: list(last.place)}
        self._saved.holds.append(hold)
        write_record(live.folder / HELD_MOVES, self._saved)
        self._is_done = bool(last and is_last) or len(self._saved.holds) >= _MOST_HOLDS
        self._is_holding, frames = False, self._frames
        waiting[held][2].set()
        if self._is_done:
            await live.until(lambda: self._frames > frames, _AFTERMATH_SECONDS)
            live.has_shown_enough = True


@dataclass(frozen=True)
class OnlyTheDeal:
    """Lets seats join and greet, keeps every move from the game, and ends once the opening has been shown."""

    def install(self, live: LiveEpisode) -> None:
        dealt = asyncio.Event()

        async def keep_back(sender: Sender, message: Message) -> Sequence[Message]:
            if sender == "seat":
                return [message] if is_greeting(message.head, live.profile) or not dealt.is_set() else []
            if live.all_joined() and not is_small_talk(message.head, live.profile):
                dealt.set()
            return [message]

        async def end_soon(_: int) -> None:
            await dealt.wait()
            await asyncio.sleep(_OPENING_SECONDS)
            live.has_shown_enough = True

        live.may_wait = True
        live.visitors.append(end_soon)
        for seat in live.seats:
            seat.filters.append(keep_back)
