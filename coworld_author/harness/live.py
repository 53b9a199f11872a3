"""An episode while it is played. Behaviours change it before it starts."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.output import write_record
from coworld_author.evidence.recorders import new_token
from coworld_author.evidence.terms import Capability, Role
from coworld_author.harness.egress import Egress
from coworld_author.harness.environment import secret_watchlist
from coworld_author.harness.relay import Filter, Relay
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.harness.supervisor import LiveProgram, Supervisor
from coworld_author.runtimes.interface import Listener

if TYPE_CHECKING:
    from websockets.asyncio.client import connect

    from coworld_author.harness.services import Services
    from coworld_author.harness.sidecar.server import Sidecar

Join = Callable[[], "connect"]
"""Opens a seat's socket to the game, through its relay."""


@dataclass
class LiveSeat:
    record: SeatRecord
    token: str = field(default_factory=new_token, repr=False)
    runs_player: bool = True
    stand_in: Callable[[Join], Coroutine[Any, Any, None]] | None = None
    """Plays the seat in place of its player."""
    added_query: str = ""
    """What a stand-in adds to its URL."""
    file: bytes | None = None
    """Given to a game-hosted game in place of the player's file."""
    late_by: float | None = None
    filters: list[Filter] = field(default_factory=list)
    relay: Relay | None = None
    program: LiveProgram | None = None

    @property
    def sent(self) -> int:
        """How many messages the seat has sent so far."""
        return self.relay.traffic.sent if self.relay else 0


class LiveEpisode(Supervisor):
    def __init__(self, scenario: Scenario, context: RunContext, folder: Path) -> None:
        self.scenario, self.context = scenario, context
        self.record = _blank_record(scenario, context)
        self.seats = [LiveSeat(record) for record in self.record.seats]
        self.tokens = [seat.token for seat in self.seats]
        watchlist = secret_watchlist({**context.secret_env, **context.seat_secrets, **context.secret_uris}, self.tokens)
        super().__init__(context.runtime, folder, watchlist, context.profile)
        self.services: Services | None = None
        """The platform's services; None where programs are not given ours."""
        self.sidecar: Sidecar | None = None
        """None in the official episode, and where programs cannot reach us."""
        self.is_closed = scenario.rules.closed and context.closes_the_network
        self.egress = Egress(self)
        self.joining_order = list(range(len(self.seats)))
        self.has_broken_seat = False
        self.may_wait = False
        """Whether the game has cause to wait out its own deadlines."""
        self.is_timed = True
        self.has_shown_enough = False
        """Set by a behaviour to end the episode early."""
        self.is_being_looked_at = False
        """Set while a page is still drawing what it was sent, which may outlast the game."""
        self.in_place_of_play: Callable[[LiveProgram], Awaitable[None]] | None = None
        """Given the healthy game, with no seat filled. The episode ends when it returns."""
        self.visitors: list[Callable[[int], Coroutine[Any, Any, None]]] = []
        """Each is given the port of the healthy game."""

    def break_seat(self, slot: int, role: Role) -> LiveSeat:
        """Mark a seat as broken on purpose, so that the game is given the time to get past it."""
        self.seats[slot].record.role = role
        self.has_broken_seat = self.may_wait = True
        self.counting_is_progress = not self.has_broken_socket
        return self.seats[slot]

    @property
    def game(self) -> LiveProgram:
        """Only once it has been started, as it has for a visitor or a stand-in."""
        return next(started for started in self.programs if started.record is self.record.game)

    @property
    def has_broken_socket(self) -> bool:
        return self.has_broken_seat and self.record.relayed and not self.context.manifest.game_hosted

    async def proxy_env(self, slot: int | None, game: Listener) -> dict[str, str]:
        """Even where the runtime cannot close the network, most HTTPS clients obey these."""
        if self.is_closed and Capability.RELAY in self.context.capabilities:
            return await self.egress.env_for(slot, game.peer_host)
        return {}

    async def with_model(self, slot: int | None, env: dict[str, str]) -> dict[str, str]:
        return await self.sidecar.environment(slot, env) if self.sidecar else env

    def raise_faults(self) -> None:
        super().raise_faults()
        if self.sidecar:
            self.sidecar.raise_faults()

    def all_joined(self) -> bool:
        return all(seat.relay.answered for seat in self.seats if seat.relay)

    async def until_seated(self) -> float:
        """Wait until play can begin, and return when that was."""
        await self.until(lambda: self.record.seated_at is not None, math.inf)
        await self.until(self.all_joined, self.context.timeout)
        return self.now()

    def save_at_the_end(self, name: str, record: BaseModel) -> None:
        """Write the record when the episode ends, however it does."""

        async def save() -> None:
            try:
                await asyncio.Event().wait()
            finally:
                write_record(self.folder / name, record)

        self.spawn(save())


def _blank_record(scenario: Scenario, context: RunContext) -> EpisodeRecord:
    listed = scenario.config.get("players")
    shown = [entry.get("name") if isinstance(entry, dict) else None for entry in listed] if type(listed) is list else []
    names = {slot: name for slot, name in enumerate(shown) if isinstance(name, str)}
    return EpisodeRecord(
        name=scenario.name,
        kinds=list(scenario.kinds),
        purpose=scenario.purpose,
        variant=scenario.variant,
        seed=context.profile.seed_of(scenario.config),
        made_up_roster=scenario.made_up_roster,
        hosted_names=scenario.hosted_names,
        relayed=scenario.rules.relayed and Capability.RELAY in context.capabilities,
        official_limits=scenario.rules.official_limits,
        closed=scenario.rules.closed
        and context.closes_the_network
        and Capability.CLOSED_NETWORK in context.capabilities,
        shortened_waits=scenario.unshortened is not None,
        join_window=None if scenario.rules.official else context.profile.join_seconds(scenario.config),
        seats=[
            SeatRecord(slot=slot, player=seat.player.id, name=names.get(slot))
            for slot, seat in enumerate(scenario.seats)
        ],
    )
