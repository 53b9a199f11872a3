"""The live pages, behind a path prefix as the platform's proxy serves them."""

import re
from collections.abc import Callable, Iterator

from coworld_author.checks.replay import visits
from coworld_author.evidence.browser import WITH_ADDRESS, Visit, VisitName, browser_record, visit_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Capability, Kind, Need
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Episodes, episodes_of, first_of
from coworld_author.report.record import Exhibit, Finding

_NO_SCRIPT = Skip("The pages have no script, and so open no socket.")
# A browser with no sound card or codec refuses sound, and that is not the page's fault.
_REFUSED_SOUND = re.compile(r"(NotAllowed|NotSupported|Abort|Encoding)Error\b")

_PageJudge = Callable[[Episode, VisitName, Visit], Outcome]


def _pages(case: Case, episode: Episode) -> dict[VisitName, Visit | Unchecked]:
    """Each page's visit, or why it shows nothing about the page."""
    if browser_record(episode) is None:
        return {"global": Unchecked("With no player seated, the game was not up for long enough to open its pages.")}
    pages: dict[VisitName, Visit | Unchecked] = {}
    routes: tuple[VisitName, ...] = ("global",) if case.game_hosted else ("global", "player")
    for route in routes:
        visit = pages[route] = visits.watched(episode, route)
        if isinstance(visit, Visit) and any(miss.url == f"client/{route}" for miss in visit.misses):
            pages[route] = Blocked("contract.pages")
    return pages


def _page_check(check_id: str, title: str, judge: _PageJudge, *, why: str, fix: str) -> None:
    """Leaving the prefix is one cause, so one check warns of it for all pages, and it hides their other faults."""

    @check(check_id, title, why=why, fix=fix, on=Episodes(Kind.DOORS), needs={Need.BROWSER, Need.PAGES})
    def judged(case: Case, episode: Episode) -> Iterator[Outcome]:
        pages = _pages(case, episode)
        leavers = {route: visit for route, visit in pages.items() if isinstance(visit, Visit) and visit.outside_prefix}
        loses_files = any(miss.cause == "outside-prefix" for visit in leavers.values() for miss in visit.misses)
        owner = "pages.assets" if loses_files else "pages.socket"
        if leavers and check_id == owner:
            yield _leave_the_prefix(episode, leavers)
        for route, visit in pages.items():
            if isinstance(visit, Unchecked):
                yield visit
                continue
            outcome = judge(episode, route, visit)
            if route in leavers and not _stands_alone(check_id, visit, outcome):
                if check_id != owner:
                    yield Blocked(owner)
                continue
            if isinstance(outcome, Finding):
                outcome.episode = episode.name
                outcome.exhibits += visits.screenshot(episode, visit)
            yield outcome


def _stands_alone(check_id: str, visit: Visit, outcome: Outcome) -> bool:
    """Whether this outcome of a page that leaves the prefix would be the same if it did not."""
    if check_id == "pages.socket" and visit.stray_sockets:
        return False
    if check_id == "pages.assets" and not any(miss.cause == "outside-prefix" for miss in visit.misses):
        return True
    return isinstance(outcome, Seen | Skip)


def _leave_the_prefix(episode: Episode, leavers: dict[VisitName, Visit]) -> Finding:
    pages = " and ".join(f"/client/{route}" for route in leavers)
    first = next(iter(leavers.values()))
    urls = [f"/client/{route} asks for {url[:200]}" for route, visit in leavers.items() for url in visit.outside_prefix]
    return warn(
        f"URLs in {pages}, such as {first.outside_prefix[0][:200]}, leave the path prefix that the platform serves "
        "the game under. Hosted, that breaks live watching and human play; league episodes do not need these pages.",
        "Name each file and socket by a URL relative to the page, such as "
        "`new URL('../global' + location.search, location.href)`.",
        episode=episode.name,
        exhibits=[Exhibit(label="Outside the prefix", text="\n".join(urls)), *visits.screenshot(episode, first)],
    )


def _is_dead(visit: Visit) -> bool:
    """The contract asks only that a client is served. One that shows something or connects may well work."""
    return not visit.drew and not visit.sockets


def _assets(episode: Episode, route: VisitName, visit: Visit) -> Outcome:
    # The platform sets no policy on these pages, and lets them reach other hosts.
    misses = [miss for miss in visit.misses if miss.cause == "status"]
    if not misses:
        return Seen()
    misses.sort(key=lambda miss: not visits.is_essential(miss))
    message = f"/client/{route} lacks an asset: {visits.describe(misses[0])}."
    finding = fail(message, visits.miss_fix(misses[0]), exhibits=[visits.listed(misses)])
    return finding if visits.is_essential(misses[0]) and _is_dead(visit) else finding.as_warning()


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
    instead = f"opens {addressed.sockets[0].url[:200]}" if addressed.sockets else "opens no socket"
    return warn(f"Given its socket's URL in `address`, /client/{route} {instead} instead.")


