"""Opens a certification's pages in a browser while its other episodes are still being played."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from coworld_author.browser import replays
from coworld_author.browser.chromium import Chromium, NoBrowserError
from coworld_author.browser.live_pages import visit_live_pages
from coworld_author.browser.playback import Watcher
from coworld_author.browser.replays import ServedViewer, StaticViewer, Viewer, Visits
from coworld_author.commands.session import Session
from coworld_author.evidence.browser import BROKEN_SEAT_KINDS, Visit, VisitName, save_visits
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.harness.events import Began, Ended, Event
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.harness.servers import serve_replay
from coworld_author.manifest.package_files import viewer_fault
from coworld_author.scenarios.behaviours import Visitor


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
        self._watcher = Watcher(self._browser, context.timeout)
        self._until = context.deadline if to_the_end else None
        self._candidates = {need: names for need, names in _candidates(scenarios).items() if need in needs}
        self._watches: dict[tuple[Need, Episode], asyncio.Task[Visits]] = {}
        session.events.listeners.append(self._hear)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for watch in self._watches.values():
            watch.cancel()
        await asyncio.gather(*self._watches.values(), return_exceptions=True)
        await self._browser.close()

    def arranged(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        """Those that the browser waits for go early, behind only the late seat, which takes longest."""
        awaited = {names[0] for names in self._candidates.values() if names}

        def rank(scenario: Scenario) -> tuple[bool, bool, bool]:
            return Kind.LATE not in scenario.kinds, Kind.DOORS not in scenario.kinds, scenario.name not in awaited

        def visited(scenario: Scenario) -> Scenario:
            if Need.PAGES in self._needs and Kind.DOORS in scenario.kinds:
                return replace(scenario, behaviours=(*scenario.behaviours, Visitor(self._visit_live_game)))
            return scenario

        return sorted(map(visited, scenarios), key=rank)

    def _hear(self, event: Event) -> None:
        match event:
            # The official episode keeps the machine to itself for as long as no other shares it.
            case Began(scenario) if not scenario.rules.official:
                self._browser.start()
            case Ended(episode) if _has_replay(episode):
                for need, names in self._candidates.items():
                    if names[:1] == [episode.name]:
                        self._watch(need, episode)

    async def finish(self) -> None:
        """Watch what is left, and write it all down. An episode that was played again is watched again."""
        usable = {episode.name: episode for episode in self._session.evidence.episodes if _has_replay(episode)}
        chosen = {need: next(filter(None, map(usable.get, names)), None) for need, names in self._candidates.items()}
        watches = [(episode, self._watch(need, episode)) for need, episode in chosen.items() if episode]
        if not all(watch.done() for _, watch in watches):
            self._session.events.say("Watching the replay in a browser")
        seen: dict[Episode, Visits] = {}
        for episode, watch in watches:
            seen.setdefault(episode, {}).update(await watch)
        for episode, visits in seen.items():
            save_visits(episode.folder, self._browser.version, visits)

    async def _visit_live_game(self, live: LiveEpisode, port: int) -> None:
        token = None if self._context.manifest.game_hosted else live.tokens[0]
        visits = await visit_live_pages(self._watcher, port, token)
        save_visits(live.folder, self._browser.version, visits)

    def _watch(self, need: Need, episode: Episode) -> "asyncio.Task[Visits]":
        if (need, episode) not in self._watches:
            self._watches[need, episode] = asyncio.create_task(self._visits(need, episode))
        return self._watches[need, episode]

    async def _visits(self, need: Need, episode: Episode) -> Visits:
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
            Need.VIEWER_NARROW: partial(replays.watch_narrow, watcher, names=names),
        }
        if viewer and bundle:
            compress = viewer.replay_compression == "gzip"
            return await watches[need](StaticViewer(bundle.path, episode.folder / REPLAY, compress))
        return await self._served(episode, "narrow" if need == Need.VIEWER_NARROW else "replay", watches[need])

    async def _served(self, episode: Episode, name: VisitName, watch: Callable[[Viewer], Awaitable[Visits]]) -> Visits:
        try:
            await asyncio.shield(self._browser.start())
        except NoBrowserError as error:
            return {name: Visit(trouble=f"{error.message} {error.remedy}")}
        visits: Visits = {}

        async def visit(port: int) -> None:
            visits.update(await watch(ServedViewer(port)))

        with tempfile.TemporaryDirectory(prefix="coworld-author-") as scratch:
            replay = episode.folder / REPLAY
            probe = await serve_replay(self._context, Path(scratch), over_http=False, visitor=visit, replay=replay)
        return visits or {name: Visit(trouble=f"The game did not serve the replay of {episode.name}: {probe.detail}.")}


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
        Need.VIEWER_NARROW: [scenario.name for scenario in rosters],
        Need.VIEWER_BROKEN_SEAT: [scenario.name for kind in BROKEN_SEAT_KINDS for scenario in of_kind(kind)],
    }


def _has_replay(episode: Episode) -> bool:
    return episode.record.ending == Ending.FINISHED and bool(episode.size(REPLAY))
