"""Plays one scenario from start to finish, and leaves its evidence folder whatever happens."""

import asyncio
import contextlib
import math
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from coworld_author.analysis.network import chose_to_stay_away
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import FileRecord
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.harness import environment
from coworld_author.harness.endings import EndingWatch
from coworld_author.harness.experiment import ScriptSoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.probes import Spectator, look_and_leave, probe_routes, wait_until_ready
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.harness.seating import Seating
from coworld_author.harness.sharing import groups_of, may_be_spoiled
from coworld_author.harness.supervisor import LiveProgram
from coworld_author.harness.workspace import Workspace, scan_artifacts
from coworld_author.runtimes.interface import Launch, Listener, MachineError, StartError

# How many players weigh as much as one that plays in a container of its own.
_WAITING_PLAYERS_TO_ONE = 8
_SHARING_PLAYERS_TO_ONE = 5
_SECONDS_TO_SHOW_A_SCRIPT = 2.0


class EpisodeRun:
    def __init__(self, scenario: Scenario, context: RunContext, folder: Path) -> None:
        self._live = LiveEpisode(scenario, context, folder)
        self.record = self._live.record
        self.episode = Episode(folder, self.record)
        self._workspace: Workspace | None = None
        self._seating: Seating | None = None
        self._game: LiveProgram | None = None
        self._turn_to_start = contextlib.AsyncExitStack()
        self._serving = contextlib.AsyncExitStack()

    @property
    def seconds_in_play(self) -> float:
        return 0.0 if self.record.seated_at is None else self._live.now() - self.record.seated_at

    @property
    def script_so_far(self) -> ScriptSoFar | None:
        """None until there is enough to go by."""
        play = self.record.scripted
        if play and not play.was_followed:
            return "left"
        has_lasted = self.seconds_in_play > _SECONDS_TO_SHOW_A_SCRIPT
        return "followed" if play and has_lasted and play.sent >= min(play.messages, len(self.record.seats)) else None

    async def play(self, on_start: Callable[[], None]) -> None:
        """A fault of the machine ends the episode as `machine-fault`; cancelling ends it as `interrupted`."""
        context, scenario, players = self._live.context, self._live.scenario, self._players
        running = 1 + (players // _WAITING_PLAYERS_TO_ONE if scenario.waits_in_the_lobby else players)
        async with context.room.holding(running, first=scenario.is_awaited):
            sharing = min(players, len(groups_of(self._live)))
            starting = 1 + players - sharing + math.ceil(sharing / _SHARING_PLAYERS_TO_ONE)
            await self._turn_to_start.enter_async_context(context.starts.holding(starting, first=scenario.is_awaited))
            await self._play(on_start)

    @property
    def _players(self) -> int:
        """How many programs its seats start."""
        live = self._live
        seats_nobody = live.context.manifest.game_hosted or not {Kind.DOORS, Kind.EARLY}.isdisjoint(self.record.kinds)
        return 0 if seats_nobody else len(live.seats) - live.scenario.scripted_seats

    async def _play(self, on_start: Callable[[], None]) -> None:
        self._live.restart_clock()
        self.record.began = round(time.time(), 3)
        on_start()
        try:
            with self._blaming_the_machine():
                await self._install()
                self.record.ending = await self._conduct()
        finally:
            await self._turn_to_start.aclose()
            await _to_its_end(self._clear_up())

    @contextlib.contextmanager
    def _blaming_the_machine(self) -> Iterator[None]:
        record = self.record
        try:
            yield
        except MachineError as error:
            record.ending, record.detail = Ending.MACHINE_FAULT, f"{error.message} {error.remedy or ''}".strip()
        except OSError as error:
            record.ending, cause = Ending.MACHINE_FAULT, error.strerror or error
            record.detail = f"Cannot keep the episode's evidence: {cause}. Free some space, or change --output-dir."

    async def _install(self) -> None:
        live = self._live
        # Both are imported only here, so that the official episode does not pay for loading aiohttp.
        if self.record.relayed:
            from coworld_author.harness.services import Services

            live.services = await self._serving.enter_async_context(Services(live.folder).serve(live.runtime))
        if not live.scenario.rules.official and Capability.RELAY in live.context.capabilities:
            from coworld_author.harness.sidecar.server import Sidecar

            live.sidecar = Sidecar(live)
            self._serving.push_async_callback(live.sidecar.close)
        for behaviour in live.scenario.behaviours:
            behaviour.install(live)

    async def _conduct(self) -> Ending:
        live, context, record = self._live, self._live.context, self.record
        listener = live.runtime.listener(environment.GAME_PORT)
        workspace = self._workspace = Workspace(live)
        if context.manifest.game_hosted:
            await asyncio.to_thread(workspace.put_player_files)
        elif not live.in_place_of_play:
            self._seating = Seating(live, listener)
            await self._seating.open_relays()
            await self._seating.warm_up()
            live.raise_faults()
            if not all(probe.ok for probe in record.probes.values()):
                return Ending.OUT_OF_TIME if context.time_left < 0 else Ending.PLAYER_CRASHED

        game = self._game = await self._start_game(listener, workspace)
        if record.game.start_error:
            return Ending.NOT_STARTED
        watch = EndingWatch(live, workspace, game, self._seating)
        health = await wait_until_ready(live, game.port, "/healthz", context.timeout, watch.is_over)
        record.probes["healthz"] = health
        if health.ok is False:
            return Ending.UNHEALTHY
        if health.ok:
            record.healthy_at = live.now()
            watch.spectator = Spectator(live, record, game.port, pings=live.scenario.rules.official)
            if await self._open_play(game, watch.spectator):
                return watch.ending_without_play()
        live.spawn(self._let_the_next_start())
        ending = await watch.wait_for_ending()
        await self._turn_to_start.aclose()
        return await watch.wind_down(ending)

    async def _start_game(self, listener: Listener, workspace: Workspace) -> LiveProgram:
        live, rules, manifest = self._live, self._live.scenario.rules, self._live.context.manifest
        runnable = manifest.game.runnable
        stdout, stderr = live.log(names.GAME_STDOUT, "game-log"), live.log(names.GAME_STDERR, "game-log")
        try:
            ports = environment.extra_ports(runnable.env, as_declared=rules.official)
            limits = environment.limits_for(runnable, official=rules.official_limits, is_game=True)
        except StartError as error:
            self.record.game.start_error = str(error)
            return LiveProgram(live, "game", self.record.game)
        env = environment.server_env(manifest, listener, live.context.secret_uris) | workspace.env
        env |= environment.identity_env(manifest, str(uuid.uuid4())) | environment.extra_ports_env(ports)
        env = await live.with_model(None, env) | await live.proxy_env(None, listener)
        launch = Launch(
            "game", runnable.image, runnable.run, env, listener, ports, workspace.shared, limits, closed=live.is_closed
        )
        return await live.start(launch, self.record.game, stdout, stderr)

    async def _open_play(self, game: LiveProgram, spectator: Spectator) -> bool:
        """Probe the routes and seat the players. Return True when the scenario needs no play."""
        live = self._live
        if live.in_place_of_play:
            await self._turn_to_start.aclose()
            self.record.seated_at = live.now()
            await live.in_place_of_play(game)
            return True
        if live.scenario.rules.official and not await probe_routes(live, game.port):
            return True  # Our probe has taken seat 0, so whatever followed would not be the baseline's doing.
        # A game of a few milliseconds must not be over before its viewer has arrived.
        await live.until(lambda: spectator.answered, 1)
        if live.is_timed:
            live.spawn(look_and_leave(live, self.record, game.port))
        if self._seating:
            live.spawn(self._seating.fill(game.port))
        else:
            self.record.seated_at = live.now()
        if game.port:
            for visitor in live.visitors:
                live.spawn(visitor(game.port))
        return False

    async def _let_the_next_start(self) -> None:
        await self._live.until(lambda: not (self._seating and self._seating.busy), 15)
        await self._turn_to_start.aclose()

    async def _clear_up(self) -> None:
        live, record = self._live, self.record
        if self._seating:
            self._seating.close()
        live.egress.close()
        await live.stop()
        record.log_times = live.log_times
        for slot, started in ((None, self._game), *((seat.record.slot, seat.program) for seat in live.seats)):
            live.egress.note(slot, started.program.hosts_tried() if started and started.program else ())
        await self._serving.aclose()
        record.seconds, record.last_progress_at = live.now(), live.last_progress
        with self._blaming_the_machine():
            await asyncio.to_thread(self._collect)
        if record.ending not in (Ending.INTERRUPTED, Ending.MACHINE_FAULT):
            with self._blaming_the_machine():
                live.raise_losses()  # A program that seemed to run on may have ended long ago.
        await live.remove()
        if not may_be_spoiled(record):
            live.context.absentees |= {seat.player for seat in record.seats if chose_to_stay_away(self.episode, seat)}
        with self._blaming_the_machine():
            write_record(live.folder / names.RECORD, record)

    def _collect(self) -> None:
        live = self._live
        for slot, size in live.services.uploads.items() if live.services else ():
            self.record.files[names.seat_artifact(slot)] = FileRecord(size=size)
        if self._workspace:
            self._workspace.collect(self._game.program if self._game else None)
        if self._seating:
            self._seating.collect()
        scan_artifacts(live)
        for log in live.logs:
            if log.error:
                raise log.error


async def _to_its_end(work: Awaitable[None]) -> None:
    """Put off a cancellation until the work is done: half-collected evidence would be judged as the game's fault."""
    task = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    task.result()
    if cancelled:
        raise cancelled
