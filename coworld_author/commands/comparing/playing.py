"""Plays the previous version beside the new one, once the new one's own episodes are over."""

import shutil
from dataclasses import replace

from coworld_author.analysis.ways_of_ending import has_replay
from coworld_author.commands.comparing.previous import Previous
from coworld_author.commands.comparing.programs import OldPrograms
from coworld_author.commands.session import Session
from coworld_author.evidence.episode import RECORD, Episode
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.output import write_record
from coworld_author.evidence.previous import Part
from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.harness.scenario import RunContext
from coworld_author.harness.scheduler import Batch, Scheduler
from coworld_author.scenarios.compat import ComparisonPlan, purpose_of
from coworld_author.scenarios.maker import ScenarioMaker
from coworld_author.scenarios.retries import next_retry


class _ComparisonEvidence(Evidence):
    """The comparison's own episodes. Retries and experiments of the run proper must not take them for theirs."""

    @property
    def episodes(self) -> list[Episode]:
        return self.compared


class Comparing:
    """`prepare` comes before the new version is built. Close it after use."""

    def __init__(self, session: Session, previous: Previous) -> None:
        self._session, self._previous = session, previous
        self._programs = OldPrograms(previous, session.preparation.source, session.events)
        self.prepare, self.close = self._programs.prepare, self._programs.close

    async def play(self, context: RunContext, needs: frozenset[Need], jobs: int, budget: float) -> None:
        """It has a budget of its own, which a long league variant cannot have used up."""
        context = replace(context, deadline=context.clock() + budget)
        await _compare(self._session, context, self._previous, self._programs, jobs)
        if Need.PREVIOUS_REPLAY in needs and not self._session.run.obstacle:
            await _open_the_old_replay(self._session, replace(context, deadline=context.clock() + context.timeout))


async def _compare(session: Session, context: RunContext, previous: Previous, programs: OldPrograms, jobs: int) -> None:
    record, built = previous.record, session.preparation.built
    assert built and built.folder
    smoke = [each for each in session.evidence.episodes if Kind.SMOKE in each.record.kinds]
    if any(each.record.ending != Ending.FINISHED for each in smoke):
        record.not_compared = "The smoke episode did not finish; mend that first."
        return
    if previous.manifest.game_hosted != context.manifest.game_hosted:
        record.not_compared = "The two versions run their players in different ways; see compat.config."
        return
    manifest, runtime = programs.open(session.run, context.manifest, context.runtime)
    problem = record.game_problem or record.players_problem
    if problem and Part.PREVIOUS not in previous.recordings:
        record.not_compared = problem
        return
    session.events.say(f"Comparing with {record.label}")
    context = replace(context, runtime=runtime)
    recorded = _take_recordings(session, previous) if problem else {}
    old = ScenarioMaker(manifest, previous.package, context.profile, context.timeout)
    new = ScenarioMaker(context.manifest, built.folder, context.profile, context.timeout)
    plan = ComparisonPlan(old, new, record, recorded)
    if not record.tables or record.tables[0].key:
        record.not_compared = f"The new game has no config for the old fixture's {old.size} seats; see compat.config."
        return
    apart = _ComparisonEvidence(session.output.path, session.run)
    try:
        scheduler = Scheduler(context, session.output, apart, session.events, jobs, next_retry)
        await scheduler.play(Batch((), experiments=[plan.experiment()]))
    finally:
        session.evidence.attempts += apart.attempts
        await session.settle_model()


def _take_recordings(session: Session, previous: Previous) -> dict[str, Episode]:
    """They join this run's evidence, so that it can be judged again without the earlier folder."""
    taken = {}
    for part, recording in previous.recordings.items():
        folder, record = session.output.episode_folder(part.episode()), recording.record
        shutil.copytree(recording.folder, folder, dirs_exist_ok=True)
        record.purpose = f"{purpose_of(part)}: {record.name} of {previous.record.label}"
        record.name, record.kinds = part.episode(), [Kind.COMPAT]
        if record.scripted:
            record.scripted.source = Part.PREVIOUS.episode()
        write_record(folder / RECORD, record)
        taken[record.name] = Episode(folder, record)
    session.evidence.attempts += taken.values()
    return taken


async def _open_the_old_replay(session: Session, context: RunContext) -> None:
    from coworld_author.commands.browsing import Browsing

    episodes = {each.name: each for each in session.evidence.compared if has_replay(each)}
    if old := episodes.get(Part.PREVIOUS.episode()):
        session.events.say("Opening the previous version's replay in the new viewer")
        async with Browsing(session, context, (), frozenset(), to_the_end=False) as browsing:
            visit = await browsing.play_through(old)
            is_clean = visit and visit.ending == "looped" and not (visit.broken or visit.fault)
            if visit and not is_clean and (control := episodes.get(Part.NEW.episode())):
                await browsing.play_through(control)
