"""A seat that sends another's action, drips refused messages through its turn, and floods the game with large ones."""

import asyncio
import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle

from coworld_author.analysis.actions import Action
from coworld_author.analysis.harm import hold_up_limit
from coworld_author.analysis.noise import Mask
from coworld_author.analysis.pestering import (
    BATCH_BYTES,
    BYTES_TO_SHOW_A_HOARD,
    THEFTS_TO_BE_SURE,
    has_levelled_off,
    turn_deadline,
)
from coworld_author.analysis.script import Heard
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.pestering import PESTERING_RECORD, Drip, Flood, PesteringRecord, Theft, Trial
from coworld_author.evidence.terms import Role
from coworld_author.evidence.wrong_moves import Change
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.relay import serialized
from coworld_author.harness.wire import Message
from coworld_author.scenarios.connections import Caller, as_action, as_message, safely_changed, safely_shown

_SETTLING_SECONDS = 0.1
_STILL_SECONDS = 0.3
_ANSWER_SECONDS = 0.6
_ROOMY_DEADLINE_SECONDS = 3.0
_BUSY_TURNS = 3
# A scripted seat gives up on its cue after a second's silence, and speaks although nobody asked it.
_UNASKED_SECONDS = 0.9
_DRIP_SECONDS = 0.1
_LONGEST_DRIP_SECONDS = 30.0
_SHARE_OF_A_DEADLINE = 0.6
_ACTS_OF_A_MOVING_GAME = 3
_MOST_RETURNS = 6
# Below the 64 KiB at which many servers hang up.
_LARGE = 60_000
_MOST_FLOODED = 640 * 2**20
_READING_SECONDS = 0.05
_BLOCKED_SECONDS = 2.0
_PAUSE_SECONDS = 1.0
_BATCHES_AFTER_THE_PAUSE = 3
_JUNK = Action(b"?", True)


@dataclass(frozen=True)
class Pester:
    """The last seat makes these trials in turn, as it is the silent one too. The episode ends with the last."""

    trials: tuple[Trial, ...]
    deadline: float
    """How long the game waits for a seat that says nothing."""
    pace: float
    """The usual time between two actions."""
    refusals: tuple[Change, ...] = field(default=(), repr=False)
    """For each shape, a change that the rules are likely to refuse."""
    openings: frozenset[str] = frozenset()
    """The shapes that seats send on joining."""
    cues: frozenset[str] = field(default=frozenset(), repr=False)
    """The marks of the frames that seats answered in the recording, if it repeats."""

    def install(self, live: LiveEpisode) -> None:
        table = _Table(live, self)
        live.break_seat(table.slot, Role.WRONG_MOVES)
        live.save_at_the_end(PESTERING_RECORD, table.record)
        for slot, seat in enumerate(live.seats):
            seat.filters.append(partial(table.filter, slot))
        live.visitors.append(lambda _: _make_trials(table))


@dataclass(frozen=True)
class _Move:
    slot: int
    action: Action
    at: float
    asked_at: float
    prompt: Heard | None


class _Table:
    """Sees what every seat hears and does, and keeps back the actions of some."""

    def __init__(self, live: LiveEpisode, plan: Pester) -> None:
        self.live, self.plan, self.slot = live, plan, len(live.seats) - 1
        self.record = PesteringRecord(slot=self.slot, planned=list(plan.trials))
        self.slots = range(len(live.seats))
        self.callers = [Caller(live, slot, partial(self._comes_back, slot)) for slot in self.slots]
        self.keeps, self.kept = set(self.slots), list[_Move]()
        self.acts = [0 for _ in self.slots]
        self.news = [0 for _ in self.slots]
        """How many frames each seat was sent that differ from the one before."""
        self.others_acted_at, self.hang_ups, self.is_flooding = 0.0, 0, False
        self.earlier: Action | None = None
        """An action of the pestering seat's, from a turn that is over."""
        self.cues_shown: set[str] = set()
        self._mask = Mask(live.record)
        self._latest: dict[int, tuple[float, Heard]] = {}

    def _comes_back(self, slot: int) -> bool:
        self.hang_ups += slot == self.slot
        return slot == self.slot and self.hang_ups <= _MOST_RETURNS and not self.is_flooding

    async def filter(self, slot: int, sender: Sender, message: Message) -> Sequence[Message]:
        live, caller = self.live, self.callers[slot]
        heard_at, prompt = self._latest.get(slot, (math.inf, None))
        if sender == "game":
            if self.is_flooding:
                return [] if slot == self.slot else [message]
            if not (heard := Heard(message.head, self._mask, live.profile)).is_small_talk:
                self.news[slot] += prompt is None or prompt.mark != heard.mark
                self.cues_shown |= {heard.mark} & self.plan.cues
                self._latest[slot], caller.has_heard = (live.now(), heard), True
            return [message]
        if message.size > len(message.head):
            return [message]
        action, script = as_action(message), live.record.scripted
        if caller.note(message) or not self.plan.openings.isdisjoint(action.shapes(live.profile)):
            await caller.say(message)
        elif not (script and script.off_cue and live.now() - heard_at > _UNASKED_SECONDS):
            self.acts[slot] += 1
            if slot != self.slot:
                self.others_acted_at = live.now()
            # Some games ask for a move before every seat has come.
            if slot in self.keeps and live.all_joined():
                self.kept.append(_Move(slot, action, live.now(), min(heard_at, live.now()), prompt))
            else:
                await caller.say(message)
        return []

    async def say(self, slot: int, action: Action) -> bool:
        return await self.callers[slot].say(as_message(action))

    async def release(self, but: int | None = None) -> None:
        while move := next((move for move in self.kept if move.slot != but), None):
            self.kept.remove(move)
            self.earlier = move.action if move.slot == self.slot else self.earlier
            await self.say(move.slot, move.action)

    def news_but_for(self, slot: int) -> int:
        return sum(self.news) - self.news[slot]

    def refused(self, action: Action) -> Action | None:
        shapes = action.shapes(self.live.profile)
        own = (each for each in self.plan.refusals if each.shape in shapes)
        return next(filter(None, (safely_changed(action, each, self.live.watchlist) for each in own)), None)

    def shown(self, action: Action) -> str:
        return safely_shown(action, self.live.watchlist)


