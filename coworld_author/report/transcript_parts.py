"""Lays an episode out for the transcript: a lane for each program, the ends of its logs, and its screenshots."""

import base64
import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from markupsafe import Markup

from coworld_author.errors import DamagedEvidenceError
from coworld_author.evidence import episode as names
from coworld_author.evidence.browser import browser_record
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import ProgramRecord, SeatRecord, Traffic
from coworld_author.evidence.folder import EPISODES, Evidence
from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall, calls_of
from coworld_author.evidence.terms import Role
from coworld_author.manifest.text import counted
from coworld_author.report.transcript_calls import conversations_of, tone_of

MOST_SEATS = 64

_MOST_FRAMES = 4000
_TICK_STEPS = 200
_THINNEST_BAR = 0.3
_BAR_GAP = 0.5
_FILES = (names.CONFIG, names.RESULTS, names.REPLAY, names.FAILURE, names.RECORD, names.GLOBAL_FRAMES, MODEL_CALLS)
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
    "in-play": "The player page, on its turn",
    "ending": "Another episode's replay",
    "model-text": "With odd text from the model, in the hosted embed",
    "plain-text": "The same with sound replies",
}


@dataclass
class Lane:
    """Places are percentages of the episode's length."""

    title: str
    name: str = ""
    role: str = ""
    score: float | None = None
    share: float = 0.0
    leads: bool = False
    spans: list[tuple[str, float, float]] = field(default_factory=list)
    marks: list[tuple[str, float]] = field(default_factory=list)
    ticks: str = ""
    """An SVG path with a stroke for each action."""
    calls: list[tuple[str, str]] = field(default_factory=list)
    """For each way in which calls to the model ended, an SVG path with a bar for each."""
    story: list[str] = field(default_factory=list)
    """The same in words."""


@dataclass(frozen=True)
class Log:
    title: str
    file: str
    size: int
    tail: str
    is_cut: bool


