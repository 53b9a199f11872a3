"""The transcript's screenshots: filmstrips, and the files as data URLs within a budget."""

import base64
import contextlib
import io
from dataclasses import dataclass
from pathlib import Path

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import EPISODES

_TYPES = {".jpg": "jpeg", ".png": "png", ".webp": "webp"}
_LARGEST_AS_IT_IS = 100_000
_MOST_STRIPS = 12
_TITLES = {
    "narrow": "In the hosted embed",
    "widened": "The same, widened",
    "uncompressed": "Without gzip",
    "corrupt": "Given corrupt bytes",
    "global": "The live view",
    "player": "The player page",
}


@dataclass(frozen=True)
class Strip:
    title: str
    episode: str
    width: int
    height: int
    frames: list[tuple[str, float]]
    """Each picture's path in the output folder, and when it was taken."""


@dataclass(frozen=True)
class Gallery:
    browser: str
    replays: list[Strip]
    pages: list[Strip]

    @property
    def poster(self) -> tuple[Strip, str] | None:
        strip = next((strip for strip in self.replays if strip.width > strip.height), None)
        return (strip, strip.frames[-1][0]) if strip else None


def gallery_of(episodes: list[Episode]) -> Gallery:
    browser, replays, pages = "", list[Strip](), list[Strip]()
    for episode in episodes:
        if episode.size("browser.json") is None:
            continue
        from coworld_author.evidence.browser import browser_record

        record = browser_record(episode)
        browser = browser or (record.browser if record else "")
        broken = any(seat.role != "baseline" for seat in episode.record.seats)
        for name, visit in record.visits.items() if record else ():
            title = _TITLES.get(name) or ("With a broken seat" if broken else "Left alone")
            frames = [(f"{EPISODES}/{episode.folder.name}/{shot.file}", shot.at) for shot in visit.pictured]
            if frames:
                is_still = name in ("global", "player", "corrupt")
                strip = Strip(title, episode.name, visit.width, visit.height, frames[-1:] if is_still else frames)
                (pages if is_still else replays).append(strip)
    replays.sort(key=lambda strip: (strip.title != "Left alone", strip.width > strip.height))
    pages.sort(key=lambda strip: -strip.width)
    return Gallery(browser, replays[:_MOST_STRIPS], pages[:_MOST_STRIPS])


class Embedder:
    """First come, first served: the page asks in order of importance."""

    def __init__(self, folder: Path, budget: int) -> None:
        self._folder, self._budget = folder.resolve(), budget

    def data_url(self, name: str) -> str | None:
        with contextlib.suppress(OSError, ValueError):
            path = (self._folder / name).resolve()
            if self._budget > 0 and path.is_relative_to(self._folder) and (kind := _TYPES.get(path.suffix)):
                data = path.read_bytes()
                if len(data) > _LARGEST_AS_IT_IS:
                    kind, data = "jpeg", _shrunk(data)
                self._budget -= len(data) * 4 // 3
                return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
        return None


def _shrunk(data: bytes) -> bytes:
    from PIL import Image

    image, packed = Image.open(io.BytesIO(data)).convert("RGB"), io.BytesIO()
    image.thumbnail((720, 720))
    image.save(packed, "JPEG", quality=55)
    return packed.getvalue()
