"""Plays a project's scenarios and judges them."""

import asyncio
import difflib
import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.preparation import RuntimeChoice, require_known_runtime, require_playable
from coworld_author.commands.session import Session
from coworld_author.defaults import DEFAULT_BUDGET_SECONDS, DEFAULT_TIMEOUT_SECONDS, require_positive
from coworld_author.errors import UsageError
from coworld_author.evidence.episode import RECORD, REPLAY
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import INTERRUPTED, Ending
from coworld_author.harness.environment import local_secret_uris
from coworld_author.harness.events import Progress
from coworld_author.harness.live import RunContext, core_count
from coworld_author.harness.runner import Visitor
from coworld_author.harness.scenario import Scenario
from coworld_author.harness.scheduler import OUT_OF_BUDGET, Scheduler
from coworld_author.harness.servers import ask_commissioner, serve_replay
from coworld_author.judge.registry import Selection
from coworld_author.manifest.source import load_source
from coworld_author.report.record import Report
from coworld_author.scenarios.plan import HostedPlan, smoke_scenario

_NEEDS_NO_RUNTIME = frozenset({"links"})


@dataclass(frozen=True)
class _Request:
    quick: bool
    watch_to_end: bool
    jobs: int | None
    timeout: float
    budget: float
    scenarios: Sequence[str]
    progress: Progress
    secret_env: Mapping[str, str] = field(repr=False)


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
    scenarios: Sequence[str] = (),
    secret_env: Mapping[str, str] | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    output_dir: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Build a project if it is a template, play its episodes, and judge them.

    The report, the transcript and the evidence are written under `output_dir`. No engine, a full disk or an
    interruption is the report's `obstacle`; only wrong arguments and an unusable output folder raise.
    """
    require_positive(jobs=jobs, timeout_seconds=timeout_seconds, budget_seconds=budget_seconds)
    require_known_runtime(runtime)
    if quick and watch_to_end:
        raise UsageError("--watch-to-end needs a browser, and --quick opens none.", "Leave one of them out.")
    budget = budget_seconds or max(DEFAULT_BUDGET_SECONDS, 2 * timeout_seconds)
    request = _Request(
        quick, watch_to_end, jobs, timeout_seconds, budget, scenarios, progress or Progress(), secret_env or {}
    )
    source, selection = load_source(Path(path)), Selection(select, ignore)
    session = Session(
        "quick" if quick else "certify",
        source,
        selection,
        Path(output_dir) if output_dir else None,
        request.progress,
        _invocation(os.fspath(path), request, runtime, online),
    )
    session.evidence.run.timeout_seconds = timeout_seconds
    with session.collecting():
        if online and source.manifest and "links" in session.needs:
            from coworld_author.commands.links import look_up_links

            session.evidence.run.links = look_up_links(source.manifest)
        if session.needs - _NEEDS_NO_RUNTIME or scenarios:
            require_playable(session.case)
            manifest, chosen = session.preparation.prepare(runtime, needs=session.wanted.needs)
            context = RunContext(manifest, chosen, timeout_seconds, secret_env=request.secret_env)
            threading.Thread(target=_prepare_the_transcript, daemon=True).start()
            run_to_the_end(_play(session, context, request))
    return session.conclude()


def _prepare_the_transcript() -> None:
    """Done while the game starts, when this process only waits."""
    from coworld_author.report.transcript import load_template

    load_template()


def _invocation(path: str, request: _Request, runtime: RuntimeChoice, online: bool) -> list[str]:
    arguments = ["coworld-author", "certify", path, *["--quick"] * request.quick, *["--online"] * online]
    arguments += ["--watch-to-end"] * request.watch_to_end
    if runtime != "auto":
        arguments += ["--runtime", runtime]
    if request.timeout != DEFAULT_TIMEOUT_SECONDS:
        arguments += ["--timeout-seconds", f"{request.timeout:g}"]
    return arguments + [part for name in request.secret_env for part in ("--secret-env", name)]


def _plan(session: Session, context: RunContext, request: _Request) -> list[Scenario]:
    built, hints = session.preparation.built, session.case.settings.game
    assert built and built.folder
    planned: list[Scenario | Unplayed] = [smoke_scenario(context.manifest, built.folder, hints)]
    if not request.quick:
        planned += HostedPlan(context.manifest, built.folder, hints, context.timeout).plan()
    if request.scenarios:
        _require_known(request.scenarios, [entry.name for entry in planned])
        planned = [entry for entry in planned if entry.name in request.scenarios]
    else:
        planned = [entry for entry in planned if not session.needs.isdisjoint(entry.kinds)]
    session.evidence.run.unplayed += [entry for entry in planned if isinstance(entry, Unplayed)]
    return [entry for entry in planned if isinstance(entry, Scenario)]


def _require_known(asked: Sequence[str], known: list[str]) -> None:
    for name in asked:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known)}."
            raise UsageError(f"This game has no scenario named {name!r}.", remedy)


def _default_jobs(scenarios: Sequence[Scenario], context: RunContext) -> int:
    """Most of an episode is waiting, so many can share a core, until their containers crowd the memory."""
    requests = context.manifest.game.runnable.resources.requests if context.manifest.game.runnable.resources else None
    if requests and requests.gpu:
        return 1
    import psutil

    programs = 1 + (0 if context.manifest.game_hosted else len(context.manifest.certification.players))
    affordable = psutil.virtual_memory().available // (programs * 256 * 2**20)
    return max(1, min(len(scenarios), 6 * core_count(), affordable))


async def _play(session: Session, context: RunContext, request: _Request) -> None:
    scenarios = _plan(session, context, request)
    if scenarios:
        context.secret_uris = local_secret_uris(context.manifest)
    context.deadline = time.monotonic() + request.budget
    if "browser" not in session.needs:
        await _play_scenarios(session, context, request, scenarios, request.progress)
        return
    from coworld_author.commands.browsing import Browsing

    async with Browsing(session, context, scenarios, request.progress, to_the_end=request.watch_to_end) as browsing:
        await _play_scenarios(session, context, request, browsing.in_order(scenarios), browsing, browsing.visitors)
        if not session.evidence.run.obstacle:
            await browsing.finish()


async def _play_scenarios(
    session: Session,
    context: RunContext,
    request: _Request,
    scenarios: Sequence[Scenario],
    progress: Progress,
    visitors: Mapping[str, Visitor] | None = None,
) -> None:
    jobs = request.jobs or (1 if len(scenarios) < 2 else _default_jobs(scenarios, context))
    scheduler = Scheduler(context, session.output, session.evidence, progress, jobs, visitors)
    smoke = next((scenario for scenario in scenarios if scenario.name == "smoke"), None)
    request.progress.planned(len(scenarios))
    try:
        await scheduler.certify(smoke, [scenario for scenario in scenarios if scenario is not smoke])
    except asyncio.CancelledError:
        scheduler.leave_unplayed(scenarios, INTERRUPTED)
        raise
    scheduler.leave_unplayed(scenarios, scheduler.machine_fault or OUT_OF_BUDGET)
    session.evidence.run.obstacle = scheduler.machine_fault
    if not scheduler.machine_fault:
        await _serve_the_replay(session, context)
        await _ask_commissioners(session, context)


async def _serve_the_replay(session: Session, context: RunContext) -> None:
    smoke = next((episode for episode in session.evidence.episodes if episode.name == "smoke"), None)
    if (
        context.manifest.game.replay_viewer
        or not smoke
        or smoke.record.ending != Ending.FINISHED
        or not smoke.size(REPLAY)
    ):
        return
    for source in ("file", "http"):
        if f"replay-{source}" in session.needs:
            probe = await serve_replay(context, smoke.folder, over_http=source == "http")
            smoke.record.probes[f"replay-{source}"] = probe
            write_record(smoke.folder / RECORD, smoke.record)
            if not probe.ok:
                return


async def _ask_commissioners(session: Session, context: RunContext) -> None:
    run = session.evidence.run
    missing = {image.reference for image in run.images or () if image.problem}
    if "commissioner" in session.needs and run.runtime == "docker":
        for index, commissioner in enumerate(context.manifest.commissioner):
            if commissioner.image not in missing:
                run.commissioners.append(await ask_commissioner(context, index))
