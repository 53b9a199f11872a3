"""Opens a certification's pages in a browser while its other episodes are still being played."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from coworld_author.analysis.model_trials import holds_model_text
from coworld_author.analysis.ways_of_ending import has_replay, other_endings
from coworld_author.browser import replays
from coworld_author.browser.chromium import Chromium, NoBrowserError
from coworld_author.browser.live_pages import visit_live_pages
from coworld_author.browser.playback import Watcher
from coworld_author.browser.replays import ServedViewer, StaticViewer, Viewer, Visits
from coworld_author.browser.seated_page import PageInSeat
from coworld_author.commands.session import Session
from coworld_author.evidence.browser import BROKEN_SEAT_KINDS, NOT_SERVED, Visit, VisitName, save_visits
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.harness.events import Began, Ended, Event
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.harness.servers import serve_replay
from coworld_author.manifest.package_files import viewer_fault
from coworld_author.scenarios.behaviours import Visitor
from coworld_author.scenarios.maker import Planned
from coworld_author.scenarios.plan import start_order
from coworld_author.scenarios.seat_page import first_turn

_TO_THE_END = (Need.VIEWER, Need.VIEWER_LEAGUE, Need.VIEWER_BROKEN_SEAT)
_VISIT_NAMES: dict[Need, VisitName] = {
    Need.VIEWER_NARROW: "narrow",
    Need.VIEWER_LEAGUE: "ending",
    Need.VIEWER_ENDINGS: "ending",
    Need.VIEWER_MODEL_TEXT: "model-text",
}
_MOST_ENDINGS = 4
# A game that serves its own replays needs a container for each.
_MOST_SERVED_ENDINGS = 2
_TIMES_AS_MANY_TO_THE_END = 4
_MOST_WITH_MODEL_TEXT = 3


class Browsing:
    """Listens to the run, to learn of each episode as it ends."""

    def __init__(
        self,
        session: Session,
        context: RunContext,
        scenarios: Sequence[Scenario],
        needs: frozenset[Need],
        *,
        to_the_end: bool,
    ) -> None:
        self._session, self._context, self._needs = session, context, needs
        self._browser = Chromium(session.case.settings.browser.executable, session.case.source.project)
        self._watcher = Watcher(self._browser, context.timeout, patient=to_the_end)
        self._until = context.deadline
        self._candidates = {need: names for need, names in _candidates(scenarios).items() if need in needs}
        self._watches: dict[tuple[Need, Episode], asyncio.Task[Visits]] = {}
        session.events.listeners.append(self._hear)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._session.events.listeners.remove(self._hear)
        for watch in self._watches.values():
            watch.cancel()
        await asyncio.gather(*self._watches.values(), return_exceptions=True)
        await self._browser.close()

    def arranged(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        """Those that the browser waits for go early, behind only those that take longest."""
        awaited = {names[0] for names in self._candidates.values() if names}

        def rank(scenario: Scenario) -> tuple[bool, ...]:
            return *start_order(scenario), Kind.DOORS not in scenario.kinds, scenario.name not in awaited

        def visited(scenario: Scenario) -> Scenario:
            if Need.PAGES in self._needs and Kind.DOORS in scenario.kinds:
                return replace(scenario, behaviours=(*scenario.behaviours, Visitor(self._visit_live_game)))
            return scenario

        return sorted(map(visited, scenarios), key=rank)

    def seated(self, experiments: Sequence[Experiment]) -> list[Experiment]:
        """Lends the browser to the experiment that opens the player page in play."""

        def with_page(experiment: Experiment) -> Experiment:
            def plan(so_far: SoFar) -> Iterator[Planned]:
                for entry in experiment.plan(so_far):
                    if isinstance(entry, Scenario) and (turn := first_turn(so_far)):
                        entry = replace(entry, behaviours=(*entry.behaviours, PageInSeat(self._watcher, turn)))
                    yield entry

            return replace(experiment, plan=plan)

        return [with_page(each) if Kind.SEAT_PAGE in each.kinds else each for each in experiments]

    def _hear(self, event: Event) -> None:
        match event:
            # The official episode keeps the machine to itself for as long as no other shares it.
            case Began(scenario) if not scenario.rules.official:
                self._browser.start()
            case Ended(episode) if has_replay(episode):
                for need, names in self._candidates.items():
                    if names[:1] == [episode.name] and episode.record.ending == Ending.FINISHED:
                        self._watch(need, episode)
                if self._has_text_to_watch(episode):
                    self._watch(Need.VIEWER_MODEL_TEXT, episode)

    def _has_text_to_watch(self, episode: Episode) -> bool:
        is_wanted = Need.VIEWER_MODEL_TEXT in self._needs and episode.record.ending == Ending.FINISHED
        return is_wanted and holds_model_text(episode)

    async def finish(self) -> None:
        """Watch what is left, and write it all down. An episode that was played again is watched again."""
        episodes = list(filter(has_replay, self._session.evidence.episodes))
        usable = {episode.name: episode for episode in episodes if episode.record.ending == Ending.FINISHED}
        chosen = {need: next(filter(None, map(usable.get, names)), None) for need, names in self._candidates.items()}
        watches = [(episode, self._watch(need, episode)) for need, episode in chosen.items() if episode]
        if Need.VIEWER_ENDINGS in self._needs:
            whole = [episode for need in _TO_THE_END if (episode := chosen.get(need))]
            others = other_endings(episodes, whole, await self._most_endings(chosen.get(Need.VIEWER)))
            watches += [(episode, self._watch(Need.VIEWER_ENDINGS, episode)) for episode in others]
        with_text = list(filter(self._has_text_to_watch, episodes))[:_MOST_WITH_MODEL_TEXT]
        watches += [(episode, self._watch(Need.VIEWER_MODEL_TEXT, episode)) for episode in with_text]
        if not all(watch.done() for _, watch in watches):
            self._session.events.say("Watching the replay in a browser")
        seen: dict[Episode, Visits] = {}
        for episode, watch in watches:
            seen.setdefault(episode, {}).update(await watch)
        for episode, visits in seen.items():
            visits.update(await self._with_plain_text(episode, visits.get("model-text")))
            save_visits(episode.folder, self._browser.version, visits)

    async def play_through(self, episode: Episode) -> Visit | None:
        """Open one more replay, and write down what was seen."""
        visits = await self._visits(Need.VIEWER_ENDINGS, episode)
        save_visits(episode.folder, self._browser.version, visits)
        return visits.get("ending")

    async def _with_plain_text(self, episode: Episode, visit: Visit | None) -> Visits:
        """The control of a visit that the model's text may have spoiled."""
        if visit is None or visit.trouble or (visit.playthrough and not visit.fault and not visit.spills):
            return {}
        for other in filter(has_replay, self._session.evidence.episodes):
            is_sound = not {Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.VARIANT}.isdisjoint(other.record.kinds)
            if is_sound and other.record.variant == episode.record.variant:
                return await self._visits(Need.VIEWER_MODEL_TEXT, other, "plain-text")
        return {}

    async def _most_endings(self, smoke: Episode | None) -> int:
        """Fewer for a viewer that is costly to play through."""
        most = _MOST_ENDINGS if self._context.manifest.game.replay_viewer else _MOST_SERVED_ENDINGS
        if self._watcher.patient:
            return _TIMES_AS_MANY_TO_THE_END * most
        visit = (await self._watch(Need.VIEWER, smoke)).get("replay") if smoke else None
        if visit and (visit.fault or visit.playthrough is None):
            return 0  # The others would show only the same fault.
        return 1 if visit and visit.seconds > self._context.timeout / 2 else most

    async def _visit_live_game(self, live: LiveEpisode, port: int) -> None:
        token = None if self._context.manifest.game_hosted else live.tokens[0]
        visits = await visit_live_pages(self._watcher, port, token)
        save_visits(live.folder, self._browser.version, visits)

    def _watch(self, need: Need, episode: Episode) -> "asyncio.Task[Visits]":
        if (need, episode) not in self._watches:
            self._watches[need, episode] = asyncio.create_task(self._visits(need, episode))
        return self._watches[need, episode]

    async def _visits(self, need: Need, episode: Episode, name: VisitName | None = None) -> Visits:
        name = name or _VISIT_NAMES.get(need, "replay")
        watcher, viewer = self._watcher, self._context.manifest.game.replay_viewer
        built = self._session.preparation.built
        bundle = built.viewer_bundle if built else None
        if viewer and (bundle is None or viewer_fault(bundle) or not (bundle.path / "index.html").stat().st_size):
            return {}
        if need == Need.VIEWER_CORRUPT:
            phrases = self._context.profile.viewer_error_phrases.pattern
            return await replays.watch_corrupt(watcher, bundle.path, phrases) if bundle else {}
        names = [seat.name for seat in episode.record.seats if seat.name and episode.record.hosted_names]
        watches: dict[Need, Callable[[Viewer], Awaitable[Visits]]] = {
            Need.VIEWER: partial(replays.watch_and_rule_out_gzip, watcher, until=self._until),
            Need.VIEWER_BROKEN_SEAT: partial(replays.watch_wide, watcher, until=self._until),
            Need.VIEWER_LEAGUE: partial(replays.watch_ending, watcher, until=self._until),
            Need.VIEWER_ENDINGS: partial(replays.watch_ending, watcher, until=self._until),
            Need.VIEWER_NARROW: partial(replays.watch_narrow, watcher, names=names),
            Need.VIEWER_MODEL_TEXT: partial(replays.watch_model_text, watcher, name=name, until=self._until),
        }
        if viewer and bundle:
            compress = viewer.replay_compression == "gzip"
            return await watches[need](StaticViewer(bundle.path, episode.folder / REPLAY, compress))
        return await self._served(episode, name, watches[need])

    async def _served(self, episode: Episode, name: VisitName, watch: Callable[[Viewer], Awaitable[Visits]]) -> Visits:
        try:
            await asyncio.shield(self._browser.start())
        except NoBrowserError as error:
            return {name: Visit(trouble=error.with_remedy)}
        visits: Visits = {}

        async def visit(port: int) -> None:
            visits.update(await watch(ServedViewer(port)))

        with tempfile.TemporaryDirectory(prefix="coworld-author-") as scratch:
            replay = episode.folder / REPLAY
            probe = await serve_replay(self._context, Path(scratch), over_http=False, visitor=visit, replay=replay)
        return visits or {name: Visit(trouble=f"{NOT_SERVED} of {episode.name}: {probe.detail}.")}


def _candidates(scenarios: Sequence[Scenario]) -> dict[Need, list[str]]:
    """For each thing to watch, the episodes that could show it, best first."""

    def of_kind(kind: Kind) -> list[Scenario]:
        return [scenario for scenario in scenarios if kind in scenario.kinds]

    smoke = [scenario.name for scenario in of_kind(Kind.SMOKE)]
    # A roster that the author wrote, and of those the most crowded.
    rosters = sorted(of_kind(Kind.ROSTER), key=lambda one: (not one.hosted_names, one.made_up_roster, -len(one.seats)))
    return {
        Need.VIEWER: smoke,
        Need.VIEWER_CORRUPT: smoke,
        Need.VIEWER_LEAGUE: [scenario.name for scenario in of_kind(Kind.LEAGUE)],
        Need.VIEWER_NARROW: [scenario.name for scenario in rosters],
        Need.VIEWER_BROKEN_SEAT: [scenario.name for kind in BROKEN_SEAT_KINDS for scenario in of_kind(kind)],
    }