class EpisodeView:
    def __init__(self, episode: Episode, log_bytes: int, call_bytes: int = 0) -> None:
        self._episode, self.record = episode, episode.record
        self._calls: Sequence[ModelCall] = ()
        with contextlib.suppress(DamagedEvidenceError):  # The checks that read them say so.
            self._calls = calls_of(episode)
        self.timed = self.record.origin == "local" and self.record.seconds > 0
        seats = self.record.seats[:MOST_SEATS]
        self.lanes = [self._game_lane()] if self.timed else []
        self.lanes += [self._seat_lane(seat) for seat in seats]
        slots = [seat.slot for seat in seats]
        self.conversations, self.more_conversations = conversations_of(episode, self._calls, slots, call_bytes)
        self.axis = list(self._axis()) if self.timed else []
        self.files = [name for name in _FILES if episode.size(name) is not None]
        titles = {names.GAME_STDOUT: "Game output", names.GAME_STDERR: "Game errors"}
        titles |= {names.seat_log(seat.slot): f"Seat {seat.slot} output" for seat in seats}
        titles |= {names.replay_server_log(source): f"Replay mode ({source})" for source in ("file", "http")}
        written = {file: size for file in titles if (size := episode.size(file))}
        self.logs = [self._log(titles[file], file, size, log_bytes // len(written)) for file, size in written.items()]

    def _log(self, title: str, file: str, size: int, limit: int) -> Log:
        with (self._episode.folder / file).open("rb") as stream:
            stream.seek(max(0, size - limit))
            tail = stream.read(limit).decode(errors="replace").rstrip("\n")
        return Log(title, file, size, tail.split("\n", 1)[-1] if size > limit else tail, size > limit)

    def _place(self, at: float | None) -> float:
        return 100.0 if at is None else round(max(0, min(100, 100 * at / (self.record.seconds or 1))), 2)

    def _axis(self) -> Iterator[tuple[float, str]]:
        power = 10 ** math.floor(math.log10(self.record.seconds / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if self.record.seconds / (power * factor) <= 5)
        for number in range(int(0.95 * self.record.seconds / step) + 1):
            yield self._place(number * step), f"{number * step:g} s"

    def _game_lane(self) -> Lane:
        lane, record = Lane("Game"), self.record
        self._begin(lane, record.game)
        if record.healthy_at is not None:
            ended = record.game.exited_at if record.ended_at is None else record.ended_at
            lane.spans.append(("open", self._place(record.healthy_at), self._place(ended)))
            self._mark(lane, "connect", record.healthy_at, "healthy")
        self._draw_calls(lane, [call for call in self._calls if call.caller is None])
        self._end(lane, record.game)
        return lane

    def _seat_lane(self, seat: SeatRecord) -> Lane:
        role = "" if seat.role == Role.BASELINE else seat.role
        lane = Lane(f"Seat {seat.slot}", " · ".join(dict.fromkeys(filter(None, (seat.name, seat.player)))), role)
        if (scores := self._episode.scores) and seat.slot < len(scores):
            lane.score, floor = scores[seat.slot], min(0, *scores)
            # Halved, so that the spread of two huge scores is still a number.
            lane.share = round(100 * ((lane.score / 2 - floor / 2) / ((max(scores) / 2 - floor / 2) or 1)), 1)
            lane.leads = lane.score == max(scores) > min(scores)
        if seat.program:
            self._begin(lane, seat.program)
        if seat.traffic:
            self._socket(lane, seat.slot, seat.traffic)
        self._draw_calls(lane, [call for call in self._calls if call.seat == seat.slot])
        if seat.program:
            self._end(lane, seat.program)
        return lane

    def _draw_calls(self, lane: Lane, calls: Sequence[ModelCall]) -> None:
        """Bars that start in one step are drawn as the longest of them, so thousands of calls take little room."""
        for tone in ("answered", "spoiled", "refused"):
            ends: dict[float, float] = {}
            for call in (call for call in calls if tone_of(call) == tone):
                start = 100 * round(self._place(call.at) * _TICK_STEPS / 100) / _TICK_STEPS
                width = self._place(call.ended_at) - self._place(call.at)
                ends[start] = max(ends.get(start, 0), width - _BAR_GAP, _THINNEST_BAR)
            if ends:
                lane.calls.append((tone, "".join(f"M{at:g} 0h{w:.3g}v1H{at:g}" for at, w in ends.items())))
        if calls:
            lane.story.append(counted(len(calls), "model call"))

    def _mark(self, lane: Lane, kind: str, at: float, words: str) -> None:
        lane.marks.append((kind, self._place(at)))
        lane.story.append(f"{words} at {at:.1f} s")

    def _begin(self, lane: Lane, program: ProgramRecord) -> None:
        if program.start_error:
            lane.story.append("could not be started")
        elif program.started_at is not None:
            lane.spans.append(("life", self._place(program.started_at), self._place(program.exited_at)))
            self._mark(lane, "start", program.started_at, "started")

    def _socket(self, lane: Lane, slot: int, traffic: Traffic) -> None:
        if traffic.connected_at is None:
            lane.story.append(f"refused with {traffic.refused_with}" if traffic.refused_with else "never connected")
            return
        lane.spans.append(("open", self._place(traffic.connected_at), self._place(traffic.closed_at)))
        self._mark(lane, "connect", traffic.connected_at, "connected")
        frames = islice(self._episode.frames(names.seat_frames(slot)), _MOST_FRAMES)
        moments: list[float | None] = [frame.at for frame in frames if frame.sender == "seat"]
        if traffic.sent:
            moments.append(traffic.last_sent_at)
        steps = {round(self._place(at) * _TICK_STEPS / 100) for at in moments if at is not None}
        lane.ticks = "".join(f"M{100 * step / _TICK_STEPS:g} 0v1" for step in sorted(steps))
        lane.story.append("1 action" if traffic.sent == 1 else f"{traffic.sent:,} actions")
        if traffic.closed_at is not None:
            closer = {"game": " by the game", "seat": " by the seat", "harness": " by us", None: ""}[traffic.closed_by]
            self._mark(lane, "close", traffic.closed_at, f"closed{closer}")

    def _end(self, lane: Lane, program: ProgramRecord) -> None:
        if program.exited_at is None:
            return
        if program.crashed:
            cause = "out of memory" if program.out_of_memory else f"exit {program.exit_code}"
            self._mark(lane, "crash", program.exited_at, cause)
        else:
            self._mark(lane, "exit", program.exited_at, "stopped by us" if program.stopped_by_us else "exit 0")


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


def place_in(evidence: Evidence, episode: Episode) -> str:
    """Its folder, from the page's. A release keeps its episodes one folder further down."""
    holder = episode.folder.parent.parent
    within = f"{holder.name}/" if holder.parent == evidence.folder != holder else ""
    return f"{within}{EPISODES}/{episode.folder.name}"


def gallery_of(evidence: Evidence) -> Gallery:
    browser, replays, pages = "", list[Strip](), list[Strip]()
    for episode in evidence.episodes:
        record = browser_record(episode)
        browser = browser or (record.browser if record else "")
        broken = any(seat.role != Role.BASELINE for seat in episode.record.seats)
        for name, visit in record.visits.items() if record else ():
            title = _TITLES.get(name) or ("With a broken seat" if broken else "Left alone")
            frames = [(f"{place_in(evidence, episode)}/{shot.file}", shot.at) for shot in visit.pictured]
            if frames:
                is_still = name in ("global", "player", "corrupt", "in-play", "ending")
                strip = Strip(title, episode.name, visit.width, visit.height, frames[-1:] if is_still else frames)
                (pages if is_still else replays).append(strip)
    replays.sort(key=lambda strip: (strip.title != "Left alone", strip.width > strip.height))
    pages.sort(key=lambda strip: -strip.width)
    return Gallery(browser, replays[:_MOST_STRIPS], pages[:_MOST_STRIPS])


class Embedder:
    """First come, first served: the page asks in order of importance."""

    def __init__(self, folder: Path, budget: int) -> None:
        self._folder, self._budget = folder.resolve(), budget

    def data_url(self, name: str) -> Markup | None:
        with contextlib.suppress(OSError, ValueError):
            path = (self._folder / name).resolve()
            if self._budget > 0 and path.is_relative_to(self._folder) and (kind := _TYPES.get(path.suffix)):
                data = path.read_bytes()
                if len(data) > _LARGEST_AS_IT_IS:
                    kind, data = "jpeg", _shrunk(data)
                self._budget -= len(data) * 4 // 3
                return Markup(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
        return None


def _shrunk(data: bytes) -> bytes:
    from PIL import Image

    image, packed = Image.open(io.BytesIO(data)).convert("RGB"), io.BytesIO()
    image.thumbnail((720, 720))
    image.save(packed, "JPEG", quality=55)
    return packed.getvalue()
