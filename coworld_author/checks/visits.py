"""What the checks of the viewer and of the live pages read alike in a browser's visit."""

from collections.abc import Iterator

from coworld_author.checks.declaration import Unchecked
from coworld_author.evidence.browser import Miss, Shot, Visit, VisitName, visit_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import EPISODES
from coworld_author.report.record import Exhibit

_SOCKET_PLACES = {"outside-prefix": "outside the path prefix", "elsewhere": "on another host"}


def watched(episode: Episode, name: VisitName) -> Visit | Unchecked:
    visit = visit_of(episode, name)
    if visit is None:
        return Unchecked(f"No browser opened the pages of episode {episode.name}.")
    return Unchecked(visit.trouble) if visit.trouble else visit


def screenshot(episode: Episode, visit: Visit, shot: Shot | None = None) -> list[Exhibit]:
    """The visit's last picture, unless another is given."""
    shot = shot or next(reversed(visit.pictured), None)
    if shot is None or shot.file is None:
        return []
    path = f"{EPISODES}/{episode.folder.name}/{shot.file}"
    return [Exhibit(label=f"The page at {visit.width} px, after {shot.at:.1f} s", text=path, image=path)]


def console(visit: Visit) -> Exhibit:
    return Exhibit(label="Browser console", text="\n".join([*visit.errors, *visit.console]))


def first_error(visit: Visit) -> str:
    return visit.errors[0].partition("\n")[0][:200].rstrip(".")


def describe(miss: Miss) -> str:
    url = miss.url[:200]
    if miss.cause == "policy":
        what = {"eval": "eval()", "data": "a data: URL", "blob": "a blob: URL"}.get(url, url)
        return f"{what} ({miss.kind}) is blocked by the platform's Content-Security-Policy"
    return {
        "status": f"{url} answered {miss.detail}",
        "outside-prefix": f"{url} is outside the path prefix that the platform serves it under",
        "fenced": f"{url} is on another host, which pages under test may not reach",
        "network": f"{url} could not be fetched ({miss.detail})",
    }[miss.cause]


def listed(misses: list[Miss]) -> Exhibit:
    return Exhibit(label="Failed requests", text="\n".join(map(describe, misses)) if len(misses) > 1 else "")


def is_essential(miss: Miss) -> bool:
    """A page may probe for an optional file or fall back to another font, but it does not link these in vain."""
    linked = miss.kind in ("document", "script", "stylesheet", "image", "media")
    return miss.cause == "outside-prefix" or (miss.cause == "status" and linked)


def stray_sockets(visit: Visit) -> Iterator[str]:
    """Sockets that would not reach the game once hosted, unless another one does."""
    if not any(use.place in ("prefix", "address") for use in visit.sockets):
        yield from (f"{use.url[:200]}, {_SOCKET_PLACES[use.place]}" for use in visit.sockets)


def not_the_pages_doing(visit: Visit) -> Unchecked | None:
    """Why a page that broke here might work once hosted."""
    for miss in visit.misses:
        unavailable = miss.cause == "status" and miss.detail not in ("404", "410", "400", "500")
        if miss.cause in ("fenced", "network") or miss.kind == "replay" or unavailable:
            return Unchecked(f"The page could not be judged: {describe(miss)}.")
    if visit.webgl == "refused":
        return Unchecked("The page needs WebGL, which this browser could not give it; try another machine.")
    if visit.hung and visit.webgl:
        return Unchecked("The page's WebGL is too heavy to draw without a GPU; raise --timeout-seconds.")
    return None
