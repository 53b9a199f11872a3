"""Plays a project's scenarios and judges them."""

import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.model_option import open_model
from coworld_author.commands.preparation import require_playable, wants_a_gpu
from coworld_author.commands.session import Session, command_line, output_for, playing_flags
from coworld_author.defaults import DEFAULT_BUDGET_SECONDS, DEFAULT_TIMEOUT_SECONDS, listed, require_positive
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import RECORD, REPLAY
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Capability, Ending, Kind, Need
from coworld_author.harness.events import Listener, Prepared
from coworld_author.harness.experiment import Experiment
from coworld_author.harness.scenario import RunContext, core_count
from coworld_author.harness.scheduler import Batch
from coworld_author.harness.servers import ask_commissioner, serve_replay
from coworld_author.harness.sidecar.address import address_of
from coworld_author.judge.declaration import Case, Command
from coworld_author.judge.engine import fault_before_play
from coworld_author.judge.registry import Selection, Wanted
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.report.record import Report
from coworld_author.runtimes.registry import RuntimeChoice, require_known_runtime, runtimes_to_try
from coworld_author.scenarios.choosing import Chosen, choose, origin_of, require_known_names
from coworld_author.scenarios.experiments import all_experiments
from coworld_author.scenarios.exploring import EXPLORED_KINDS, asked_for
from coworld_author.scenarios.maker import Planned, PlanOptions
from coworld_author.scenarios.plan import HostedPlan, smoke_scenario
from coworld_author.scenarios.saved_cases import save_cases

if TYPE_CHECKING:
    from coworld_author.commands.comparing.previous import Previous

_THREAD_TURN_SECONDS = 0.0005


