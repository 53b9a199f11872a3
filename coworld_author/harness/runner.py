"""Plays one scenario from start to finish, and leaves its evidence folder whatever happens."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord, FileRecord, Probe, SeatRecord
from coworld_author.evidence.output import write_record
from coworld_author.evidence.recorders import new_token
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness import environment
from coworld_author.harness.endings import EndingWatch
from coworld_author.harness.live import LiveEpisode, LiveProgram, RunContext
from coworld_author.harness.probes import Spectator, load_page, player_path, try_bad_token, try_door, wait_until_ready
from coworld_author.harness.scenario import Scenario
from coworld_author.harness.seating import Seating
from coworld_author.harness.services import Services
from coworld_author.harness.workspace import Workspace, scan_artifacts, watchlist_for
from coworld_author.runtimes.interface import Launch, Listener, MachineError, StartError

_LOBBY_FRAME_SECONDS = 3.0
_SIGTERM_SECONDS = 10.0


@dataclass(frozen=True)
class LiveGame:
    """A healthy game, for a visitor: a browser, or the person at the keyboard."""

    port: int
    tokens: tuple[str, ...]
    folder: Path


Visitor = Callable[[LiveGame], Awaitable[None]]


class EpisodeRun:
    def __init__(self, scenario: Scenario, context: RunContext, folder: Path, visitor: Visitor | None = None) -> None:
        self._scenario, self._context, self._visitor = scenario, context, visitor
        self._tokens = tuple(new_token() for _ in scenario.seats)
        self._live = LiveEpisode(context.runtime, folder, watchlist_for(scenario, context, self._tokens))
        self._live.counting_is_progress = not scenario.has_broken_socket
        self.record = _blank_record(scenario)
        self._workspace: Workspace | None = None
        self._seating: Seating | None = None
        self._services: Services | None = None
        self._game: LiveProgram | None = None
        self._turn_to_start = contextlib.AsyncExitStack()
        self.began = False

    @property
    def episode(self) -> Episode:
        return Episode(self._live.folder, self.record)

    @property
    def seconds_in_play(self) -> float:
        return 0.0 if self.record.seated_at is None else self._live.now() - self.record.seated_at

    async def play(self, on_start: Callable[[], None] = lambda: None) -> Episode:
        """Play it. A fault of the machine ends the episode as `machine-fault`; cancelling ends it as `interrupted`."""
        await self._turn_to_start.enter_async_context(self._context.starts)
        self.began = True
        self._live.restart_clock()
        self.record.began = round(time.time(), 3)
        on_start()
        try:
            with self._blaming_the_machine():
                self.record.ending = await self._conduct()
        finally:
            await self._turn_to_start.aclose()
            await _to_its_end(self._clear_up())
        return self.episode

    @contextlib.contextmanager
    def _blaming_the_machine(self) -> Iterator[None]:
        try:
            yield
        except MachineError as error:
            self.record.ending, self.record.detail = (
                Ending.MACHINE_FAULT,
                f"{error.message} {error.remedy or ''}".strip(),
            )
        except OSError as error:
            self.record.ending = Ending.MACHINE_FAULT
            self.record.detail = f"Cannot keep the episode's evidence: {error.strerror or error}."

    async def _conduct(self) -> Ending:
        live, scenario, context, record = self._live, self._scenario, self._context, self.record
        listener = context.runtime.listener(environment.GAME_PORT)
        workspace = self._workspace = Workspace(live, record.files)
        workspace.put_config(scenario.config, self._tokens)
        if scenario.relayed:
            self._services = Services(context.runtime, live.folder)
            record.model_calls = self._services.model_calls if scenario.model_outage else None
        if context.manifest.game_hosted:
            await asyncio.to_thread(workspace.put_player_files, scenario.seats, context.manifest.game.runnable.env)
        elif scenario.until != "probes":
            self._seating = Seating(live, scenario, context, record, self._tokens, listener, self._services)
            await self._seating.open_relays()
            await self._seating.warm_up()
            live.raise_faults()
            if not all(probe.ok for probe in record.probes.values()):
                return Ending.OUT_OF_TIME if context.time_left < 0 else Ending.PLAYER_CRASHED

        game = self._game = await self._start_game(listener, workspace)
        if record.game.start_error:
            return Ending.NOT_STARTED
        watch = EndingWatch(live, scenario, context, record, workspace, game, self._seating)
        health = await wait_until_ready(live, game.port, "/healthz", context.timeout, watch.is_over)
        record.probes["healthz"] = health
        if health.ok is False:
            return Ending.UNHEALTHY
        if health.ok:
            record.healthy_at = live.now()
            watch.spectator = Spectator(live, record, game.port, pings=Kind.SMOKE in scenario.kinds)
            if await self._open_play(game, watch.spectator, watch):
                return await watch.ending_without_play()
        live.spawn(self._let_the_next_start())
        ending = await watch.wait_for_ending()
        await self._turn_to_start.aclose()
        return await watch.wind_down(ending)

    async def _start_game(self, listener: Listener, workspace: Workspace) -> LiveProgram:
        live, manifest, runnable = self._live, self._context.manifest, self._context.manifest.game.runnable
        stdout, stderr = live.log(names.GAME_STDOUT, "game-log"), live.log(names.GAME_STDERR, "game-log")
        try:
            ports = environment.extra_ports(runnable.env, as_declared=self._scenario.until == "exit")
            limits = environment.limits_for(runnable, official=self._scenario.official_limits, is_game=True)
        except StartError as error:
            self.record.game.start_error = str(error)
            return LiveProgram(live, "game", self.record.game)
        env = environment.server_env(manifest, listener, self._context.secret_uris) | workspace.env
        env |= environment.identity_env(manifest, str(uuid.uuid4())) | environment.extra_ports_env(ports)
        if self._services and self._scenario.model_outage:
            env |= environment.model_env(self._services.model_url(None))
        launch = Launch("game", runnable.image, runnable.run, env, listener, ports, workspace.shared, limits)
        return await live.start(launch, self.record.game, stdout, stderr)

    async def _open_play(self, game: LiveProgram, spectator: Spectator, watch: EndingWatch) -> bool:
        """Probe the routes and seat the players. Return True when the scenario needs no play."""
        live, scenario = self._live, self._scenario
        if Kind.SMOKE in scenario.kinds or scenario.until == "probes":
            await self._probe_routes(game.port)
            if (intruder := self.record.probes.get("bad-token")) and intruder.detail.startswith("was accepted"):
                return True  # Our probe has taken seat 0, so whatever followed would not be the baseline's doing.
        if scenario.until in ("probes", "first-frame"):
            await self._turn_to_start.aclose()
            await live.until(lambda: spectator.traffic.received or watch.is_over(), _LOBBY_FRAME_SECONDS)
        if scenario.until == "probes":
            if not self._context.manifest.game_hosted and spectator.traffic.connected_at is not None:
                spoke = spectator.traffic.received > 0
                self.record.probes["global-lobby"] = Probe(ok=spoke, detail="no player was seated", at=live.now())
            await self._try_doors(game)
            return True
        if scenario.until == "first-frame" and spectator.traffic.received:
            return True
        # A game of a few milliseconds must not be over before its viewer has arrived.
        await live.until(lambda: spectator.answered, 1)
        if self._seating:
            live.spawn(self._seating.fill(game.port))
        else:
            self.record.seated_at = live.now()
        if self._visitor and game.port:
            live.spawn(self._visit(game.port))
        return False

    async def _visit(self, port: int) -> None:
        assert self._visitor
        await self._visitor(LiveGame(port, self._tokens, self._live.folder))

    async def _probe_routes(self, port: int | None) -> None:
        live = self._live
        questions = {"global-page": load_page(live, port, "/client/global")}
        if not self._context.manifest.game_hosted:
            questions["player-page"] = load_page(live, port, player_path("/client/player", 0, self._tokens[0]), 0)
            questions["bad-token"] = try_bad_token(live, port)
        self.record.probes.update(zip(questions, await asyncio.gather(*questions.values()), strict=True))

    async def _try_doors(self, game: LiveProgram) -> None:
        live, tokens = self._live, self._tokens
        self.record.seated_at = live.now()
        if not self._context.manifest.game_hosted:
            doors = {"slot-out-of-range": try_door(live, game.port, len(tokens), tokens[-1])}
            if len(tokens) > 1:
                doors["crossed-token"] = try_door(live, game.port, 1, tokens[0])
            self.record.probes.update(zip(doors, await asyncio.gather(*doors.values()), strict=True))
            if self.record.probes["slot-out-of-range"].ok and game.running:
                # In some languages, index -1 is the last seat's.
                self.record.probes["negative-slot"] = await try_door(live, game.port, -1, tokens[-1])
        if self._visitor and game.port and game.running:
            await self._visit(game.port)
        await game.terminate(min(_SIGTERM_SECONDS, self._context.timeout))

    async def _let_the_next_start(self) -> None:
        await self._live.until(lambda: not (self._seating and self._seating.busy), 15)
        await self._turn_to_start.aclose()

    async def _clear_up(self) -> None:
        live, record = self._live, self.record
        if self._seating:
            self._seating.close()
        await live.stop()
        record.seconds = live.now()
        record.last_progress_at = live.last_progress
        with self._blaming_the_machine():
            await asyncio.to_thread(self._collect)
        await live.remove()
        with self._blaming_the_machine():
            write_record(live.folder / names.RECORD, record)

    def _collect(self) -> None:
        record = self.record
        if services := self._services:
            services.close()
            record.model_calls = dict(services.model_calls) if self._scenario.model_outage else None
            record.files |= {
                names.seat_artifact(slot): FileRecord(size=size) for slot, size in services.uploads.items()
            }
        if self._workspace:
            self._workspace.collect(self._game.program if self._game else None)
        if self._seating:
            self._seating.collect()
        scan_artifacts(self._live, record, game_hosted=self._context.manifest.game_hosted)
        for log in self._live.logs:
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


def _blank_record(scenario: Scenario) -> EpisodeRecord:
    listed = scenario.config.get("players")
    shown = [entry.get("name") if isinstance(entry, dict) else None for entry in listed] if type(listed) is list else []
    return EpisodeRecord(
        name=scenario.name,
        kinds=list(scenario.kinds),
        purpose=scenario.purpose,
        variant=scenario.variant,
        seed=scenario.seed,
        made_up_roster=scenario.made_up_roster,
        hosted_names=scenario.hosted_names,
        relayed=scenario.relayed,
        join_window=scenario.join_window,
        seats=[
            SeatRecord(
                slot=slot,
                player=seat.player.id,
                name=shown[slot] if slot < len(shown) and isinstance(shown[slot], str) else None,
                role=seat.role,
            )
            for slot, seat in enumerate(scenario.seats)
        ],
    )
