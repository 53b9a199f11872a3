"""Plays a batch of ordinary episodes with chosen players, and judges each."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.lineup import Lineup
from coworld_author.commands.preparation import (
    NotPlayableError,
    RuntimeChoice,
    require_known_runtime,
    require_playable,
)
from coworld_author.commands.session import Session
from coworld_author.defaults import DEFAULT_TIMEOUT_SECONDS, require_positive
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import RECORD, Episode, seat_log
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import INTERRUPTED, Ending
from coworld_author.harness.events import Progress
from coworld_author.harness.live import RunContext, core_count
from coworld_author.harness.scenario import Scenario, Seat
from coworld_author.harness.scheduler import Scheduler
from coworld_author.judge.declaration import Case
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.report.record import Report
from coworld_author.scenarios.configs import Config

MOST_EPISODES = 9999

_TRIES_BEFORE_GIVING_UP = 3
_NO_ROUTE = re.compile(r"refused|timed? ?out|unreachable|no route|not known|ECONN|EHOST", re.IGNORECASE)


@dataclass(frozen=True)
class _Draw:
    """What sets one episode of the batch apart."""

    name: str
    config: Config
    shift: int
    """How many seats everyone has moved on."""


def run(
    path: str | os.PathLike[str] = ".",
    players: Sequence[str | os.PathLike[str]] = (),
    *,
    command: Sequence[str] = (),
    variant: str | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    rotate: bool = False,
    jobs: int | None = None,
    scenarios: Sequence[str] = (),
    runtime: RuntimeChoice = "auto",
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    secret_env: Mapping[str, str] | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    output_dir: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Play episodes of the fixture or of a variant, judge each, and sum up the scores by player and by seat.

    `players` are images or, for a game-hosted game, files or folders; a bundled player's id names that player.
    `command` is `--run`. `episodes` is 1, or with `rotate` one per seat. No engine, a full disk or an interruption is
    the report's `obstacle`; only wrong arguments and an unusable output folder raise.
    """
    require_positive(episodes=episodes, jobs=jobs, timeout_seconds=timeout_seconds)
    require_known_runtime(runtime)
    players = [players] if isinstance(players, str | os.PathLike) else players
    command = [command] if isinstance(command, str) else command
    source, selection, progress = load_source(Path(path)), Selection(select, ignore), progress or Progress()
    settings, fault = load_settings(source.project), None
    # Arguments are refused before the output folder is opened, which clears the last run's evidence.
    try:
        require_playable(Case("run", source, settings))
        assert source.manifest
        hints = settings.settings.game
        lineup = Lineup(source.manifest, hints, players, command=command, variant=variant, secret_env=secret_env)
        lineup.require_runtime(runtime)
        draws = _chosen(_draws(lineup, episodes or (lineup.size if rotate else 1), seed, rotate), scenarios)
    except NotPlayableError as error:
        fault = error
    valued = {
        "--variant": variant,
        "--episodes": episodes,
        "--seed": seed,
        "--runtime": None if runtime == "auto" else runtime,
        "--timeout-seconds": None if timeout_seconds == DEFAULT_TIMEOUT_SECONDS else f"{timeout_seconds:g}",
    }
    invocation = ["coworld-author", "run", os.fspath(path), *(os.fspath(player) for player in players)]
    invocation += ["--rotate"] * rotate
    for flag, value in (*(("--run", part) for part in command), *valued.items()):
        invocation += [] if value is None else [flag, str(value)]
    invocation += [part for name in secret_env or () for part in ("--secret-env", name)]

    session = Session("run", source, selection, Path(output_dir) if output_dir else None, progress, invocation)
    session.evidence.run.timeout_seconds = timeout_seconds
    with session.collecting():
        if fault:
            raise fault
        seats = lineup.prepare(session.preparation, runtime)
        context = session.preparation.context(timeout_seconds, secret_env)
        if rotate and not scenarios and len(draws) % lineup.size:
            progress.say(
                f"{len(draws)} episodes do not give each player every seat equally; use a multiple of {lineup.size}"
            )
        batch = [_scenario(lineup, draw, seats) for draw in draws]
        run_to_the_end(_play(session, context, batch, jobs or _default_jobs(context), progress))
    session.evidence.attempts.sort(key=lambda episode: episode.name)
    return session.conclude()