async def _make_trials(table: _Table) -> None:
    live, trials = table.live, {"out-of-turn": _take_turns, "drip": _drip_each_way, "flood": _flood}
    await live.until(live.all_joined, math.inf)
    for trial in table.plan.trials:
        table.record.begun.append(trial)
        await trials[trial](table)
    live.has_shown_enough = True


async def _take_turns(table: _Table) -> None:
    record, wait, busy = table.record, _STILL_SECONDS, 0
    deadline = turn_deadline(table.live.scenario.config, table.live.profile) or math.inf
    table.keeps = set(table.slots)
    while busy < _BUSY_TURNS:
        if not await table.live.until(lambda: table.kept, hold_up_limit(table.plan.deadline)):
            return
        move = table.kept[0]
        ends = move.asked_at + deadline - _SETTLING_SECONDS
        if move.slot == table.slot and table.acts[table.slot] <= 2 * _BUSY_TURNS:
            await table.release()
        elif move.slot == table.slot or not await _stands_still(table, move, wait, ends):
            busy += _BUSY_TURNS if record.thefts else 1
            await table.release()
        else:
            record.thefts.append(theft := await _steal(table, move, ends))
            if not theft.took_the_turn or len(record.thefts) == THEFTS_TO_BE_SURE:
                return
            # If a clock that the config does not name moved the game on, it now does so before anything is sent.
            wait = min(wait + 2 * (theft.still_for + (theft.moved_after or 0)), deadline / 3)
            if deadline < _ROOMY_DEADLINE_SECONDS:
                await table.release()  # Most of this turn has gone on the first theft's control.
    record.moves_by_itself = True


async def _stands_still(table: _Table, move: _Move, seconds: float, ends: float) -> bool:
    """The control: with this action kept back, nobody hears anything new or acts, and the turn has time left."""
    await asyncio.sleep(_SETTLING_SECONDS)
    news, left = sum(table.news), max(_STILL_SECONDS, move.at + seconds - table.live.now())
    moved = await table.live.until(lambda: len(table.kept) > 1 or sum(table.news) > news, left)
    return not moved and table.live.now() + _STILL_SECONDS < ends


async def _steal(table: _Table, move: _Move, ends: float) -> Theft:
    live, began, news = table.live, table.live.now(), list(table.news)
    shown = set(table.cues_shown)
    own = move.action.data.replace(live.tokens[move.slot].encode(), live.tokens[table.slot].encode())
    stolen = Action(own, move.action.is_text)
    theft = Theft(mover=move.slot, message=table.shown(stolen), still_for=round(began - move.at, 3))

    def next_move() -> _Move | None:
        others = (each for each in table.kept if each.slot != move.slot and each.at < ends)
        return next((each for each in others if table.news[each.slot] > news[each.slot]), None)

    await table.say(table.slot, stolen)
    await live.until(next_move, min(_ANSWER_SECONDS + 2 * table.plan.pace, ends - began))
    table.kept.remove(move)
    if answer := next_move():
        theft.moved_after = round(answer.at - began, 3)
        # The next seat was asked just as it was after the mover's own action.
        if answer.prompt and answer.prompt.mark in table.plan.cues - shown:
            theft.took_the_turn = True
            return theft
        await asyncio.sleep(_SETTLING_SECONDS)
        others = table.news_but_for(move.slot)
        patience = min(_STILL_SECONDS + 2 * theft.moved_after, (ends - move.asked_at) / 2)
        await table.say(move.slot, move.action)
        was_open = await live.until(lambda: table.news_but_for(move.slot) > others, patience)
        theft.took_the_turn = not was_open
    else:
        await table.say(move.slot, move.action)
    return theft


