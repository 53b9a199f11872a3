"""Fills the seats of a platform-hosted episode: player programs, their relays, and stand-ins."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import pairwise

from websockets.asyncio.client import ClientConnection, connect

from coworld_author.evidence.episode import Sender, seat_artifact, seat_log
from coworld_author.evidence.episode_record import EpisodeRecord, Probe, ProgramRecord
from coworld_author.evidence.terms import Role
from coworld_author.harness.environment import limits_for, model_env
from coworld_author.harness.live import LiveEpisode, LiveProgram, RunContext
from coworld_author.harness.probes import SOCKET_ERRORS, open_socket, ping, player_path, wait_until_ready
from coworld_author.harness.relay import Relay
from coworld_author.harness.scenario import Scenario
from coworld_author.harness.services import Services
from coworld_author.harness.workspace import collect_file
from coworld_author.runtimes.interface import Launch, Listener, SharedFolder, StartError

_GATHERING_SECONDS = 0.08
_SPACING_SECONDS = 0.005
_MALFORMED: tuple[str | bytes, ...] = (
    "{}",
    "[]",
    "null",
    '{"type": 7, "action": {"x": [null]}, "move": [], "turn": "\\ud800"}',
    '{"unfinished": ',
    "",
    b"\x00\xff\xfe\x80",
    "[" * 20_000,
    "9" * 5_000,
    '"' + "x" * 2 * 2**20 + '"',
)
_PAUSE_SECONDS = 0.2
# Default clients give up after 20 s, so a slow pong is not a missing one.
_PLAYER_PONG_SECONDS = 20.0
_PROGRAM_ROLES = ("baseline", "dropped", "late")
_STAND_IN_ROLES = ("silent", "malformed")
# Shorter than a default client's handshake timeout.
_LONGEST_QUEUE_SECONDS = 5.0
_HELD_ACTIONS = (1, 3, 5)
_ACTIONS_BEFORE_DROP = 2
_FRAMES_BEFORE_DROP = 5
# A game may tell a waiting seat that the others have moved.
_ECHO_SECONDS = 0.2


class SlotOrder:
    def __init__(self, seats: int) -> None:
        self._seats = seats
        self._waiting: set[int] = set()
        self._all_here = asyncio.Event()

    async def admit(self, slot: int) -> None:
        self._waiting.add(slot)
        if len(self._waiting) == self._seats:
            self._all_here.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._all_here.wait(), _GATHERING_SECONDS)
        while any(other < slot for other in self._waiting):
            await asyncio.sleep(_SPACING_SECONDS)
        await asyncio.sleep(_SPACING_SECONDS)
        self._waiting.discard(slot)
        self._all_here.clear()


async def play_silent(live: LiveEpisode, join: Callable[[], connect], probes: dict[str, Probe], timeout: float) -> None:
    """Join, read everything, ping once, and never act."""
    with contextlib.suppress(*SOCKET_ERRORS):
        async with join() as socket:
            reading = live.spawn(_read(socket, asyncio.Event()))
            asked_at = live.now()
            probes["player-pong"] = Probe(ok=None, detail="the episode ended before a pong came", at=asked_at)
            try:
                probes["player-pong"] = await ping(live, socket, min(_PLAYER_PONG_SECONDS, timeout))
            finally:
                if probes["player-pong"].ok is None and (waited := live.now() - asked_at) > 2:
                    detail = f"no pong came in the {waited:.0f} s for which the socket was open"
                    probes["player-pong"] = Probe(ok=False, detail=detail, at=live.now())
            await reading


async def play_malformed(
    live: LiveEpisode, join: Callable[[], connect], game_on: Callable[[], Awaitable[object]]
) -> None:
    """Send each bad message once, joining again whenever the game hangs up, then fall silent."""
    unsent = list(_MALFORMED)
    for _ in _MALFORMED:
        with contextlib.suppress(*SOCKET_ERRORS):
            async with join() as socket:
                heard = asyncio.Event()
                reading = live.spawn(_read(socket, heard))
                await game_on()
                while unsent and not reading.done():
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(heard.wait(), _PAUSE_SECONDS)
                    heard.clear()
                    if not reading.done():
                        await socket.send(unsent.pop(0))
                await reading
        if not unsent:
            return


async def _read(socket: ClientConnection, heard: asyncio.Event) -> None:
    with contextlib.suppress(*SOCKET_ERRORS):
        while True:
            await socket.recv(decode=False)
            heard.set()


class Seating:
    def __init__(
        self,
        live: LiveEpisode,
        scenario: Scenario,
        context: RunContext,
        record: EpisodeRecord,
        tokens: Sequence[str],
        game: Listener,
        services: Services | None,
    ) -> None:
        self._live, self._scenario, self._context, self._record = live, scenario, context, record
        self._tokens, self._game, self._services = tokens, game, services
        self._roles = [seat.role for seat in scenario.seats]
        self.programs: dict[int, LiveProgram] = {}
        self.relays: dict[int, Relay] = {}
        self._artifact_folders: dict[int, SharedFolder] = {}
        self._holds: list[bool] = []
        self._lobby_frames = 0
        self.busy = True
        """True while programs are being started."""
        self.done = False

    async def open_relays(self) -> None:
        for slot, role in enumerate(self._roles):
            if role in _STAND_IN_ROLES or (self._scenario.relayed and role in _PROGRAM_ROLES):
                relay = Relay(self._live, slot, acts_count_as_progress=role in _PROGRAM_ROLES)
                self.relays[slot], self._record.seats[slot].traffic = relay, relay.traffic
                await relay.open()
                if role == "dropped":
                    relay.is_time_to_drop = partial(self._is_in_mid_game, relay)
        # A fixed order of joining makes two runs of one seed comparable.
        queue = [self.relays[slot] for slot in self._on_time() if slot in self.relays]
        for ahead, relay in pairwise(queue):
            relay.before_joining = partial(self._wait_for, ahead)
        if self._scenario.holds_actions and queue:
            queue[0].before_action = partial(self._hold, queue[0])
        if self._scenario.orders_actions:
            order = SlotOrder(len(self.relays))
            for slot, relay in self.relays.items():
                relay.before_action = partial(order.admit, slot)

    def _on_time(self) -> list[int]:
        slots = [slot for slot, role in enumerate(self._roles) if role not in ("late", "absent", "person")]
        return slots[::-1] if "late" in self._roles else slots

    async def _wait_for(self, ahead: Relay) -> None:
        await self._live.until(lambda: ahead.answered, _LONGEST_QUEUE_SECONDS)

    def _all_joined(self) -> bool:
        return all(relay.answered for relay in self.relays.values())

    def _is_in_mid_game(self, relay: Relay, sender: Sender) -> bool:
        """Some baselines act seldom, so frames are counted too."""
        if not self._all_joined():
            self._lobby_frames = relay.news
            return False
        if sender == "seat":
            return relay.traffic.sent >= _ACTIONS_BEFORE_DROP
        return relay.news - self._lobby_frames >= _FRAMES_BEFORE_DROP

    async def _hold(self, relay: Relay) -> None:
        """Hold a few actions back, to learn whether the game waits for them or runs on the clock."""
        if self._all_joined() and relay.traffic.sent in _HELD_ACTIONS and all(self._holds):
            seconds = min(2.0, max(0.3, 3 * relay.news_gap))
            await asyncio.sleep(_ECHO_SECONDS)
            before = relay.news
            self._holds.append(
                not await self._live.until(lambda: relay.news > before or relay.traffic.closed_at, seconds)
            )
            if len(self._holds) > 1 or not self._holds[0]:
                self._record.waits_for_actions = all(self._holds)

    async def warm_up(self) -> None:
        """Players with a `startup` gate are ready before the game starts."""
        await asyncio.gather(*(self._warm_up(slot) for slot, role in enumerate(self._roles) if role in _PROGRAM_ROLES))

    async def _warm_up(self, slot: int) -> None:
        if gate := self._scenario.seats[slot].player.startup:
            started = await self._start(slot)
            probe = await wait_until_ready(
                self._live,
                started.port,
                gate.path,
                gate.timeout_seconds,
                lambda: not started.running or self._context.time_left < 0,
            )
            self._record.probes[f"startup-{slot}"] = probe

    async def fill(self, game_port: int | None) -> None:
        on_time, began = self._on_time(), self._live.now()
        await asyncio.gather(*(self._seat(slot, game_port) for slot in on_time))
        self._record.seated_at = self._live.now()
        await self._live.until(lambda: all(map(self._has_arrived, on_time)), self._context.timeout)
        self.busy = False
        if "late" in self._roles:
            # Its own start-up counts as lateness, and takes about as long as the others' did.
            late_by = self._scenario.late_by
            await asyncio.sleep(late_by - min(late_by / 4, self._live.now() - began))
            await self._seat(self._roles.index(Role.LATE), game_port)
            self._live.note_progress()
        self.done = True

    def _has_arrived(self, slot: int) -> bool:
        relay, started = self.relays.get(slot), self.programs.get(slot)
        return relay is None or relay.answered or (started is not None and not started.running)

    async def _seat(self, slot: int, game_port: int | None) -> None:
        live, role = self._live, self._roles[slot]
        if relay := self.relays.get(slot):
            relay.game_port = game_port
        if relay and role in _STAND_IN_ROLES:
            path = player_path("/player", slot, self._tokens[slot])
            join = partial(open_socket, relay.port, path, live.runtime.harness_bind, open_timeout=30)
            if role == "silent":
                live.spawn(play_silent(live, join, self._record.probes, self._context.timeout))
            else:
                live.spawn(play_malformed(live, join, partial(live.until, self._all_joined, self._context.timeout)))
        elif slot not in self.programs:
            await self._start(slot)

    async def _start(self, slot: int) -> LiveProgram:
        record = self._record.seats[slot].program = ProgramRecord()
        log = self._live.log(seat_log(slot), "seat-log", slot)
        try:
            started = await self._live.start(self._launch(slot), record, log, log)
        except StartError as error:
            started = LiveProgram(self._live, f"seat-{slot}", record)
            record.start_error = str(error)
        self.programs[slot] = started
        return started

    def _launch(self, slot: int) -> Launch:
        runtime, scenario, player = self._live.runtime, self._scenario, self._scenario.seats[slot].player
        relay = self.relays.get(slot)
        address = f"{runtime.harness_host}:{relay.port}" if relay else f"{self._game.peer_host}:{self._game.port}"
        url = f"ws://{address}{player_path('/player', slot, self._tokens[slot])}"
        env = {**player.env, **self._context.secret_env, "COWORLD_PLAYER_WS_URL": url, "COGAMES_ENGINE_WS_URL": url}
        if self._services:
            env["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"] = self._services.artifact_url(slot)
            if scenario.model_outage:
                env |= model_env(self._services.model_url(slot))
        else:
            self._artifact_folders[slot] = runtime.shared_folder("/coworld-artifact")
            env["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"] = self._artifact_folders[slot].uri(seat_artifact(slot))
        if player.startup:
            env["COWORLD_PLAYER_START_URL"] = f"http://{address}/healthz"
        assert player.image
        return Launch(
            f"seat-{slot}",
            player.image,
            player.run,
            env,
            listener=runtime.listener(player.startup.port) if player.startup else None,
            folder=self._artifact_folders.get(slot),
            limits=limits_for(player, official=scenario.official_limits, is_game=False),
            confined=scenario.until != "exit",
        )

    def close(self) -> None:
        for relay in self.relays.values():
            relay.close()

    def collect(self) -> None:
        """Copy the players' artifacts into the evidence. Blocks."""
        for slot, folder in self._artifact_folders.items():
            if started := self.programs.get(slot):
                name = seat_artifact(slot)
                collect_file(folder, name, started.program, self._live.folder / name, self._record.files)
