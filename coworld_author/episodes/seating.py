"""Fills the seats of a platform-hosted episode: player programs, their relays, and stand-ins."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from coworld_author.episodes.endpoints import Endpoints
from coworld_author.episodes.environment import limits_for, model_env
from coworld_author.episodes.probes import open_socket, player_path, wait_until_ready
from coworld_author.episodes.relay import Relay
from coworld_author.episodes.scenario import Scenario
from coworld_author.episodes.stage import Actor, Stage
from coworld_author.episodes.stand_ins import play_malformed, play_silent
from coworld_author.episodes.turnstile import Turnstile
from coworld_author.episodes.venue import Venue
from coworld_author.episodes.workspace import collect_file
from coworld_author.evidence.episode import seat_artifact, seat_log
from coworld_author.evidence.episode_record import EpisodeRecord, ProgramRecord
from coworld_author.evidence.frames import Sender
from coworld_author.runtimes.interface import Launch, Listener, SharedFolder, StartError

_PROGRAM_ROLES = ("baseline", "dropped", "late")
_STAND_IN_ROLES = ("silent", "malformed")
# Shorter than a default client's handshake timeout.
_LONGEST_QUEUE_SECONDS = 5.0
_HELD_ACTIONS = (1, 3, 5)
_ACTIONS_BEFORE_DROP = 2
_FRAMES_BEFORE_DROP = 5
# A game may tell a waiting seat that the others have moved.
_ECHO_SECONDS = 0.2


class Seating:
    def __init__(
        self,
        stage: Stage,
        scenario: Scenario,
        venue: Venue,
        record: EpisodeRecord,
        tokens: Sequence[str],
        game: Listener,
        endpoints: Endpoints | None,
    ) -> None:
        self._stage, self._scenario, self._venue, self._record = stage, scenario, venue, record
        self._tokens, self._game, self._endpoints = tokens, game, endpoints
        self._roles = [seat.role for seat in scenario.seats]
        self.actors: dict[int, Actor] = {}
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
                relay = Relay(self._stage, slot, acts_count_as_progress=role in _PROGRAM_ROLES)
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
            turnstile = Turnstile(len(self.relays))
            for slot, relay in self.relays.items():
                relay.before_action = partial(turnstile.admit, slot)

    def _on_time(self) -> list[int]:
        slots = [slot for slot, role in enumerate(self._roles) if role not in ("late", "absent", "person")]
        return slots[::-1] if "late" in self._roles else slots

    async def _wait_for(self, ahead: Relay) -> None:
        await self._stage.until(lambda: ahead.answered, _LONGEST_QUEUE_SECONDS)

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
                not await self._stage.until(lambda: relay.news > before or relay.traffic.closed_at, seconds)
            )
            if len(self._holds) > 1 or not self._holds[0]:
                self._record.waits_for_actions = all(self._holds)

    async def warm_up(self) -> None:
        """Players with a `startup` gate are ready before the game starts."""
        await asyncio.gather(*(self._warm_up(slot) for slot, role in enumerate(self._roles) if role in _PROGRAM_ROLES))

    async def _warm_up(self, slot: int) -> None:
        if gate := self._scenario.seats[slot].player.startup:
            actor = await self._start(slot)
            probe = await wait_until_ready(
                self._stage,
                actor.port,
                gate.path,
                gate.timeout_seconds,
                lambda: not actor.running or self._venue.time_left < 0,
            )
            self._record.probes[f"startup-{slot}"] = probe

    async def fill(self, game_port: int | None) -> None:
        on_time, began = self._on_time(), self._stage.now()
        await asyncio.gather(*(self._seat(slot, game_port) for slot in on_time))
        self._record.seated_at = self._stage.now()
        await self._stage.until(lambda: all(map(self._has_arrived, on_time)), self._venue.timeout)
        self.busy = False
        if "late" in self._roles:
            # Its own start-up counts as lateness, and takes about as long as the others' did.
            late_by = self._scenario.late_by
            await asyncio.sleep(late_by - min(late_by / 4, self._stage.now() - began))
            await self._seat(self._roles.index("late"), game_port)
            self._stage.note_progress()
        self.done = True

    def _has_arrived(self, slot: int) -> bool:
        relay, actor = self.relays.get(slot), self.actors.get(slot)
        return relay is None or relay.answered or (actor is not None and not actor.running)

    async def _seat(self, slot: int, game_port: int | None) -> None:
        stage, role = self._stage, self._roles[slot]
        if relay := self.relays.get(slot):
            relay.game_port = game_port
        if relay and role in _STAND_IN_ROLES:
            path = player_path("/player", slot, self._tokens[slot])
            join = partial(open_socket, relay.port, path, stage.runtime.harness_bind, open_timeout=30)
            if role == "silent":
                stage.spawn(play_silent(stage, join, self._record.probes, self._venue.timeout))
            else:
                stage.spawn(play_malformed(stage, join, partial(stage.until, self._all_joined, self._venue.timeout)))
        elif slot not in self.actors:
            await self._start(slot)

    async def _start(self, slot: int) -> Actor:
        record = self._record.seats[slot].program = ProgramRecord()
        log = self._stage.log(seat_log(slot), "seat-log", slot)
        try:
            actor = await self._stage.start(self._launch(slot), record, log, log)
        except StartError as error:
            actor = Actor(self._stage, f"seat-{slot}", record)
            record.start_error = str(error)
        self.actors[slot] = actor
        return actor

    def _launch(self, slot: int) -> Launch:
        runtime, scenario, player = self._stage.runtime, self._scenario, self._scenario.seats[slot].player
        relay = self.relays.get(slot)
        address = f"{runtime.harness_host}:{relay.port}" if relay else f"{self._game.peer_host}:{self._game.port}"
        url = f"ws://{address}{player_path('/player', slot, self._tokens[slot])}"
        env = {**player.env, **self._venue.secret_env, "COWORLD_PLAYER_WS_URL": url, "COGAMES_ENGINE_WS_URL": url}
        if self._endpoints:
            env["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"] = self._endpoints.artifact_url(slot)
            if scenario.model_outage:
                env |= model_env(self._endpoints.model_url(slot))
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
            if actor := self.actors.get(slot):
                name = seat_artifact(slot)
                collect_file(folder, name, actor.program, self._stage.folder / name, self._record.files)