def _draws(lineup: Lineup, count: int, seed: int | None, rotate: bool) -> list[_Draw]:
    if count > MOST_EPISODES:
        raise UsageError(
            f"--episodes takes at most {MOST_EPISODES}.", "Play several batches, each with its own --seed."
        )
    written = lineup.config.get(lineup.editor.seed_key)
    first = written if seed is None and type(written) is int else seed
    return [
        _Draw(
            f"episode-{index + 1:04d}",
            lineup.config if first is None else lineup.seeded(first + index),
            index % lineup.size if rotate else 0,
        )
        for index in range(count)
    ]


def _chosen(draws: list[_Draw], names: Sequence[str]) -> list[_Draw]:
    known = [draw.name for draw in draws]
    for name in names:
        if name not in known:
            span = " to ".join(dict.fromkeys((known[0], known[-1])))
            raise UsageError(f"This batch has no episode named {name!r}.", f"It has {span}; --episodes adds more.")
    return [draw for draw in draws if not names or draw.name in names]


def _scenario(lineup: Lineup, draw: _Draw, seats: tuple[Seat, ...]) -> Scenario:
    seats = seats[-draw.shift :] + seats[: -draw.shift]
    seed = lineup.editor.seed_of(draw.config)
    purpose = f"Variant {lineup.variant}" if lineup.variant else "The certification fixture"
    return Scenario(
        draw.name,
        ("ordinary",),
        purpose if seed is None else f"{purpose}, seed {seed}",
        lineup.named(draw.config, seats, moved=draw.shift > 0),
        seats,
        variant=lineup.variant,
        seed=seed,
        join_window=lineup.editor.window_seconds(draw.config),
    )


def _default_jobs(context: RunContext) -> int:
    """No more than a core each: a starved player misses deadlines, and its score would say so."""
    roles = (context.manifest.game.runnable, *context.manifest.player)
    return 1 if any(role.resources and role.resources.requests.gpu for role in roles) else core_count()


async def _play(session: Session, context: RunContext, batch: list[Scenario], jobs: int, progress: Progress) -> None:
    scheduler = Scheduler(context, session.output, session.evidence, progress, jobs)
    progress.planned(len(batch))
    # The first few show whether the rest are worth playing.
    opening = batch[: jobs * -(-_TRIES_BEFORE_GIVING_UP // jobs)]
    try:
        await scheduler.certify(None, opening)
        rest = batch[len(opening) :]
        suspect = not scheduler.machine_fault and all(map(_may_be_firewalled, session.evidence.episodes))
        if suspect and context.runtime.name == "docker":
            rest = await _try_without_the_relay(session, scheduler, opening, rest, progress)
        if any(episode.record.ending == Ending.FINISHED for episode in session.evidence.episodes):
            await scheduler.certify(None, rest)
    except asyncio.CancelledError:
        scheduler.leave_unplayed(batch, INTERRUPTED)
        raise
    hopeless = f"None of the first {len(opening)} episodes finished, so the rest were not played."
    scheduler.leave_unplayed(batch, scheduler.machine_fault or hopeless)
    session.evidence.run.obstacle = scheduler.machine_fault


def _may_be_firewalled(episode: Episode) -> bool:
    record = episode.record
    started = [seat for seat in record.seats if seat.program and seat.traffic]
    if not started or any(seat.traffic and seat.traffic.reached for seat in started):
        return False
    still_trying = record.ending == Ending.STALLED and any(
        seat.program and seat.program.stopped_by_us for seat in started
    )
    return still_trying or any(_NO_ROUTE.search(episode.log(seat_log(seat.slot))) for seat in started)


async def _try_without_the_relay(
    session: Session, scheduler: Scheduler, played: list[Scenario], rest: list[Scenario], progress: Progress
) -> list[Scenario]:
    """Only an episode that finishes without the relay tells this machine's firewall from a broken player."""
    progress.say("No player reached the relay on this machine; trying without it")
    relayed = next(episode for episode in session.evidence.episodes if episode.name == played[0].name)
    await scheduler.again(relayed.name, relayed=False)
    direct = session.evidence.attempts[-1]
    if direct.record.ending != Ending.FINISHED:
        # The relayed attempt is the one to judge: it saw which player never connected.
        for episode in (relayed, direct):
            episode.record.superseded = episode is direct
            write_record(episode.folder / RECORD, episode.record)
        return rest
    for scenario in played[1:]:
        await scheduler.again(scenario.name, relayed=False)
    return [replace(scenario, relayed=False) for scenario in rest]
