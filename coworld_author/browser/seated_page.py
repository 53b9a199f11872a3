"""Seats the player page in a game, as a person who looks at each turn and lets it pass.

No move is made for the page: one that is told of a move which it did not send might rightly be confused.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

from coworld_author.analysis.noise import Mask
from coworld_author.analysis.script import Heard, Window
from coworld_author.browser.playback import WIDE, Watcher, undisturbed
from coworld_author.browser.prefix_proxy import PrefixProxy
from coworld_author.browser.tab import Tab, Target, noting_trouble, open_window
from coworld_author.evidence.browser import Visit, save_visits
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.terms import Role
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.wire import Message
from coworld_author.runtimes.interface import LOOPBACK
from coworld_author.scenarios.seat_page import TURN_SECONDS, Turn

_POLL_SECONDS = 0.1
_LATER_TURNS = 2
_DRAWING_SECONDS = 0.3
# The game may ask in one frame and show the board in the next.
_BURST_SECONDS = 0.05


@dataclass(frozen=True)
class PageInSeat:
    watcher: Watcher = field(repr=False)
    turn: Turn

    def install(self, live: LiveEpisode) -> None:
        sitting = _Sitting(live, self.watcher, self.turn)
        seat = live.break_seat(self.turn.slot, Role.PERSON)
        seat.stand_in = lambda _: sitting.sit()
        seat.filters.append(sitting.pass_on)


class _Sitting:
    def __init__(self, live: LiveEpisode, watcher: Watcher, turn: Turn) -> None:
        self._live, self._watcher, self._turn, self._seat = live, watcher, turn, live.seats[turn.slot]
        self._heard, self._mask = Window(), Mask(live.record)
        self._turn_at: float | None = None
        self._drawn = asyncio.Event()
        self._visit = Visit()

    async def pass_on(self, sender: Sender, message: Message) -> Sequence[Message]:
        """What follows the turn waits until the page has drawn it, so a busy machine misses nothing."""
        live = self._live
        if sender == "game" and self._turn_at is None:
            if not (heard := Heard(message.head, self._mask, live.profile)).is_small_talk:
                self._heard.add(heard)
            if self._turn.has_come(self._heard) and live.all_joined():
                self._turn_at, live.is_being_looked_at = live.now(), not self._drawn.is_set()
        elif sender == "game" and self._turn_at is not None and live.now() - self._turn_at > _BURST_SECONDS:
            await self._drawn.wait()
        return [message]

    async def sit(self) -> None:
        live = self._live
        try:
            self._visit = await undisturbed(self._visit_once)
        finally:
            # The game may end first, and that cancels us.
            self._drawn.set()
            live.has_shown_enough, live.is_being_looked_at = True, False
            save_visits(live.folder, self._watcher.browser.version, {"in-play": self._visit})

    async def _visit_once(self) -> Visit:
        relay, watcher, bind = self._seat.relay, self._watcher, self._live.runtime.harness_bind
        assert relay
        visit = self._visit = Visit(width=WIDE[0], height=WIDE[1])
        async with PrefixProxy(relay.port, game_host=LOOPBACK if bind == "0.0.0.0" else bind) as proxy:
            query = urlencode({"slot": self._turn.slot, "token": self._seat.token})
            target = Target(f"{proxy.prefix}client/player?{query}", proxy.prefix, secrets=[self._seat.token])
            with noting_trouble(visit):
                async with (
                    open_window(watcher.browser, target, WIDE, watcher.timeout) as window,
                    window.visit(target, visit) as tab,
                ):
                    await self._observe(tab)
        return visit

    async def _observe(self, tab: Tab) -> None:
        visit, live = tab.visit, self._live
        for _ in range(round(self._watcher.timeout / 2 / _POLL_SECONDS)):
            if self._turn_at is not None or visit.network_changed:
                break
            await asyncio.sleep(_POLL_SECONDS)
        if self._turn_at is None:
            return await tab.look()
        await tab.let_it_draw()
        await asyncio.sleep(_DRAWING_SECONDS)
        await tab.let_it_draw()
        await tab.look()
        visit.turn_came = any(use.received for use in visit.sockets)
        self._drawn.set()
        await live.until(lambda: visit.errors, self._turn_at + _LATER_TURNS * TURN_SECONDS - live.now())
        await asyncio.sleep(_DRAWING_SECONDS)
        return await tab.let_it_draw()
