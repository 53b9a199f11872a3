"""A seat that answers just inside the deadline, and the shortened waits that make it affordable."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from coworld_author.analysis.topics import is_greeting, is_small_talk
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.episode_record import SlowPlay
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Scenario
from coworld_author.harness.wire import Message
from coworld_author.scenarios.maker import ScenarioMaker, shortened

_SHORTEST_DEADLINE = 1.0
_LEAST_MARGIN = 0.25
_HOLDS_TO_SHOW_A_PACE = 3


def slow_seat_scenario(maker: ScenarioMaker) -> Scenario | None:
    """The league's variant with its clock run faster. None if its config names no deadline for a move."""
    variant = maker.manifest.variants[0]
    size, waits = maker.size_of(variant), maker.profile.other_waits(variant.game_config)
    keys = [key for key in maker.profile.turn_wait_keys.value if waits.get(key, 0) > 2 * _LEAST_MARGIN]
    if not keys or not maker.editor.fits(variant.game_config, size):
        return None
    key = min(keys, key=waits.__getitem__)
    # One factor for all, so that a clock for the whole game runs out after as many moves as it really would.
    factor = shortened(waits[key], _SHORTEST_DEADLINE) / waits[key]
    whole = maker.prepared(variant.game_config, size)
    config = maker.editor.with_shorter_waits(whole, size, lambda seconds: max(_SHORTEST_DEADLINE, seconds * factor))
    return maker.scenario(
        "slow-seat",
        [Kind.SLOW],
        "One seat answers just inside each deadline",
        Slow(key),
        config=config,
        size=size,
        variant=variant.id,
        unshortened=None if config == whole else whole,
    )


@dataclass(frozen=True)
class Slow:
    """The seat's answers are held until just before the deadline that `key` sets."""

    key: str
    slot: int = 0

    def install(self, live: LiveEpisode) -> None:
        seat = live.seats[self.slot]
        seat.record.role, live.may_wait = Role.SLOW, True
        seat.filters.append(_Holder(live, self.key, self.slot))


class _Holder:
    def __init__(self, live: LiveEpisode, key: str, slot: int) -> None:
        self._live, self._seat = live, live.seats[slot]
        self._seen = live.record.slow_play = SlowPlay(wait_key=key)
        waits = live.context.profile.other_waits(live.scenario.config)
        self._seconds = waits[key] - max(_LEAST_MARGIN, waits[key] / 10)
        # A longer wait may be a clock for the whole game, which shows only once it has run out.
        self._enough = min(live.context.timeout, max(live.context.timeout / 6, 1.2 * max(waits.values())))
        self._asked_at = self._answered_at = 0.0

    async def __call__(self, sender: Sender, message: Message) -> Sequence[Message]:
        live = self._live
        if sender == "game":
            if not is_small_talk(message.head, live.profile):
                self._asked_at = live.now()
        # Of several messages that answer one frame, only the first is a move's delay.
        elif self._asked_at > self._answered_at and live.all_joined() and not is_greeting(message.head, live.profile):
            await self._hold()
            self._answered_at = live.now()
        return [message]

    async def _hold(self) -> None:
        live, seen = self._live, self._seen
        if seen.waited_for >= _HOLDS_TO_SHOW_A_PACE and seen.held_seconds >= self._enough:
            seen.unheld += 1
            return
        began, until = live.now(), self._asked_at + self._seconds
        await asyncio.sleep(until - began)
        seen.held_seconds = round(seen.held_seconds + live.now() - began, 3)
        # News early in the wait may be of the other seats' moves.
        traffic = self._seat.record.traffic
        if self._asked_at > until - self._seconds / 3 or (traffic and traffic.closed_at):
            seen.not_waited_for += 1
        else:
            seen.waited_for += 1
        live.has_shown_enough = seen.not_waited_for >= _HOLDS_TO_SHOW_A_PACE > seen.waited_for
