"""Fills the seats of a platform-hosted episode: player programs, their relays, and stand-ins."""

import asyncio
from functools import partial
from itertools import pairwise

from coworld_author.evidence.episode import seat_artifact, seat_log
from coworld_author.evidence.episode_record import ProgramRecord
from coworld_author.harness.environment import limits_for
from coworld_author.harness.live import LiveEpisode, LiveSeat
from coworld_author.harness.probes import open_socket, player_path, wait_until_ready
from coworld_author.harness.relay import Relay
from coworld_author.harness.sharing import groups_of
from coworld_author.harness.supervisor import LiveProgram
from coworld_author.harness.workspace import collect_file
from coworld_author.runtimes.interface import Launch, Listener, SharedFolder, StartError

# Shorter than a default client's handshake timeout.
_LONGEST_QUEUE_SECONDS = 5.0


class Seating:
    def __init__(self, live: LiveEpisode, game: Listener) -> None:
        self._live, self._game = live, game
        taken = [seat for slot in live.joining_order if (seat := live.seats[slot]).runs_player or seat.stand_in]
        self._on_time = [seat for seat in taken if seat.late_by is None]
        self._late = [seat for seat in taken if seat.late_by is not None]
        self._artifact_folders: dict[int, SharedFolder] = {}
        self._groups = groups_of(live)
        self.busy = True
        """True while programs are being started."""
        self.still_to_come = max((seat.late_by or 0 for seat in self._late), default=0.0)
        """How late the last seat will be; 0 once it has been started."""

    async def open_relays(self) -> None:
        live = self._live
        for seat in (*self._on_time, *self._late):
            if seat.stand_in or live.record.relayed:
                plays = seat.record.scripted or not seat.stand_in
                seat.relay = Relay(live, seat.record.slot, seat.filters, acts_count_as_progress=plays)
                seat.relay.expected_query = f"slot={seat.record.slot}", f"token={seat.token}"
                seat.record.traffic = seat.relay.traffic
                await seat.relay.open()
        # A fixed order of joining makes two runs of one seed comparable.
        for ahead, relay in pairwise(seat.relay for seat in self._on_time if seat.relay):
            relay.before_joining = partial(self._wait_for, ahead)

    async def _wait_for(self, ahead: Relay) -> None:
        await self._live.until(lambda: ahead.answered, _LONGEST_QUEUE_SECONDS)

    async def warm_up(self) -> None:
        """Players with a `startup` gate are ready before the game starts."""
        await asyncio.gather(*(self._warm_up(seat) for seat in (*self._on_time, *self._late) if not seat.stand_in))

    async def _warm_up(self, seat: LiveSeat) -> None:
        live, slot = self._live, seat.record.slot
        if gate := live.scenario.seats[slot].player.startup:
            program = await self._start(seat)
            live.record.probes[f"startup-{slot}"] = await wait_until_ready(
                live,
                program.port,
                gate.path,
                gate.timeout_seconds,
                lambda: not program.running or live.context.time_left < 0,
            )

    async def fill(self, game_port: int | None) -> None:
        live, began = self._live, self._live.now()
        await asyncio.gather(*(self._seat(seat, game_port) for seat in self._on_time))
        live.record.seated_at = live.now()
        live.note_progress()
        await live.until(lambda: all(map(_has_arrived, self._on_time)), live.context.timeout)
        self.busy = False
        await asyncio.gather(*(self._seat_late(seat, game_port, live.now() - began) for seat in self._late))
        self.still_to_come = 0.0

    async def _seat_late(self, seat: LiveSeat, game_port: int | None, start_up: float) -> None:
        # Its own start-up counts as lateness, and takes about as long as the others' did.
        late_by = seat.late_by or 0
        await asyncio.sleep(late_by - min(late_by / 4, start_up))
        await self._seat(seat, game_port)
        self._live.note_progress()

    async def _seat(self, seat: LiveSeat, game_port: int | None) -> None:
        live = self._live
        if seat.relay:
            seat.relay.game_port = game_port
        if seat.relay and seat.stand_in:
            path = player_path("/player", seat.record.slot, seat.token) + seat.added_query
            join = partial(open_socket, seat.relay.port, path, live.runtime.harness_bind, open_timeout=30)
            live.spawn(seat.stand_in(join))
        elif seat.program is None:
            await self._start(seat)

    async def _start(self, seat: LiveSeat) -> LiveProgram:
        live, slot = self._live, seat.record.slot
        record = seat.record.program = ProgramRecord()
        log = live.log(seat_log(slot), "seat-log", slot)
        try:
            seat.program = await live.start(await self._launch(seat), record, log, log)
        except StartError as error:
            seat.program, record.start_error = LiveProgram(live, f"seat-{slot}", record), str(error)
        return seat.program

    async def _launch(self, seat: LiveSeat) -> Launch:
        live, slot = self._live, seat.record.slot
        runtime, rules, player = live.runtime, live.scenario.rules, live.scenario.seats[slot].player
        host, port = (runtime.harness_host, seat.relay.port) if seat.relay else (self._game.peer_host, self._game.port)
        url = f"ws://{host}:{port}{player_path('/player', slot, seat.token)}"
        env = {**player.env, **live.context.secret_env, "COWORLD_PLAYER_WS_URL": url, "COGAMES_ENGINE_WS_URL": url}
        if live.services:
            env["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"] = live.services.artifact_url(slot)
        else:
            self._artifact_folders[slot] = runtime.shared_folder("/coworld-artifact")
            env["COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"] = self._artifact_folders[slot].uri(seat_artifact(slot))
        if player.startup:
            env["COWORLD_PLAYER_START_URL"] = f"http://{host}:{port}/healthz"
        assert player.image
        return Launch(
            f"seat-{slot}",
            player.image,
            player.run,
            await live.with_model(slot, env) | await live.proxy_env(slot, self._game),
            listener=runtime.listener(player.startup.port) if player.startup else None,
            folder=self._artifact_folders.get(slot),
            limits=limits_for(player, official=rules.official_limits, is_game=False),
            confined=not rules.official,
            closed=live.is_closed,
            group=self._groups.get(slot),
        )

    def close(self) -> None:
        for seat in self._live.seats:
            if seat.relay:
                seat.relay.close()

    def collect(self) -> None:
        """Copy the players' artifacts into the evidence. Blocks."""
        live = self._live
        for slot, folder in self._artifact_folders.items():
            if started := live.seats[slot].program:
                name = seat_artifact(slot)
                collect_file(folder, name, started.program, live.folder / name, live.record.files)


def _has_arrived(seat: LiveSeat) -> bool:
    return seat.relay is None or seat.relay.answered or (seat.program is not None and not seat.program.running)