def certify(
    path: str | os.PathLike[str] = ".",
    *,
    quick: bool = False,
    runtime: RuntimeChoice = "auto",
    jobs: int | None = None,
    online: bool = False,
    watch_to_end: bool = False,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    budget_seconds: float | None = None,
    explore_seconds: float | None = None,
    against: str | os.PathLike[str] | None = None,
    scenarios: Sequence[str] = (),
    secret_env: Mapping[str, str] | None = None,
    model: str | None = None,
    model_name: str | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    strict: bool = False,
    output_dir: str | os.PathLike[str] | None = None,
    progress: Listener | None = None,
) -> Report:
    """Build a project if it is a template, play its episodes, and judge them.

    The report, the transcript and the evidence are written under `output_dir`. No engine, a full disk or an
    interruption is the report's `obstacle`; only wrong arguments and an unusable output folder raise.

    `against` is the previous version, for the `compat` checks: a built or downloaded manifest, an earlier output
    folder, or a git revision of the project.

    `model` is the URL of a real endpoint for model calls, and `model_name` its own name for the model. An endpoint or
    a recording that is known to be unusable before play raises too.
    """
    require_positive(jobs=jobs, timeout_seconds=timeout_seconds, budget_seconds=budget_seconds)
    require_positive(explore=explore_seconds)
    require_known_runtime(runtime)
    if quick and watch_to_end:
        raise UsageError("--watch-to-end needs a browser, and --quick opens none.", "Leave one of them out.")
    address, real_model = address_of(model, model_name), None
    if quick and address:
        raise UsageError("--quick plays only the official episode, which has no model.", "Leave one of them out.")
    command: Command = "quick" if quick else "certify"
    source, selection = load_source(Path(path)), Selection(select, ignore)
    names = [origin_of(name) for name in listed(scenarios)]
    wanted = _wanted(selection, command, compares=against is not None)
    if explore_seconds:
        _require_something_to_explore(quick, names, wanted.kinds)
    invocation = command_line(
        "certify",
        os.fspath(path),
        quick=quick,
        online=online,
        watch_to_end=watch_to_end,
        against=None if against is None else os.fspath(against),
        **playing_flags(runtime, timeout_seconds, secret_env),
    )
    settings = load_settings(source.project)
    plays = bool(wanted.kinds or wanted.needs - {Need.LINKS} or names)
    # Opening the output folder clears it, so every refusal comes first. A project that cannot play gets a report.
    if plays and not fault_before_play(case := Case(command, source, settings)):
        runtimes_to_try(runtime, source, settings.settings, supplied_players=False)
        if names:
            require_known_names(_plan(case, timeout_seconds, names), names)
        real_model = None if quick else open_model(source, settings, address)
    with _previous_version(against, source) as previous:
        session = Session(command, source, settings, output_for(source, output_dir), progress, invocation, real_model)
        session.run.strict, session.run.previous = strict, previous.record if previous else None
        with session.collecting(), contextlib.ExitStack() as closing:
            if online and source.manifest and Need.LINKS in wanted.needs:
                from coworld_author.commands.links import look_up_links

                session.run.links = look_up_links(source.manifest)
            if plays:
                require_playable(session.case)
                if progress and not quick:  # The one episode of a quick run is followed at once by its report.
                    session.tell_findings_early(selection, secret_env)
                comparing = None
                if previous and Need.PREVIOUS in wanted.needs:
                    from coworld_author.commands.comparing.playing import Comparing

                    comparing = closing.enter_context(contextlib.closing(Comparing(session, previous)))
                    comparing.prepare(runtimes_to_try(runtime, source, settings.settings, supplied_players=False)[0])
                session.preparation.prepare(runtime, needs=wanted.needs)
                chosen = choose(_plan(session.case, timeout_seconds, names, explore_seconds), names, wanted.kinds)
                session.run.unplayed += chosen.unplayed
                starts_game = bool(chosen.scenarios or chosen.experiments or comparing)
                context = session.context(timeout_seconds, secret_env, starts_game=starts_game)
                context.may_share = True
                session.events.emit(Prepared(Capability.IMAGES in context.capabilities))
                budget = budget_seconds or max(DEFAULT_BUDGET_SECONDS, 2 * timeout_seconds)
                context.deadline = context.clock() + budget + (explore_seconds or 0)
                threading.Thread(target=_load_what_comes_later, args=(quick,), daemon=True).start()

                async def play(jobs: int) -> None:
                    """In one event loop, to which the context's locks and clients are bound."""
                    await _collect(session, context, chosen, wanted.needs, jobs, watch_to_end)
                    if project := source.project or source.folder:
                        save_cases(project, session.evidence, context.manifest, context.profile)
                    if comparing and not session.run.obstacle:
                        await comparing.play(context, wanted.needs, jobs, budget)

                with _short_turns_for_threads():
                    run_to_the_end(play(jobs or _default_jobs(context)))
        return session.conclude(selection)


def _wanted(selection: Selection, command: Command, *, compares: bool) -> Wanted:
    if compares and command == "quick":
        raise UsageError("--against plays more episodes, and --quick plays only one.", "Leave one of them out.")
    wanted = selection.wanted(command)
    if compares:
        return wanted
    if all(check.family == "compat" for check in selection.chosen(command)):
        raise UsageError("The compat checks compare two versions.", "Name the previous one with --against.")
    return replace(wanted, needs=wanted.needs - {Need.PREVIOUS, Need.PREVIOUS_REPLAY})


def _previous_version(
    against: str | os.PathLike[str] | None, source: ManifestSource
) -> "contextlib.AbstractContextManager[Previous | None]":
    if against is None:
        return contextlib.nullcontext()
    from coworld_author.commands.comparing.previous import previous_version

    return previous_version(os.fspath(against), source)


def _require_something_to_explore(quick: bool, names: Sequence[str], kinds: Collection[Kind]) -> None:
    if quick:
        raise UsageError("--explore plays more episodes, and --quick plays only one.", "Leave one of them out.")
    if names:
        raise UsageError("--explore plays new episodes, and --scenario only those named.", "Leave one of them out.")
    if EXPLORED_KINDS.isdisjoint(kinds):
        remedy = "Select variants.seeds, variants.configs or seats.wrong-moves too."
        raise UsageError("None of the selected checks reads the episodes that --explore plays.", remedy)


