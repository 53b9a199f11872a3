"""`browser.json`: what a browser saw of an episode's pages. Times are seconds since the page was asked for."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, PrivateAttr, ValidationError

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Kind

BROWSER_RECORD = "browser.json"
NOT_SERVED = "The game did not serve the replay"
"""How a visit's `trouble` begins when it is the game's doing, and not the browser's."""

VisitName = Literal[
    "replay",  # the viewer, left alone
    "narrow",  # the same at the width of the hosted embed
    "widened",  # wide again, when the narrow one showed no name
    "uncompressed",  # with plain bytes, when it broke on gzip
    "corrupt",  # with bytes that are no replay
    "ending",  # the viewer on another episode's replay, with its clock run fast from the first picture
    "model-text",  # the same at the width of the hosted embed, on a replay that holds odd text from the model
    "plain-text",  # its control, on the replay of an episode with sound replies
    "in-play",  # the player page, seated in a game
    "player",
    "global",
    "player-address",  # with the socket's URL in `address`
    "global-address",
]

WITH_ADDRESS: dict[VisitName, VisitName] = {"player": "player-address", "global": "global-address"}

ReplayOrigin = Literal[
    "other",  # a server on another port than the viewer's
    "bucket",  # the address of the platform's public bucket
    "own",  # the viewer's own server
]

BROKEN_SEAT_KINDS = (Kind.DROPPED, Kind.BAD_FILE, Kind.SILENT, Kind.ABSENT, Kind.MALFORMED)
"""The episodes whose replay may stand for a broken seat's, best first."""

# Loading and laying out change a picture too, so playback must show later than this.
_OPENING_SECONDS = 1.5
_SPARE_PIXELS = 8


class Shot(Observation):
    """One look at the page. Only a few keep their picture."""

    at: float
    changed: bool = False
    blank: bool = False
    canvas_blank: bool = False
    """There is a large canvas, and nothing shows where it is."""
    file: str | None = None


class Miss(Observation):
    """Something that the page asked for and did not get."""

    url: str
    kind: str
    cause: Literal["status", "outside-prefix", "policy", "fenced", "network"]
    """`policy` is the Content-Security-Policy; `fenced` is a host that we kept the page from."""
    detail: str = ""


class SocketUse(Observation):
    url: str
    place: Literal["prefix", "address", "outside-prefix", "elsewhere"]
    received: int = 0
    error: str | None = None


class Posted(Observation):
    """A message of the readiness protocol."""

    type: str
    at: float
    message: str = ""


class Fault(Observation):
    """An error that came while a replay was played through."""

    kind: Literal["raised", "posted", "hung"]
    message: str = ""
    stack: str = ""
    at: float = 0.0
    """Seconds on the viewer's own clock."""
    control: Literal["repeated", "did-not-repeat", "out-of-reach"] = "out-of-reach"
    """What a second visit showed, which passed that moment at real speed. Only `repeated` is the viewer's doing."""


class Playthrough(Observation):
    """The replay beyond its first seconds, with the viewer's clock run fast. The visit's `ending` says how far."""

    seconds: float = 0.0
    """On the viewer's own clock: when its last picture came, or how far it got."""
    states: int = 0
    """How many different pictures it was seen to show."""
    has_company: bool = False
    """It uses a worker or a socket."""
    keeps_real_time: bool = False
    """A worker, a socket or a video sets its pace."""
    fault: Fault | None = None
    last_pictures: list[list[str]] = Field(default_factory=list)
    """The text of the last few pictures before it stopped or started again. Empty if the last may have been missed."""
    earlier_lines: list[str] = Field(default_factory=list)
    """Short lines that showed before those, one of each wording."""
    markup: Literal["text", "element"] | None = None
    """What became of the markup that a seat wrote. None if it never showed."""
    shows_model_text: bool = False
    overflow: int = 0
    """The most pixels by which the page was ever wider than a narrow frame."""


