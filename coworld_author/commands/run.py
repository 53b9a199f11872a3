"""Plays a batch of ordinary episodes with chosen players, and judges each."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.lineup import Lineup
from coworld_author.commands.model_option import model_for_players, open_model
from coworld_author.commands.preparation import require_playable, wants_a_gpu
from coworld_author.commands.request_lineup import RequestLineup
from coworld_author.commands.session import Session, command_line, output_for, playing_flags
from coworld_author.defaults import DEFAULT_TIMEOUT_SECONDS, listed, require_positive
from coworld_author.errors import NotPlayableError, UsageError
from coworld_author.evidence.terms import Kind
from coworld_author.harness.events import Listener
from coworld_author.harness.scenario import Behaviour, RunContext, Scenario, Seat, core_count
from coworld_author.harness.scheduler import Batch
from coworld_author.harness.sidecar.address import address_of
from coworld_author.judge.declaration import Case
from coworld_author.judge.registry import Selection
from coworld_author.manifest.episode_request import request_among
from coworld_author.manifest.settings import SettingsSource, load_settings
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.report.record import Report
from coworld_author.runtimes.registry import RuntimeChoice, require_known_runtime
from coworld_author.scenarios.configs import Config

MOST_EPISODES = 9999

_TRIES_BEFORE_GIVING_UP = 3


@dataclass(frozen=True)
class _EpisodePlan:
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
    model: str | None = None,
    model_name: str | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    strict: bool = False,
    output_dir: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
) -> Report:
    """Play episodes of the fixture or of a variant, judge each, and sum up the scores by player and by seat.

    `players` are images or, for a game-hosted game, files or folders; a bundled player's id names that player.
    It may instead be the path of one episode request, a file that gives the config and each seat's container.
    `command` is `--run`. `episodes` is 1, or with `rotate` one per seat. No engine, a full disk or an interruption is
    the report's `obstacle`; only wrong arguments and an unusable output folder raise. `model` and `model_name` are as
    for `certify`.
    """
    require_positive(episodes=episodes, jobs=jobs, timeout_seconds=timeout_seconds)
    require_known_runtime(runtime)
    address, real_model = address_of(model, model_name), None
    named, command = [os.fspath(player) for player in listed(players)], listed(command)
    source, selection = load_source(Path(path)), Selection(select, ignore)
    selection.chosen("run")
    settings, fault = load_settings(source.project), None
    try:
        require_playable(Case("run", source, settings))
        lineup = _lineup(source, settings, named, runtime, command, variant, secret_env)
        plans = _chosen(_plans(lineup, episodes or (lineup.size if rotate else 1), seed, rotate), listed(scenarios))
        real_model = open_model(source, settings, address)
    except NotPlayableError as error:
        fault = error
    invocation = command_line(
        "run",
        os.fspath(path),
        *named,
        rotate=rotate,
        run=command,
        variant=variant,
        episodes=episodes,
        seed=seed,
        **playing_flags(runtime, timeout_seconds, secret_env),
    )
    session = Session("run", source, settings, output_for(source, output_dir), progress, invocation, real_model)
    session.run.strict = strict
    with session.collecting():
        if fault:
            raise fault
        seats = lineup.prepare(session.preparation)
        seat_secrets = lineup.secrets if isinstance(lineup, RequestLineup) else None
        context = session.context(timeout_seconds, secret_env, seat_secrets=seat_secrets)
        if rotate and not scenarios and len(plans) % lineup.size:
            session.events.say(
                f"{len(plans)} episodes do not give each player every seat equally; use a multiple of {lineup.size}"
            )
        offer = model_for_players(address, secret_env, session.events)
        batch, jobs = [_scenario(lineup, plan, seats, offer) for plan in plans], jobs or _default_jobs(context)
        # The first few show whether the rest are worth playing.
        first = jobs * math.ceil(_TRIES_BEFORE_GIVING_UP / jobs)
        hopeless = f"None of the first {first} episodes finished, so the rest were not played."
        run_to_the_end(session.play(context, Batch(batch[:first], batch[first:], hopeless), jobs))
    session.evidence.attempts.sort(key=lambda episode: episode.name)
    return session.conclude(selection)


def _lineup(
    source: ManifestSource,
    settings: SettingsSource,
    players: Sequence[str],
    runtime: RuntimeChoice,
    command: Sequence[str],
    variant: str | None,
    secret_env: Mapping[str, str] | None,
) -> Lineup | RequestLineup:
    assert source.manifest
    if (request := request_among(players, source.manifest)) is None:
        return Lineup(source, settings, players, runtime, command=command, variant=variant, secret_env=secret_env)
    if command or variant is not None:
        raise UsageError(
            "An episode request takes neither --variant nor --run: it gives the config and the commands itself.",
            "Change its `game_config`, or a player's `run`.",
        )
    return RequestLineup(source, settings, request, runtime)


def _plans(lineup: Lineup | RequestLineup, count: int, seed: int | None, rotate: bool) -> list[_EpisodePlan]:
    if count > MOST_EPISODES:
        raise UsageError(
            f"--episodes takes at most {MOST_EPISODES}.", "Play several batches, each with its own --seed."
        )
    written = lineup.config.get(lineup.profile.seed_key.value)
    first = written if seed is None and type(written) is int else seed
    return [
        _EpisodePlan(
            f"episode-{index + 1:04d}",
            lineup.config if first is None else lineup.seeded(first + index),
            index % lineup.size if rotate else 0,
        )
        for index in range(count)
    ]


def _chosen(plans: list[_EpisodePlan], names: Sequence[str]) -> list[_EpisodePlan]:
    known = [plan.name for plan in plans]
    for name in names:
        if name not in known:
            span = " to ".join(dict.fromkeys((known[0], known[-1])))
            raise UsageError(f"This batch has no episode named {name!r}.", f"It has {span}; --episodes adds more.")
    return [plan for plan in plans if not names or plan.name in names]


def _scenario(
    lineup: Lineup | RequestLineup, plan: _EpisodePlan, seats: tuple[Seat, ...], offer: Behaviour
) -> Scenario:
    seats = seats[-plan.shift :] + seats[: -plan.shift]
    seed = lineup.profile.seed_of(plan.config)
    return Scenario(
        plan.name,
        (Kind.ORDINARY,),
        lineup.purpose if seed is None else f"{lineup.purpose}, seed {seed}",
        lineup.named(plan.config, seats, moved=plan.shift > 0),
        seats,
        behaviours=(offer,),
        variant=lineup.variant,
    )


def _default_jobs(context: RunContext) -> int:
    """No more than a core each: a starved player misses deadlines, and its score would say so."""
    return 1 if wants_a_gpu(context.manifest) else core_count()