@contextlib.contextmanager
def _short_turns_for_threads() -> Iterator[None]:
    """While a thread plans experiments, the relay waits out that thread's turn after each read and write."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _THREAD_TURN_SECONDS))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _load_what_comes_later(quick: bool) -> None:
    """Done while the game starts, when this process only waits."""
    from coworld_author.report.transcript import load_template

    if not quick:
        importlib.import_module("coworld_author.harness.services")
    load_template()


def _plan(case: Case, timeout: float, names: Sequence[str], explore: float | None = None) -> list[Planned | Experiment]:
    """Before the build it plans from the template, which gives the same names."""
    manifest, folder = case.manifest, (case.built or case.source).folder
    assert folder
    if case.command == "quick":
        return [smoke_scenario(manifest, folder)]
    options = PlanOptions(case.source.project or case.source.folder, explore or 0.0)
    hosted = HostedPlan(manifest, folder, case.profile, timeout, options)
    return [smoke_scenario(manifest, folder), *hosted.plan(), *asked_for(hosted, names), *all_experiments(hosted)]


def _default_jobs(context: RunContext) -> int:
    """The context's `room` counts containers, which is what bounds the load."""
    return 1 if wants_a_gpu(context.manifest) else 8 * core_count()


async def _collect(
    session: Session, context: RunContext, chosen: Chosen, needs: frozenset[Need], jobs: int, to_end: bool
) -> None:
    if Need.BROWSER not in needs:
        await _play(session, context, chosen, needs, jobs)
        return
    from coworld_author.commands.browsing import Browsing

    async with Browsing(session, context, chosen.scenarios, needs, to_the_end=to_end) as browsing:
        scenarios, experiments = browsing.arranged(chosen.scenarios), browsing.seated(chosen.experiments)
        await _play(session, context, replace(chosen, scenarios=scenarios, experiments=experiments), needs, jobs)
        if not session.run.obstacle:
            await browsing.finish()


async def _play(session: Session, context: RunContext, chosen: Chosen, needs: frozenset[Need], jobs: int) -> None:
    smoke = [scenario for scenario in chosen.scenarios if scenario.rules.official]
    others = [scenario for scenario in chosen.scenarios if not scenario.rules.official]
    hopeless = "The smoke episode did not finish; mend that first."
    batch = Batch(smoke, others, hopeless, overlap=True) if smoke and others else Batch(chosen.scenarios)
    await session.play(context, replace(batch, experiments=chosen.experiments), jobs)
    if session.run.obstacle:
        return
    await _serve_the_replay(session, context, needs)
    missing = {image.reference for image in session.run.images or () if image.problem}
    if Need.COMMISSIONER in needs and Capability.IMAGES in context.capabilities:
        for index, commissioner in enumerate(context.manifest.commissioner):
            if commissioner.image not in missing:
                session.run.commissioners.append(await ask_commissioner(context, index))


async def _serve_the_replay(session: Session, context: RunContext, needs: frozenset[Need]) -> None:
    smoke = next((episode for episode in session.evidence.episodes if Kind.SMOKE in episode.record.kinds), None)
    if context.manifest.game.replay_viewer or not (
        smoke and smoke.record.ending == Ending.FINISHED and smoke.size(REPLAY)
    ):
        return
    for need in (Need.REPLAY_FILE, Need.REPLAY_HTTP):
        if need in needs:
            probe = await serve_replay(context, smoke.folder, over_http=need == Need.REPLAY_HTTP)
            smoke.record.probes[need.value] = probe
            write_record(smoke.folder / RECORD, smoke.record)
            if not probe.ok:
                return