def _errors(episode: Episode, route: VisitName, visit: Visit) -> Outcome:
    if visit.drew and not visit.errors and not visit.hung:
        return Seen()
    if excuse := _lacks_assets(visit):
        return excuse
    if visit.hung:
        return fail(f"/client/{route} stopped answering: its script never gave way.", visits.ENDLESS_SCRIPT_FIX)
    if visit.errors:
        message = f"/client/{route} raised an error: {visits.first_error(visit)}."
        finding = fail(message, exhibits=[visits.console(visit)])
        return finding if _is_dead(visit) else finding.as_warning()
    return Seen(f"/client/{route} shows nothing until play starts.")


_page_check(
    "pages.assets",
    "The live pages load their files under a path prefix",
    _assets,
    why="The platform serves them through a proxy, where a URL that starts with `/` leaves the game.",
    fix="Name each file by a URL relative to the page, or put it inline.",
)
_page_check(
    "pages.socket",
    "The live pages open their sockets under the prefix",
    _socket,
    why="Behind the platform's proxy, `/player` and `/global` at the root are not the game's.",
    fix="Derive the socket's URL from the page's own, keeping whatever comes before /client/.",
)
_page_check(
    "pages.address",
    "The live pages honour `address`",
    _address,
    why="Hosted play may hand a page its socket's whole URL in this query parameter.",
    fix='Use new URLSearchParams(location.search).get("address") as the socket\'s URL when it is there.',
)
_page_check(
    "pages.errors",
    "The live pages raise no error",
    _errors,
    why="A page that breaks as it loads passes the official check, which fetches it and never runs it.",
    fix="Open the page with `coworld-author play`, and mend the first error in the browser's console.",
)


class _Seated(Episodes):
    """Where the page did not reach the game in the lobby it is given no seat, and the lobby's visit says why."""

    def read(self, case: Case) -> tuple[list[Episode], list[Outcome]]:
        episodes, gaps = super().read(case)
        doors = first_of(case, Kind.DOORS)
        if episodes or not doors or not (lobby := visit_of(doors, "player")):
            return episodes, gaps
        if lobby.trouble:
            return [], [Unchecked(lobby.trouble)]
        if lobby.stray_sockets:
            return [], [_lacks_assets(lobby) or Blocked("pages.socket")]
        return [], [_why_no_socket("player", lobby)] if lobby.hung or not lobby.sockets else gaps


@check(
    "pages.in-play",
    "The player page raises no error on its seat's turn",
    why="In the lobby a page draws none of what a person needs in order to move.",
    fix="Take a seat with `coworld-author play`, and mend the first error in the browser's console.",
    on=_Seated(Kind.SEAT_PAGE, runtime="platform-hosted"),
    needs={Need.BROWSER, Need.PAGES, Need.SEAT_PAGE},
    capabilities={Capability.RELAY},
)
def in_play(case: Case, episode: Episode) -> Iterator[Outcome]:
    visit = visits.watched(episode, "in-play")
    if isinstance(visit, Unchecked):
        yield visit
        return
    owners = {error: _first_reported_by(case, error) for error in visit.errors if not _REFUSED_SOUND.match(error)}
    new = [error for error, owner in owners.items() if owner is None]
    when = "In play, with its seat asked to move" if visit.turn_came else "Seated in a game"
    if (new or visit.hung) and (excuse := _lacks_assets(visit)):
        yield excuse
    elif new:
        said = visits.first_error(visit.model_copy(update={"errors": new}))
        exhibits = [visits.console(visit), *visits.screenshot(episode, visit)]
        yield fail(f"{when}, /client/player raised an error: {said}.", episode=episode.name, exhibits=exhibits)
    elif visit.hung:
        message = f"{when}, /client/player stopped answering: its script never gave way."
        yield fail(message, visits.ENDLESS_SCRIPT_FIX, episode=episode.name)
    elif owner := next(filter(None, owners.values()), None):
        yield Blocked(owner)
    elif not visit.turn_came:
        yield Unchecked("/client/player took a seat, but was not seen to get a turn; try it with `play`.")
    else:
        yield Seen()


def _first_reported_by(case: Case, error: str) -> str | None:
    """The lobby, the replay and the seat often share their drawing code, and so its errors."""
    headline = error.partition("\n")[0]
    for episode in episodes_of(case, Kind.DOORS, Kind.SMOKE)[0]:
        lobby, replay = visit_of(episode, "player"), visit_of(episode, "replay")
        if lobby and any(known.partition("\n")[0] == headline for known in lobby.errors):
            return "pages.errors"
        if replay:
            said = [*replay.errors, *(each.message for each in (replay.fault, replay.first_posted("error")) if each)]
            if any(known and headline.endswith(known.partition("\n")[0]) for known in said):
                return "replay.viewer-errors"
    return None
