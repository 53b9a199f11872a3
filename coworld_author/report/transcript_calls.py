"""Lays an episode's model calls out for the transcript: in time order among each seat's frames, in bounded space."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, Frame, seat_frames
from coworld_author.evidence.model_calls import ModelCall, Source
from coworld_author.evidence.terms import Kind
from coworld_author.manifest.text import counted

_MODEL_KINDS = {Kind.MODEL_OFFERED, Kind.OUTAGE, Kind.MODEL_FAULT, Kind.OTHER_REPLIES, Kind.MODEL_PACE}
_SOURCES = {
    Source.PLAIN: "made up",
    Source.SCHEMA: "made up to fit",
    Source.SAMPLE: "sample",
    Source.ENDPOINT: "real model",
    Source.RECORDING: "recorded",
}
_MOST_CALLS = 40
_MOST_FRAMES = 4000
_FRAMES_EACH_SIDE = 2
_FRAME_WIDTH = 160
_GIST_WIDTH = 120
# The markup of one call, and the frames around it.
_CALL_BYTES = 1500
_SHORTEST_TEXT, _LONGEST_TEXT = 600, 8000


def is_about_the_model(episode: Episode) -> bool:
    return bool(episode.record.model_calls) and not _MODEL_KINDS.isdisjoint(episode.record.kinds)


def tone_of(call: ModelCall) -> str:
    """`refused` for breaking a rule of the sidecar; `spoiled` for an error, a fault of ours, or no answer."""
    return "refused" if call.broke else "answered" if call.was_answered else "spoiled"


@dataclass(frozen=True)
class CallRow:
    call: ModelCall
    number: int
    whose: str
    prompt: str
    reply: str
    kind: str = "call"

    @property
    def tone(self) -> str:
        return tone_of(self.call)

    @property
    def status(self) -> str:
        call = self.call
        return "no answer" if call.status is None else f"{call.status} {call.category or ''}".strip()

    @property
    def source(self) -> str:
        return _SOURCES[self.call.source] if self.call.source else ""

    @property
    def gist(self) -> str:
        return " ".join(self.call.reply[:_GIST_WIDTH].split())

    @property
    def seconds(self) -> str:
        return _seconds(self.call.seconds)


@dataclass(frozen=True)
class FrameRow:
    at: float
    label: str
    text: str
    kind: str = "frame"


@dataclass(frozen=True)
class GapRow:
    text: str
    kind: str = "gap"


Row = CallRow | FrameRow | GapRow


class Conversation:
    """The calls that were made by one seat or for it. A `slot` of None stands for the game's own."""

    def __init__(self, episode: Episode, slot: int | None, calls: Sequence[ModelCall], room: int) -> None:
        self._slot, self._calls = slot, calls
        self.title = "The game's own calls" if slot is None else f"Seat {slot} and the model"
        tones = Counter(map(tone_of, calls))
        self.troubles = [(tone, tones[tone]) for tone in ("refused", "spoiled") if tones[tone]]
        self.summary = counted(len(calls), "call")
        if answered := [call.seconds for call in calls if call.status == 200]:
            self.summary += f" · {_seconds(median(answered))} a reply"
        usual = min(_LONGEST_TEXT // 4, max(len(call.prompt) + len(call.reply) for call in calls))
        chosen = _chosen(calls, max(1, min(_MOST_CALLS, room // (_CALL_BYTES + usual))))
        self._width = max(_SHORTEST_TEXT, min(_LONGEST_TEXT, room // len(chosen) - _CALL_BYTES))
        frames = list(islice(episode.frames(GLOBAL_FRAMES if slot is None else seat_frames(slot)), _MOST_FRAMES))
        self.rows = list(self._rows(chosen, frames))
        if len(frames) == _MOST_FRAMES:
            self.rows.append(GapRow(f"Only the first {_MOST_FRAMES:,} frames were read"))

    def _rows(self, chosen: Sequence[int], frames: Sequence[Frame]) -> Iterator[Row]:
        """Of the frames between two calls that are shown, those next to either."""
        times = [frame.at for frame in frames]
        cuts = [0, *(bisect_right(times, call.at) for call in self._calls), len(frames)]
        before = -1
        for index in (*chosen, len(self._calls)):
            start, end = cuts[before + 1], cuts[index + 1]
            head = min(start + _FRAMES_EACH_SIDE, cuts[before + 2])
            tail = max(end - _FRAMES_EACH_SIDE, cuts[index], head)
            if tail - head == 1 and index == before + 1:
                head = tail
            yield from map(self._frame_row, frames[start:head])
            counts = (index - before - 1, "call"), (tail - head, "frame")
            if left_out := [counted(count, noun) for count, noun in counts if count]:
                yield GapRow(f"{' and '.join(left_out)} not shown")
            yield from map(self._frame_row, frames[tail:end])
            if index < len(self._calls):
                yield self._call_row(index)
            before = index

    def _frame_row(self, frame: Frame) -> FrameRow:
        label = "/global" if self._slot is None else "received" if frame.sender == "game" else "sent"
        return FrameRow(frame.at, label, frame.preview(_FRAME_WIDTH))

    def _call_row(self, index: int) -> CallRow:
        call = self._calls[index]
        whose = "by the game" if call.caller is None and self._slot is not None else ""
        reply = _ends(call.reply, max(self._width // 3, self._width - len(call.prompt)))
        return CallRow(
            call, index + 1, whose, _ends(call.prompt, max(self._width // 2, self._width - len(reply))), reply
        )


def _chosen(calls: Sequence[ModelCall], most: int) -> list[int]:
    """The first of each way of ending, the last call, and then the opening ones."""
    firsts: dict[object, int] = {}
    for index, call in enumerate(calls):
        firsts.setdefault((call.status, call.broke, call.fault, call.source), index)
    return sorted(islice(dict.fromkeys([*firsts.values(), len(calls) - 1, *range(min(most, len(calls)))]), most))


def _ends(text: str, width: int) -> str:
    """A prompt starts with its rules and ends with its question."""
    half = width // 2
    return text if len(text) <= width else f"{text[:half]}\n[… {len(text) - 2 * half:,} characters …]\n{text[-half:]}"


def _seconds(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def conversations_of(
    episode: Episode, calls: Sequence[ModelCall], slots: Sequence[int], room: int
) -> tuple[list[Conversation], int]:
    """As many as fit in about `room` bytes, and how many others there are."""
    made = {slot: [call for call in calls if call.seat == slot] for slot in (None, *slots)}
    made = {slot: each for slot, each in made.items() if each}
    shown = list(made)[: max(1, room // (_CALL_BYTES + _SHORTEST_TEXT))]
    return [Conversation(episode, slot, made[slot], room // len(shown)) for slot in shown], len(made) - len(shown)
