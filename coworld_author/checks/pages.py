"""The live pages, behind a path prefix as the platform's proxy serves them."""

from collections.abc import Callable, Iterator
from functools import partial

from coworld_author.checks.replay import visits
from coworld_author.evidence.browser import WITH_ADDRESS, Visit, VisitName, browser_record
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Kind, Need
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import EpisodeJudge, Episodes
from coworld_author.report.record import Finding

_NO_SCRIPT = Skip("The pages have no script, and so open no socket.")

_page_check = partial(check, on=Episodes(Kind.DOORS), needs={Need.BROWSER, Need.PAGES})
_PageJudge = Callable[[Episode, VisitName, Visit], Outcome]


def _on_each_page(judge: _PageJudge) -> EpisodeJudge:
    def judged(case: Case, episode: Episode) -> Iterator[Outcome]:
        if browser_record(episode) is None:
            yield Unchecked("With no player seated, the game was not up for long enough to open its pages.")
            return
        routes: tuple[VisitName, ...] = ("global",) if case.game_hosted else ("global", "player")
        for route in routes:
            visit = visits.watched(episode, route)
            if isinstance(visit, Unchecked):
                yield visit
            elif any(miss.kind == "document" and miss.url == f"client/{route}" for miss in visit.misses):
                yield Blocked("contract.pages")
            else:
                outcome = judge(episode, route, visit)
                if isinstance(outcome, Finding):
                    outcome.episode = episode.name
                    outcome.exhibits += visits.screenshot(episode, visit)
                yield outcome

    return judged


def _assets(episode: Episode, route: VisitName, visit: Visit) -> Outcome:
    # The platform sets no policy on these pages, and lets them reach other hosts.
    misses = [miss for miss in visit.misses if miss.cause in ("status", "outside-prefix")]
    if not misses:
        return Seen()
    misses.sort(key=lambda miss: not visits.is_essential(miss))
    finding = fail(f"/client/{route} lacks an asset: {visits.describe(misses[0])}.", exhibits=[visits.listed(misses)])
    return finding if visits.is_essential(misses[0]) else finding.as_warning()


def _lacks_assets(visit: Visit) -> Unchecked | None:
    if any(map(visits.is_essential, visit.misses)):
        return Blocked("pages.assets")
    return visits.not_the_pages_doing(visit)


def _why_no_socket(route: VisitName, visit: Visit) -> Outcome:
    if not visit.has_scripts:
        return _NO_SCRIPT
    if visit.errors or visit.hung:
        return _lacks_assets(visit) or Blocked("pages.errors")
    return _lacks_assets(visit) or Unchecked(f"/client/{route} opened no socket by itself; try it with `play`.")


def _socket(episode: Episode, route: VisitName, visit: Visit) -> Outcome:
    if not visit.sockets:
        return _why_no_socket(route, visit)
    if stray := next(visits.stray_sockets(visit), None):
        remedy = f"Derive it from the page's own URL: `new URL('../{route}' + location.search, location.href)`, as ws."
        return fail(f"/client/{route} opens its socket at {stray}.", remedy)
    own = [use for use in visit.sockets if use.place == "prefix"]
    if own and all(use.error and not use.received for use in own):
        # Our probes came before it, and may have used up the seat.
        return warn(
            f"/client/{route} opened a socket at {own[0].url}, and the game refused it: {own[0].error}.",
            "Open the game's own route, and pass on the page's `slot` and `token`.",
        )
    return Seen()


def _address(episode: Episode, route: VisitName, visit: Visit) -> Outcome:
    if not visit.sockets:
        return _why_no_socket(route, visit)
    addressed = visits.watched(episode, WITH_ADDRESS[route])
    if isinstance(addressed, Unchecked):
        return addressed
    if any(use.place == "address" for use in addressed.sockets):
        return Seen()
    if any(visits.stray_sockets(visit)):
        return Blocked("pages.socket")
    instead = f"opens {addressed.sockets[0].url[:200]}" if addressed.sockets else "opens no socket"
    return warn(f"Given its socket's URL in `address`, /client/{route} {instead} instead.")


def _errors(episode: Episode, route: VisitName, visit: Visit) -> Outcome:
    if visit.drew and not visit.errors and not visit.hung:
        return Seen()
    if excuse := _lacks_assets(visit):
        return excuse
    if any(visits.stray_sockets(visit)):
        return Blocked("pages.socket")
    if visit.errors:
        return fail(f"/client/{route} raised an error: {visits.first_error(visit)}.", exhibits=[visits.console(visit)])
    if visit.hung:
        return fail(f"/client/{route} stopped answering: its script never gave way.", "Look for an endless loop.")
    return Seen(f"/client/{route} shows nothing until play starts.")


_page_check(
    "pages.assets",
    "The live pages load their files under a path prefix",
    why="The platform serves them through a proxy, where a URL that starts with `/` leaves the game.",
    fix="Name each file by a URL relative to the page, or put it inline.",
)(_on_each_page(_assets))
_page_check(
    "pages.socket",
    "The live pages open their sockets under the prefix",
    why="Behind the platform's proxy, `/player` and `/global` at the root are not the game's.",
    fix="Derive the socket's URL from the page's own, keeping whatever comes before /client/.",
)(_on_each_page(_socket))
_page_check(
    "pages.address",
    "The live pages honour `address`",
    why="Hosted play may hand a page its socket's whole URL in this query parameter.",
    fix='Use new URLSearchParams(location.search).get("address") as the socket\'s URL when it is there.',
)(_on_each_page(_address))
_page_check(
    "pages.errors",
    "The live pages raise no error",
    why="The official check fetches them and never runs them.",
    fix="Open the page with `coworld-author play`, and mend the first error in the browser's console.",
)(_on_each_page(_errors))
