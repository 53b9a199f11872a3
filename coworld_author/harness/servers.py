"""Starts the two servers that are not episodes: the game in replay mode, and a commissioner."""

import asyncio
import contextlib
import json
import shutil
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path

from coworld_author.evidence.episode import REPLAY, replay_server_log
from coworld_author.evidence.episode_record import Probe, ProgramRecord
from coworld_author.evidence.folder import CommissionerRecord
from coworld_author.evidence.recorders import Watchlist
from coworld_author.harness import environment, probes
from coworld_author.harness.scenario import RunContext
from coworld_author.harness.supervisor import LiveProgram, Supervisor
from coworld_author.runtimes.interface import Launch

ReplayVisitor = Callable[[int], Awaitable[None]]
"""Called with the port of a replay server that has answered."""


async def serve_replay(
    context: RunContext,
    folder: Path,
    *,
    over_http: bool,
    visitor: ReplayVisitor | None = None,
    replay: Path | None = None,
) -> Probe:
    """Start the game image on the replay in `folder` (or on `replay`), and ask for its page and its first frame."""
    runtime, runnable = context.runtime, context.manifest.game.runnable
    live = Supervisor(runtime, folder, environment.secret_watchlist(context.secret_uris), context.profile)
    listener, serving = runtime.listener(environment.GAME_PORT), contextlib.AsyncExitStack()
    shared = None if over_http else runtime.shared_folder("/coworld-replay")
    try:
        env = environment.server_env(context.manifest, listener, context.secret_uris)
        if shared:
            await asyncio.to_thread(shutil.copyfile, replay or folder / REPLAY, shared.host / REPLAY)
            (shared.host / REPLAY).chmod(0o644)
            env["COGAME_LOAD_REPLAY_URI"] = shared.uri(REPLAY)
        else:
            from coworld_author.harness.services import Services

            services = await serving.enter_async_context(Services(folder).serve(runtime))
            env["COGAME_LOAD_REPLAY_URI"] = services.replay_url()
        limits = environment.limits_for(runnable, official=False, is_game=False)
        log = live.log(replay_server_log("http" if over_http else "file"), "game-log")
        launch = Launch("replay", runnable.image, runnable.run, env, listener, folder=shared, limits=limits)
        server = await live.start(launch, ProgramRecord(), log, log)
        problem = await _start_problem(live, server, context.timeout) or await _replay_problem(server.port)
        live.raise_faults()
        if visitor and server.port and not problem:
            await visitor(server.port)
        return Probe(ok=problem is None, detail=problem or "served its page and a frame", at=live.now())
    finally:
        await live.stop()
        await live.remove()
        await serving.aclose()


async def _start_problem(live: Supervisor, server: LiveProgram, timeout: float) -> str | None:
    if server.record.start_error:
        return f"it could not be started: {server.record.start_error}"
    health = await probes.wait_until_ready(live, server.port, "/healthz", timeout, lambda: not server.running)
    if health.ok is None:
        return f"it exited with status {server.record.exit_code} before /healthz answered"
    return None if health.ok else f"/healthz still {health.detail} after {timeout:g} s"


async def _replay_problem(port: int | None) -> str | None:
    page = await probes.get(port, "/client/replay")
    if not page.status or page.status >= 400:
        return f"/client/replay {page.describe()}"
    try:
        async with (
            probes.open_socket(port, "/replay", max_size=None) as socket,
            asyncio.timeout(probes.FIRST_FRAME_SECONDS),
        ):
            return None if await socket.recv(decode=False) else "/replay sent an empty frame"
    except probes.SOCKET_ERRORS as error:
        return f"/replay sent no frame ({probes.describe_error(error)})"


async def ask_commissioner(context: RunContext, index: int) -> CommissionerRecord:
    """Ask a commissioner to schedule rounds for a league of two, as the official certifier does."""
    runtime, commissioner = context.runtime, context.manifest.commissioner[index]
    scratch = runtime.shared_folder("/unused").host
    live = Supervisor(runtime, scratch, Watchlist(), context.profile)
    log = live.log("log", "game-log")
    listener = runtime.listener(environment.GAME_PORT)
    try:
        launch = Launch("commissioner", commissioner.image, commissioner.run, commissioner.env, listener)
        server = await live.start(launch, ProgramRecord(), log, log)
        problem = await _start_problem(live, server, context.timeout) or await _schedule_problem(
            server, context.timeout
        )
        live.raise_faults()
    finally:
        await live.stop()
        await live.remove()
    reply = Probe(ok=problem is None, detail=problem or "answered a request to schedule rounds", at=live.now())
    return CommissionerRecord(index=index, reply=reply, log=(scratch / "log").read_text(errors="replace")[-4000:])


async def _schedule_problem(server: LiveProgram, timeout: float) -> str | None:
    try:
        async with probes.open_socket(server.port, "/round") as socket, asyncio.timeout(timeout):
            await socket.send(json.dumps(_schedule_request()))
            reply = json.loads(await socket.recv())
    except probes.SOCKET_ERRORS as error:
        return f"/round gave no reply ({probes.describe_error(error)})"
    except ValueError:
        return "its reply on /round is not JSON"
    kind = reply.get("type") if isinstance(reply, dict) else None
    if kind != "schedule_rounds_response":
        return f"its reply on /round has type {kind!r}, not 'schedule_rounds_response'"
    rounds = reply.get("rounds", [])
    if not isinstance(rounds, list) or not all(map(_is_round, rounds)):
        return "each of its `rounds` must have a UUID `division_id` and a `round_config` object"
    return None


def _is_round(entry: object) -> bool:
    try:
        return isinstance(entry, dict) and bool(uuid.UUID(entry["division_id"])) and type(entry["round_config"]) is dict
    except (KeyError, ValueError, TypeError, AttributeError):
        return False


def _schedule_request() -> dict[str, object]:
    league, division, *policies = (f"00000000-0000-4000-8000-{number:012}" for number in range(1, 5))
    member = {"league_id": league, "division_id": division, "status": "competing", "is_champion": True}
    return {
        "type": "schedule_rounds_request",
        "league": {"id": league, "commissioner_key": "container", "commissioner_config": None},
        "divisions": [{"id": division, "name": "Certification", "level": 1, "type": "competition"}],
        "active_memberships": [
            {**member, "id": policy, "policy_version_id": policy, "player_id": f"cert-player-{n}", "preferences": {}}
            for n, policy in enumerate(policies)
        ],
        "recent_rounds": [],
    }
