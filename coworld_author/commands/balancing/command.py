"""Studies whether a league of a game would rank skill."""

import asyncio
import contextlib
import hashlib
import math
import os
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_author.analysis.balance.study import Study
from coworld_author.analysis.balance.tally import Oddity
from coworld_author.commands.balancing.driver import Stream, play_study
from coworld_author.commands.balancing.headless_mode import find_headless
from coworld_author.commands.balancing.headless_trial import try_headless
from coworld_author.commands.balancing.journal import Journal
from coworld_author.commands.balancing.kit import game_digest, pack_kit, require_a_cluster_can_play
from coworld_author.commands.balancing.stage import Stage
from coworld_author.commands.balancing.venues import ThisMachine, Venue
from coworld_author.commands.interruption import all_of, run_to_the_end
from coworld_author.commands.lineup import Lineup
from coworld_author.commands.model_option import model_for_players, open_model
from coworld_author.commands.preparation import require_playable
from coworld_author.commands.session import Session, command_line, output_for, playing_flags
from coworld_author.defaults import DEFAULT_BUDGET_SECONDS, DEFAULT_TIMEOUT_SECONDS, listed, require_positive
from coworld_author.errors import CannotJudgeError, NotPlayableError, UsageError
from coworld_author.evidence.study import StudyRecord
from coworld_author.evidence.terms import Need
from coworld_author.harness.events import Listener
from coworld_author.harness.scenario import core_count
from coworld_author.harness.sidecar.address import address_of
from coworld_author.judge.declaration import Case
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from coworld_author.manifest.text import counted, printable
from coworld_author.report.record import Report
from coworld_author.runtimes.registry import RuntimeChoice, require_known_runtime
from coworld_author.scenarios.study import NoModel, can_be_played, design_study, usual_baseline

_REPLAYING_SECONDS = 30