class Visit(Observation):
    """One page, opened once."""

    width: int = 0
    height: int = 0
    trouble: str | None = None
    """What kept it from being watched, through no fault of the page."""
    compressed: bool = False
    seconds: float = 0.0
    hung: bool = False
    errors: list[str] = Field(default_factory=list)
    """Uncaught exceptions."""
    raised_at: float | None = None
    """When the last of them was first seen."""
    console: list[str] = Field(default_factory=list)
    """Errors that it logged."""
    misses: list[Miss] = Field(default_factory=list)
    sockets: list[SocketUse] = Field(default_factory=list)
    posted: list[Posted] = Field(default_factory=list)
    expects_replay: bool = False
    """It was handed the replay's URL, and we would see it fetched."""
    replay_arrived_at: float | None = None
    replay_origin: ReplayOrigin = "other"
    """Where the replay was offered: the first place, in that type's order, from which the viewer took it."""
    left_prefix: list[str] = Field(default_factory=list)
    """What a game's replay page asked for outside the path prefix, before this visit was made with no prefix."""
    at_ready: Literal["drawn", "canvas-untouched", "empty"] | None = None
    """What the page held one frame after it posted `ready`. A screenshot can come too late to tell."""
    shots: list[Shot] = Field(default_factory=list)
    text: list[str] = Field(default_factory=list)
    """Every line that showed, in the DOM or on a canvas."""
    last_text: list[str] = Field(default_factory=list)
    """The first few lines that showed at the last look."""
    text_states: int = 0
    """How many different texts the DOM held, counted in the page so that none slips between two looks."""
    drawings: int = 0
    """The same for what a 2D canvas or SVG held."""
    says_loading: bool = False
    """At the last look it had painted nothing, and said little more than "Loading"."""
    unreadable: str | None = None
    """What it draws with that may hold text we cannot read."""
    clipped: list[str] = Field(default_factory=list)
    overflow: int = 0
    """Pixels by which the page is wider than its frame."""
    has_scripts: bool = False
    webgl: Literal["used", "refused"] | None = None
    ending: Literal["looped", "stopped", "unfinished"] | None = None
    """None unless it was watched to the end."""
    playthrough: Playthrough | None = None
    turn_came: bool = False
    """The player page was sent a frame that its seat's baseline answers, and was given the time to draw it."""

    _pictures: dict[int, bytes] = PrivateAttr(default_factory=dict)

    def keep_picture(self, index: int, jpeg: bytes) -> None:
        self._pictures[index] = jpeg

    def write_pictures(self, folder: Path, name: str) -> None:
        for number, (index, jpeg) in enumerate(sorted(self._pictures.items()), 1):
            file = self.shots[index].file = f"screenshots/{name}-{number}.jpg"
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_bytes(jpeg)

    @property
    def pictured(self) -> list[Shot]:
        return [shot for shot in self.shots if shot.file]

    def first_posted(self, kind: str) -> Posted | None:
        return next((message for message in self.posted if message.type == kind), None)

    @property
    def broken(self) -> bool:
        """It posted `error`, or it threw and has not been seen to play on."""
        return bool(self.first_posted("error") or (self.errors and not self._played_on))

    @property
    def fault(self) -> Fault | None:
        """An error later in the replay, which came at real speed too."""
        fault = self.playthrough.fault if self.playthrough else None
        return fault if fault and fault.control == "repeated" else None

    @property
    def spills(self) -> bool:
        return self.playthrough is not None and self.playthrough.overflow > _SPARE_PIXELS

    @property
    def _played_on(self) -> bool:
        if self.raised_at is None or not self.advanced or self.shots[-1].canvas_blank:
            return False
        # The first change may have been drawn before the error, and the second may be the error's own notice.
        return sum(at > self.raised_at for at in self.changes) >= 3

    @property
    def still_loading(self) -> bool:
        return not self.drew or self.says_loading or self.lacks_replay or self.owes_ready

    @property
    def stray_sockets(self) -> list[SocketUse]:
        """Sockets that would not reach the game once hosted, unless another one does."""
        return [] if any(use.place in ("prefix", "address") for use in self.sockets) else self.sockets

    @property
    def outside_prefix(self) -> list[str]:
        """The URLs of the files and sockets that miss the game when it is served under a path prefix."""
        files = [miss.url for miss in self.misses if miss.cause == "outside-prefix"]
        return list(dict.fromkeys([*files, *(use.url for use in self.stray_sockets)]))

    @property
    def network_changed(self) -> bool:
        """Chromium drops what it is connecting, even to loopback, when an interface comes or goes."""
        failures = [self.trouble, *(miss.detail for miss in self.misses), *(use.error for use in self.sockets)]
        return any("ERR_NETWORK_CHANGED" in (failure or "") for failure in (*failures, *self.console))

    @property
    def owes_ready(self) -> bool:
        return bool(self.first_posted("loading") and not self.first_posted("ready"))

    @property
    def lacks_replay(self) -> bool:
        return self.expects_replay and self.replay_arrived_at is None

    @property
    def drew(self) -> bool:
        return any(not shot.blank for shot in self.shots)

    @property
    def changes(self) -> list[float]:
        return [shot.at for shot in self.shots if shot.changed]

    @property
    def changed_late(self) -> bool:
        return any(at - self.shots[0].at >= _OPENING_SECONDS for at in self.changes)

    @property
    def advanced(self) -> bool:
        # A spinner moves too.
        waiting = self.lacks_replay or self.says_loading
        return self.drew and len(self.changes) >= 2 and self.changed_late and not waiting

    def shown_error(self, phrases: re.Pattern[str]) -> str | None:
        posted = self.first_posted("error")
        shown = next((line for line in self.text if phrases.search(line)), None)
        return shown or (posted and (posted.message or "an error message to the host")) or None

    def shows(self, name: str) -> bool:
        return any(is_name(line, name) for line in (*self.text, "".join(self.text)))


def is_name(line: str, name: str) -> bool:
    """Viewers shorten and restyle names, so the start of one, or of its owner, is enough."""
    policy, _, owner = name.partition("(Owner ")
    letters = _letters(line)
    if any(start and start in letters for start in (_letters(policy)[:5], _letters(owner)[:6])):
        return True
    cut = (_letters(match[1]) for match in re.finditer(r"(\S+?)\s*(?:…|\.\.\.)", line))
    stems = [stem for stem in cut if len(stem) >= 2] + [word for word in map(_letters, line.split()) if len(word) >= 3]
    return any(map(_letters(policy).startswith, stems))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


class BrowserRecord(Observation):
    format: Literal[1] = 1
    browser: str = ""
    """Its version."""
    visits: dict[str, Visit] = Field(default_factory=dict)


def save_visits(folder: Path, browser: str, visits: Mapping[VisitName, Visit]) -> BrowserRecord:
    for name, visit in visits.items():
        visit.write_pictures(folder, name)
    record = BrowserRecord(browser=browser, visits={str(name): visit for name, visit in visits.items()})
    write_record(folder / BROWSER_RECORD, record)
    return record


def browser_record(episode: Episode) -> BrowserRecord | None:
    try:
        return BrowserRecord.model_validate_json((episode.folder / BROWSER_RECORD).read_bytes())
    except (OSError, ValidationError):
        return None


def visit_of(episode: Episode, name: VisitName) -> Visit | None:
    record = browser_record(episode)
    return record.visits.get(name) if record else None