async def _drip_each_way(table: _Table) -> None:
    """All kinds of message together. If one of them ends the turn, or the seat's connection, then each alone."""
    live, plan = table.live, table.plan
    if table.earlier is None:
        table.keeps = {table.slot}
        await table.release(but=table.slot)
        await live.until(lambda: table.kept, math.inf)
    await table.release()
    table.keeps = {table.slot}
    for way in (slice(None), slice(0, 1), slice(1, 2), slice(2, 3)):
        await live.until(lambda: table.kept, math.inf)
        kinds = [table.refused(table.kept[-1].action), _JUNK, table.earlier]
        if actions := [action for action in kinds[way] if action]:
            drip, hang_ups = Drip(messages=[table.shown(action) for action in actions]), table.hang_ups
            table.record.drips.append(drip)
            await _drip(table, actions, drip)
            was_waited_out = drip.held > _SHARE_OF_A_DEADLINE * plan.deadline and table.hang_ups == hang_ups
            if drip.outlasted or (was_waited_out and len(actions) > 1):
                return
            table.kept.clear()


async def _drip(table: _Table, actions: Sequence[Action], drip: Drip) -> None:
    live, plan, hang_ups = table.live, table.plan, table.hang_ups
    # A longer wait in the config may be the bound on a turn that messages prolong.
    waits = [wait + _PAUSE_SECONDS for wait in live.profile.other_waits(live.scenario.config).values()]
    longest = max([hold_up_limit(plan.deadline), *(wait for wait in waits if wait < _LONGEST_DRIP_SECONDS)])
    began, acts = live.now(), list(table.acts)
    for action in cycle(actions):
        since = max(began, table.others_acted_at)
        if table.hang_ups > hang_ups or not await table.say(table.slot, action):
            return
        drip.sent += 1
        await asyncio.sleep(min(_DRIP_SECONDS, plan.deadline / (3 * len(actions))))
        live.note_progress()
        drip.held = max(drip.held, round(live.now() - since, 3))
        if table.others_acted_at > since:
            # The others' answers to the frame that this seat was sent too are not yet a new turn.
            is_moving = any(table.acts[s] - acts[s] >= _ACTS_OF_A_MOVING_GAME for s in table.slots if s != table.slot)
            if is_moving or drip.held > _SHARE_OF_A_DEADLINE * plan.deadline:
                return
        elif drip.held > longest:
            break
    drip.outlasted, stopped = True, live.now()
    if await live.until(lambda: table.others_acted_at > stopped, hold_up_limit(plan.deadline)):
        drip.resumed_after = round(table.others_acted_at - stopped, 3)


def _padded(action: Action, number: int) -> Message:
    """No two are alike, since a game may keep only one of each."""
    padding, data = b"%08d" % number + b"x" * _LARGE, action.data[:1000]
    if isinstance(action.value, dict) and action.value and data == action.data:
        return as_message(Action(data.rstrip()[:-1] + b',"note":"' + padding + b'"}', action.is_text))
    # A text frame that is cut inside a character makes any server hang up.
    data = data.decode(errors="ignore").encode() if action.is_text else data
    return as_message(Action(data + b" " + padding, action.is_text))


async def _flood(table: _Table) -> None:
    """It goes past the recording, and stops as soon as the game's memory does not follow."""
    live, relay, hang_ups = table.live, table.live.seats[table.slot].relay, table.hang_ups
    game = live.game
    table.keeps, table.is_flooding = set(table.slots), True
    if not (relay and relay.line and game.program and await relay.line.wait_until_up()):
        return
    action = next((table.refused(move.action) for move in table.kept if move.slot == table.slot), None)
    action = action or (table.earlier and (table.refused(table.earlier) or table.earlier)) or _JUNK
    flood = table.record.flood = Flood(message_size=_padded(action, 0).size)
    limit = (game.record.memory_limit or 0) if game.record.memory_limit_declared else 0
    most, numbers, sent = max(BYTES_TO_SHOW_A_HOARD, limit if limit < _MOST_FLOODED else 0), count(), 0
    while held := await game.program.memory():
        flood.samples.append((sent, held))
        if has_levelled_off(flood) or sent >= (flood.paused_at or math.inf) + _BATCHES_AFTER_THE_PAUSE * BATCH_BYTES:
            return
        if sent >= most and flood.paused_at is None:
            flood.paused_at = sent
            await asyncio.sleep(_PAUSE_SECONDS)
        for _ in range(BATCH_BYTES // flood.message_size + 1):
            relay.line.write(serialized(_padded(action, next(numbers)), "seat"))
            flood.was_cut_off = True
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(relay.line.drain(), _BLOCKED_SECONDS)
                flood.was_cut_off = table.hang_ups > hang_ups or not await relay.line.wait_until_up()
            if flood.was_cut_off:
                # If the game was killed, that is how the episode ends.
                await game.ended_within(_PAUSE_SECONDS)
                return
            sent += flood.message_size
        live.note_progress()
        await asyncio.sleep(_READING_SECONDS)
    await game.ended_within(_PAUSE_SECONDS)