def balance(
    path: str | os.PathLike[str] = ".",
    players: Sequence[str | os.PathLike[str]] = (),
    *,
    command: Sequence[str] = (),
    variant: str | None = None,
    baseline: str | None = None,
    seats: Sequence[int] = (),
    seed: int | None = None,
    episodes: int | None = None,
    budget_seconds: float | None = None,
    jobs: int | None = None,
    headless: bool = True,
    scheduler: str | None = None,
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
    """Play the league's variant until it is known whether skill, a seat, a side or idling decides the scores.

    `players` join the bundled ones, and are named as for `run`. With `episodes`, about that many are played whatever
    has been decided, and there is no budget unless one is given. An `output_dir` that holds a study of the same game
    and players is gone on from. `scheduler` is the address of a Dask cluster. Errors are as for `run`.
    """
    require_positive(episodes=episodes, jobs=jobs, timeout_seconds=timeout_seconds, budget_seconds=budget_seconds)
    require_known_runtime(runtime)
    address, real_model = address_of(model, model_name), None
    named, command = [os.fspath(player) for player in listed(players)], listed(command)
    sizes = [seats] if isinstance(seats, int) else list(seats)
    source, selection = load_source(Path(path)), Selection(select, ignore)
    needs = selection.wanted("balance").needs
    settings, fault = load_settings(source.project), None
    try:
        require_playable(Case("balance", source, settings))
        assert source.manifest
        if scheduler is not None:
            require_a_cluster_can_play(scheduler, source.manifest, has_secrets=bool(secret_env or address))
        league = source.manifest.variants[0].id if variant is None else variant
        lineup = Lineup(
            source, settings, named, runtime, command=command, variant=league, secret_env=secret_env, one_of_each=True
        )
        names = _baseline_first(lineup.names, baseline or usual_baseline(source.manifest))
        design = design_study(source.manifest, lineup.profile, league, lineup.size, names, sizes=sizes, seed=seed or 0)
        design.with_model = address is not None
        real_model = open_model(source, settings, address) if address else None
    except NotPlayableError as error:
        fault = error
    flags = {"run": command, "variant": variant, "baseline": baseline, "seats": sizes, "seed": seed}
    invocation = command_line(
        "balance",
        os.fspath(path),
        *named,
        **flags,
        episodes=episodes,
        no_headless=not headless,
        **playing_flags(runtime, timeout_seconds, secret_env),
    )
    output = output_for(source, output_dir, resume=True)
    session = Session("balance", source, settings, output, progress, invocation, real_model)
    session.run.strict = strict
    with session.collecting():
        if fault:
            raise fault
        by_name = dict(zip(lineup.names, lineup.prepare(session.preparation), strict=True))
        context = session.context(timeout_seconds, secret_env)
        bundled = [player.id for player in context.manifest.player]
        # The headless mode gives its players neither secrets nor a model.
        if headless and not (secret_env or address) and design.baseline in bundled:
            find_headless(design, source, settings.settings)
        offer = model_for_players(address, secret_env, session.events) if address else NoModel()
        stage = Stage(design, context, by_name, offer, session.mask_when_ended)
        design.fingerprint = hashlib.sha256(
            (game_digest(session, stage) + design.model_dump_json()).encode()
        ).hexdigest()
        budget = budget_seconds or (math.inf if episodes else DEFAULT_BUDGET_SECONDS)
        run_to_the_end(_StudyRun(session, stage, bundled, needs, episodes, budget, jobs, scheduler).play())
    _say_how_to_go_on(session)
    session.evidence.attempts.sort(key=lambda episode: episode.name)
    return session.conclude(selection)


def _baseline_first(names: Sequence[str], baseline: str) -> list[str]:
    if (baseline := printable(baseline)) not in names:
        raise UsageError(f"--baseline names {baseline!r}, which is not a player.", f"Choose from {', '.join(names)}.")
    return [baseline, *(name for name in names if name != baseline)]


def _say_how_to_go_on(session: Session) -> None:
    run = session.run
    if run.study and run.obstacle:
        run.obstacle += printable(
            f" The study goes on if you run the same command with --output-dir {session.output.path}."
        )


@dataclass
class _StudyRun:
    session: Session
    stage: Stage
    bundled: Collection[str]
    needs: Collection[Need]
    episodes: int | None
    budget: float
    jobs: int | None
    scheduler: str | None

    async def play(self) -> None:
        session, deadline = self.session, time.monotonic() + self.budget
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(session.settle_model)
            cluster = None
            if self.scheduler is not None:
                from coworld_author.commands.balancing.cluster import Cluster

                cluster = await stack.enter_async_context(Cluster.joined(self.scheduler, session.events, deadline))
            journal = Journal(session.output, session.evidence)
            study = journal.open(await self._record(journal, deadline))
            if study.episodes:
                session.events.say(f"Going on from {counted(study.episodes, 'episode')}")
            venue: Venue = (
                cluster.given(pack_kit(session, self.stage)) if cluster else ThisMachine(self.stage, self.jobs)
            )
            streams = self._streams(study)
            await play_study(study, streams, venue, journal, session.events, deadline)
            if cluster and not cluster.had_workers and not all(stream.is_done for stream in streams):
                raise CannotJudgeError("No worker joined the cluster.", f"Start one: dask worker {self.scheduler}.")
        if not all(stream.is_done for stream in streams):
            going_on = f"Run the same command with --output-dir {session.output.path} to go on"
            session.events.say(f"The budget of {self.budget:g} s is spent. {going_on}")
        await self._play_the_oddest_again(study, journal)
        if streams and not any(tally.scored_deals for tally in study.tallies.values()):
            remedy = "Run `coworld-author certify` to learn why." if study.episodes else "Raise --budget-seconds."
            raise CannotJudgeError("No episode of the study ended with scores.", remedy)

    async def _record(self, journal: Journal, deadline: float) -> StudyRecord:
        """That of the study in the output folder, if this is the same study."""
        record, say = self.stage.record, self.session.events.say
        earlier, displaced = journal.take_up(record.fingerprint)
        if displaced:
            say(f"The folder held a study of another build, or with other options. That one is now in {displaced}")
        if earlier:
            record.matches, record.comparisons = earlier.matches, earlier.comparisons
            return record
        if record.headless:
            say("Trying the headless mode against the real server")
            try:
                async with asyncio.timeout(None if deadline == math.inf else deadline - time.monotonic()):
                    await try_headless(self.stage, journal, self.bundled, self.jobs)
            except TimeoutError:
                raise CannotJudgeError("The budget ended before the study began.", "Raise --budget-seconds.") from None
        record.matches = [match for match in record.matches if can_be_played(match, self.stage.context.manifest)]
        return record

    def _streams(self, study: Study) -> list[Stream]:
        tallies = [*study.tables] if Need.STUDY_TABLES in self.needs or Need.STUDY_DUELS not in self.needs else []
        wanted = [*tallies, *(study.duels if Need.STUDY_DUELS in self.needs else ())]
        if self.episodes is None:
            return [Stream(tally) for tally in wanted]
        return [Stream(tally, math.ceil(self.episodes / len(wanted) / tally.match.per_deal)) for tally in wanted]

    async def _play_the_oddest_again(self, study: Study, journal: Journal) -> None:
        """For their replays and logs. One with a weakened seat would wait out every deadline, and is left."""
        room = asyncio.Semaphore(self.jobs or core_count())

        async def play(odd: Oddity) -> None:
            async with room:
                journal.keep(await self.stage.play_on_the_server(odd.match, odd.index))

        lacking = [odd for odd in study.oddest() if odd.row.episode not in journal.kept]
        lacking = [odd for odd in lacking if odd.row.problem or not odd.match.handicap]
        if lacking and not self.session.run.obstacle:
            self.session.events.say("Playing the oddest episodes again, for their replays")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_REPLAYING_SECONDS):
                    await all_of(map(play, lacking))
