"""Seats whose real actions are changed in the relay, whoever plays them."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from coworld_author.analysis.actions import Action
from coworld_author.analysis.topics import is_greeting, is_small_talk, topic_of
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.terms import Role
from coworld_author.evidence.wrong_moves import MOVES_RECORD, TIMINGS, Change, MovesRecord, SentChange, Usual
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.wire import Message
from coworld_author.scenarios.connections import Caller, as_action, as_message, safely_changed, safely_shown

# A game that takes a changed action moves on within this time, unless it waits for another seat.
_ANSWER_SECONDS = 0.08
_GAP_SECONDS = 0.02
_VOLLEY_SECONDS = 0.2
_BLAME_SECONDS = 1.0
_LATEST_SECONDS = 2.5
_FLOOD_BYTES = 2 * 2**20
_FLOOD_BATCH = 100


@dataclass(frozen=True)
class WrongMoves:
    """On each turn a seat sends its next changes, and then its real action, unless the game has moved on."""

    changes: tuple[Change, ...] = field(repr=False)
    turns: Mapping[tuple[int, str], int] = field(default_factory=dict, repr=False)
    """How many messages of each shape a seat is expected to send, over which its changes are spread."""
    origin: str | None = None
    control: bool = False
    """Nothing is changed."""
    withheld: bool = False
    """In a control: the seat sends nothing on those turns, as it may have seemed to do."""
    usual: Usual = field(default_factory=Usual, repr=False)

    def install(self, live: LiveEpisode) -> None:
        record = MovesRecord(planned=len(self.changes), origin=self.origin, is_control=self.control, usual=self.usual)
        live.save_at_the_end(MOVES_RECORD, record)
        for slot in sorted({change.slot for change in self.changes}):
            seat = _WrongSeat(live, slot, self, record)
            live.break_seat(slot, Role.WRONG_MOVES).filters.append(seat.filter)
            if any(change.how == "out-of-turn" for change in seat.unsent):
                for other in live.seats:
                    if other.record.slot != slot:
                        other.filters.insert(0, partial(seat.butt_in, other.record.slot))


class _WrongSeat:
    def __init__(self, live: LiveEpisode, slot: int, plan: WrongMoves, record: MovesRecord) -> None:
        self._live, self._slot, self._plan, self._record = live, slot, plan, record
        self.unsent = [change for change in plan.changes if change.slot == slot]
        self._caller = Caller(live, slot, self._should_come_back)
        self._counts, self._first = Counter[str](), dict[str, Action]()
        self._asked_with: str | None = None
        """The topic of the game's latest frame."""
        self._heard = Counter[str | None]()
        self._news = asyncio.Event()
        self._wrong_at = -math.inf

    def _should_come_back(self) -> bool:
        """Only if the game hung up over a change, and not because it has ended."""
        expected = sum(count for (slot, _), count in self._plan.turns.items() if slot == self._slot)
        is_blamed, self._wrong_at = self._live.now() - self._wrong_at < _BLAME_SECONDS, -math.inf
        comes_back = is_blamed and not 1 < expected <= self._counts[""]
        self._record.rejoins += comes_back
        return comes_back

    async def filter(self, sender: Sender, message: Message) -> Sequence[Message]:
        if sender == "game":
            await self._hear(message)
            return [message]
        is_greeting = self._caller.note(message)
        if message.size > len(message.head):
            return [message]
        action = as_action(message)
        shapes = action.shapes(self._live.profile)
        goes_too = await self._take_turn(action, shapes) or is_greeting
        self._counts.update(["", *shapes])
        self._first.setdefault(shapes[-1], action)
        if goes_too:
            await self._caller.say(message)
        return []

    async def _hear(self, message: Message) -> None:
        if not is_small_talk(message.head, self._live.profile):
            self._asked_with = topic_of(message.head, self._live.profile)
            self._heard[self._asked_with] += 1
            self._caller.has_heard = True
            self._news.set()
        for change in [change for change in self.unsent if change.how == "early"]:
            self.unsent.remove(change)
            if not self._plan.control and (early := _written_in(change, self._live.tokens[self._slot])):
                await self._send(change, early, early)

    async def butt_in(self, other: int, sender: Sender, message: Message) -> Sequence[Message]:
        """Sends another seat's action just before that seat does, which is the time when it would be valid."""
        change = next((change for change in self.unsent if change.how == "out-of-turn"), None)
        live = self._live
        if change and sender == "seat" and live.seats[other].sent and not is_greeting(message.head, live.profile):
            self.unsent.remove(change)
            own = message.head.replace(live.tokens[other].encode(), live.tokens[self._slot].encode())
            if not self._plan.control:
                action = as_action(message.with_payload(own))
                await self._send(change, action, action)
                await asyncio.sleep(_GAP_SECONDS)
        return [message]

    def _due(self, shapes: Sequence[str]) -> tuple[list[Change], list[Change]]:
        """This turn's edits, the most telling first, and its timings."""
        edits, timings = list[Change](), list[Change]()
        for shape in shapes:
            number = self._counts[shape]
            own = [each for each in self.unsent if each.shape == shape and each.how not in ("early", "out-of-turn")]
            due = [each for each in own if each.at is not None and each.at <= number]
            free = [each for each in own if each.at is None]
            # What is sent on the last turn may come after the end.
            share = math.ceil(len(free) / max(1, self._plan.turns.get((self._slot, shape), 1) - 1 - number))
            due += free[:1] + free[1:][::-1][: share - 1]
            edits += [each for each in due if each.how not in TIMINGS]
            timings += [each for each in due if each.how in TIMINGS]
        return edits, timings

    async def _take_turn(self, action: Action, shapes: Sequence[str]) -> bool:
        """Return whether the real action is still to be sent."""
        edits, timings = self._due(shapes)
        if self._plan.control:
            self.unsent = [each for each in self.unsent if each not in (*edits, *timings)]
            return not (self._plan.withheld and (edits or timings))
        topic = self._asked_with
        asked, led = self._heard[topic], True

        async def moves_on(seconds: float) -> bool:
            return await self._until_asked_again(topic, asked, seconds)

        is_last_chance = any(self._is_last_chance(change) for change in edits)
        for change in edits:
            if (wrong := safely_changed(action, change, self._live.watchlist)) is None:
                # Another message of this shape may have the field.
                self.unsent.append(self.unsent.pop(self.unsent.index(change)))
                continue
            self.unsent.remove(change)
            await self._send(change, action, wrong, led=led)
            is_alone_now = led or change is edits[-1]
            led = False
            seconds = _ANSWER_SECONDS if is_alone_now else min(_GAP_SECONDS, _VOLLEY_SECONDS / len(edits))
            if await moves_on(seconds) and not is_last_chance:
                break
        is_wanted = self._heard[topic] == asked
        for change in timings:
            self.unsent.remove(change)
            if change.how == "late":
                await moves_on(_LATEST_SECONDS)
            # The real action follows a stale one and a first copy. A flood or a late one takes its place.
            wrong = self._first.get(shapes[-1], action) if change.how == "stale" else action
            await self._send(change, action, wrong)
            is_wanted &= change.how == "stale" and not await moves_on(_ANSWER_SECONDS)
        return is_wanted

    def _is_last_chance(self, change: Change) -> bool:
        turns = self._plan.turns.get((self._slot, change.shape), 1)
        return change.at is not None or self._counts[change.shape] >= turns - 2

    async def _until_asked_again(self, topic: str | None, asked: int, seconds: float) -> bool:
        try:
            async with asyncio.timeout(seconds):
                while self._heard[topic] == asked:
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            return False
        return True

    async def _send(self, change: Change, original: Action, wrong: Action, *, led: bool = True) -> None:
        copies = min(change.times, _FLOOD_BYTES // (len(wrong.data) + 1) + 1) if change.how in TIMINGS else 1
        for done in range(0, copies, _FLOOD_BATCH):
            if not await self._caller.say(*[as_message(wrong)] * min(_FLOOD_BATCH, copies - done)):
                return
            self._wrong_at = self._live.now()
            if not done:
                pinned = change.model_copy(update={"at": self._counts[change.shape]})
                before, after = (safely_shown(each, self._live.watchlist) for each in (original, wrong))
                sent = SentChange(change=pinned, time=self._wrong_at, led=led, original=before, message=after)
                self._record.sent.append(sent)
            await asyncio.sleep(0)


def _written_in(change: Change, token: str) -> Action | None:
    """An early action cannot be made from a live one, so the change holds it: as text, or as hexadecimal bytes."""
    if change.path != ("binary",):
        return Action(change.value.replace(f"<token {change.slot}>", token).encode(), True)
    try:
        return Action(bytes.fromhex(change.value).replace(b"<token %d>" % change.slot, token.encode()), False)
    except ValueError:
        return None
