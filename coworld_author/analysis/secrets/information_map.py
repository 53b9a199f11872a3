"""The information map: each field of one episode, who was shown it, and from when."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from coworld_author.analysis.secrets.discovery import candidates
from coworld_author.analysis.secrets.fields import TOKEN, Field, is_blank, is_within, spelled, stems
from coworld_author.analysis.secrets.holdings import Held
from coworld_author.analysis.secrets.story import Shown, Story, Viewer

MOST_SEATS = 10
_MOST_VALUES = 50
_MOST_LOG_LINES = 2_000
_DISTINCTIVE = 6
_CLOSING_FRAMES = 2

Whose = Literal["", "own entry", "others' entries"]


class Cell(NamedTuple):
    state: Literal["shown", "own", "masked", "never"]
    """`own` is a value that differs from what the other seats were sent."""
    moves: int | None = None
    """How many moves had been made when it was first shown; None if that was after the last."""
    at: float = 0.0
    example: str = ""


@dataclass
class Row:
    path: str
    whose: Whose
    cells: list[Cell]
    """For each seat, then /global, then the log."""
    tag: Literal["", "declared", "looks private", "a secret's name"] = ""

    @property
    def is_uneven(self) -> bool:
        """Whether some were told what others were not."""
        seats = {cell.state for cell in self.cells[:-2]}
        return bool(self.tag) or len(seats) > 1 or not seats.isdisjoint({"own", "masked"})

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        return not self.tag, not self.is_uneven, self.cells[0].state == self.cells[-2].state


@dataclass
class InformationMap:
    episode: str
    seats: int
    rows: list[Row]
    is_sampled: bool
    is_binary: bool


@dataclass
class _Seen:
    first: Shown | None = None
    example: str = ""
    values: dict[str, None] = field(default_factory=dict)


def information_map(story: Story) -> InformationMap:
    viewers: list[Viewer] = [*story.slots[:MOST_SEATS], None]
    seen = defaultdict[tuple[str, Whose], dict[Viewer, _Seen]](dict)
    secrets = {
        pattern: "declared"
        for secret in story.profile.all_secrets
        for pattern in Held(secret, [story]).patterns or [secret.path]
    }
    guessed = [each.secret for each in candidates([story]) if each.sign != "dealt"]
    by_entry = [*(each.path for each in guessed if each.owner == "entry"), *secrets]
    is_sampled, is_binary = story.horizon < math.inf, False
    for viewer in viewers:
        frames = story.shown[viewer]
        sample = list(dict.fromkeys([*story.sample(frames), *frames[-_CLOSING_FRAMES:]]))
        is_sampled |= len(sample) < len(frames)
        for shown in sample:
            is_binary |= shown.frame.kind == "binary" and not shown.fields
            for key, value in _readings(shown, by_entry):
                entry = seen[key].setdefault(viewer, _Seen())
                if value is not None and len(entry.values) < _MOST_VALUES:
                    entry.first, entry.example = entry.first or shown, entry.example or value[:60]
                    entry.values[value] = None
    moments = sorted(move.at for moves in story.actions.values() for move in moves)
    log = [(at, line, set(TOKEN.findall(line.casefold()))) for at, line in story.log[:_MOST_LOG_LINES]]
    lines_with = defaultdict[str, list[int]](list)
    for number, (_, _, words) in enumerate(log):
        for word in words:
            lines_with[word].append(number)

    def cell(state: Literal["shown", "own"], at: float, example: str) -> Cell:
        is_after = at == math.inf or (not story.plays_for_its_seats and at > story.last_move(None))
        return Cell(state, None if is_after else bisect_left(moments, at), max(0, at - story.joined_at), example)

    rows = []
    for (path, whose), by_viewer in seen.items():
        is_own = _differs_by_seat(by_viewer) and whose != "others' entries"
        cells = []
        for viewer in viewers:
            if (told := by_viewer.get(viewer)) and told.first:
                cells.append(cell("own" if is_own and viewer is not None else "shown", told.first.at, told.example))
            else:
                cells.append(Cell("masked" if told else "never"))
        values = {value for each in by_viewer.values() for value in each.values}
        numbers = (n for value in values for n in lines_with.get(value, ())[:20] if _is_logged(path, value, log[n][1]))
        first = min(numbers, default=None)
        cells.append(Cell("never") if first is None else cell("shown", log[first][0], log[first][1][:60]))
        row = Row(path, whose, cells)
        if any(is_within(path, each) for each in secrets):
            row.tag = "declared"
        elif any(is_within(path, each.path) for each in guessed):
            row.tag = "looks private"
        elif stems(path) and stems(path) in map(stems, by_entry):
            row.tag = "a secret's name"
        rows.append(row)
    filled = {row.path for row in rows if any(cell.state in ("shown", "own") for cell in row.cells)}
    parents = {path[:index] for path in filled for index, letter in enumerate(path) if letter in ".["}
    # A null that later becomes a list is shown by that list's items.
    rows = [row for row in rows if row.path in filled or row.path not in parents]
    rows.sort(key=lambda row: (row.rank, row.path, row.whose != "own entry"))
    return InformationMap(story.episode.name, len(viewers) - 1, rows, is_sampled, is_binary)


def _readings(shown: Shown, by_entry: list[str]) -> Iterator[tuple[tuple[str, Whose], str | None]]:
    if not shown.fields and (data := shown.frame.data):
        # Sizes are rounded, so that the rows stay few.
        size = f"up to {1 << (shown.frame.size - 1).bit_length():,} bytes"
        yield (f"{shown.frame.kind} frames of {size}", ""), data[:_MOST_VALUES].hex(" ")
    for seen in shown.fields:
        if not (isinstance(seen.value, dict | list) and seen.value):
            yield (seen.pattern, _whose(shown, seen, by_entry)), None if is_blank(seen.value) else spelled(seen.value)


def _whose(shown: Shown, seen: Field, by_entry: list[str]) -> Whose:
    if not seen.is_entry or not any("*" in path and is_within(seen.pattern, path) for path in by_entry):
        return ""
    return "own entry" if seen.seat == shown.viewer else "others' entries"


def _differs_by_seat(by_viewer: dict[Viewer, _Seen]) -> bool:
    """Seats that joined at other moments begin with other values, but then share the rest."""
    told = [set(each.values) for viewer, each in by_viewer.items() if viewer is not None and each.values]
    return any(len(told[0] & other) < min(len(told[0]), len(other)) / 2 for other in told[1:])


def _is_logged(path: str, value: str, line: str) -> bool:
    """A short value counts only beside its key."""
    if len(value) >= _DISTINCTIVE and not value.isalpha():
        return True
    return any(len(stem) > 2 and stem in line.casefold() for stem in stems(path))
