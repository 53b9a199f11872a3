"""Reads the text of a replay's last picture: which numbers stand beside which seat, and whom it calls the winner."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

_NUMBER = r"(?<![\w.])[-\u2212]?\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|(?:(?<![\w.])[-\u2212])?\d{1,15}(?:\.\d{1,15})?"
_LINES_OF_A_ROW = 3
_LONGEST_LABEL = 40
_CLOSING = r"(?:game|match|episode) (?:over|ended|finished|complete)|(?:final )?(?:scores?|standings|results?)"
_OVER = rf"(?:(?:{_CLOSING}|final|finished|the end)\W+){{0,2}}"
_MARGIN = r"(?:\s*(?:with|by|[(,:\u2013\u2014-])\s*[-\d].*)?"
_VERDICTS = tuple(
    re.compile(rf"\W*{_OVER}{wording}{_MARGIN}[^\w§]*", re.I)
    for wording in (
        r"(?:the )?(?:winner|victor|champion)(?: is)?\W+?(?P<who>§\d+§|[^\W\d]+)",
        r"(?P<who>§\d+§|[^\W\d]+) (?:wins|won|is the winner)(?: the (?:game|match))?",
    )
)
_DRAW = re.compile(rf"\W*{_OVER}(?:it'?s )?(?:a )?(?:draw|tie|tie game|drawn game)\W*", re.I)


@dataclass(frozen=True)
class Figure:
    """A number on the page, and its place."""

    text: str
    seat: int | None
    """Whose name stands just before it."""
    label: str
    """The words between that name and it, or else those before it, with `#` for each other number."""
    unit: str
    """The word after it."""

    @property
    def value(self) -> float:
        return float(self.text.replace(",", "").replace("\u2212", "-"))

    @property
    def place(self) -> tuple[int | None, str]:
        return self.seat, self.label

    def shows(self, score: float) -> bool:
        """Rounded or cut off to any number of digits, or as a percentage or in thousands."""
        step = 10.0 ** -len(self.text.partition(".")[2])
        scales = {"%": (1, 0.01), "k": (1, 1e3), "m": (1, 1e6)}.get(self.unit, (1,))
        return any(abs(self.value - score / scale) < step * (1 - 1e-9) for scale in scales)


class Picture:
    def __init__(self, lines: Sequence[str], names: Mapping[int, str]) -> None:
        """Names are replaced first, since they may hold digits. One that two seats share tells nothing."""
        folded = [name.casefold() for name in names.values()]
        slots = {name.casefold(): slot for slot, name in names.items() if folded.count(name.casefold()) == 1}
        self.lines, self._marked = lines, [line.casefold().replace("§", "") for line in lines]
        if slots:
            either = "|".join(map(re.escape, sorted(slots, key=len, reverse=True)))
            name = re.compile(rf"(?<!\w)(?:{either})(?!\w)")
            self._marked = [name.sub(lambda found: f"§{slots[found[0]]}§", line) for line in self._marked]
        self.figures = list(self._read_figures())

    def _read_figures(self) -> Iterator[Figure]:
        seat, label, age = None, "", 0
        for line in self._marked:
            age += 1
            if age > _LINES_OF_A_ROW:
                seat = None
            if seat is None and any(map(str.isalpha, line)):
                label = ""
            read_to = 0
            for found in re.finditer(rf"§(\d+)§|{_NUMBER}", line):
                label, read_to = label + _words(line[read_to : found.start()]), found.end()
                if found[1]:
                    seat, label, age = int(found[1]), "", 0
                    continue
                unit = re.match(r"\s?(%|[^\W\d]*)", line[read_to:])
                yield Figure(found[0], seat, label[-_LONGEST_LABEL:], unit[1] if unit else "")
                label += "#"
            label += _words(line[read_to:])

    def shows(self, score: float) -> bool:
        return any(figure.shows(score) for figure in self.figures)

    def columns(self, seats: int) -> dict[str, list[Figure]]:
        """Each label under which every seat has one number, by slot. The same number may show twice."""
        found: dict[str, dict[int, dict[float, Figure]]] = defaultdict(lambda: defaultdict(dict))
        for figure in self.figures:
            if figure.seat is not None:
                found[figure.label][figure.seat][figure.value] = figure
        whole = {label: rows for label, rows in found.items() if [len(row) for row in rows.values()] == [1] * seats}
        return {label: [next(iter(rows[slot].values())) for slot in range(seats)] for label, rows in whole.items()}

    def shares_a_line(self, figure: Figure) -> bool:
        """Whether a number is on its name's own line, so that it cannot be the next seat's."""
        beside = re.compile(rf"[^§]*§{figure.seat}§[^§]*?{re.escape(figure.text)}[^§]*")
        return any(map(beside.fullmatch, self._marked))

    def winners(self) -> Iterator[tuple[str, int]]:
        """Each line that says no more than who won, with that seat."""
        for number, line in enumerate(self._marked):
            # A heading and its name may be two lines.
            is_heading = line.rstrip().endswith(":") and number + 1 < len(self.lines)
            span = slice(number, number + 1 + is_heading)
            found = next(filter(None, (each.fullmatch(" ".join(self._marked[span])) for each in _VERDICTS)), None)
            if found and (seat := self._seat_called(found["who"], number)) is not None:
                yield " ".join(self.lines[span]), seat

    def _seat_called(self, word: str, but_line: int) -> int | None:
        """A name, or a word such as a colour that a legend puts beside one name only."""
        if word.startswith("§"):
            return int(word.strip("§"))
        legend = re.compile(rf"\W*{re.escape(word)}[^\w§]+§(\d+)§|[^\w§]*§(\d+)§\W+{re.escape(word)}\b")
        others = (line for number, line in enumerate(self._marked) if number != but_line)
        seats = {int(found[1] or found[2]) for found in map(legend.match, others) if found}
        return seats.pop() if len(seats) == 1 else None

    def draws(self) -> list[str]:
        return [line for line in self.lines if _DRAW.fullmatch(line)]

    def wordings(self) -> set[str]:
        """The lines with no name or number, to tell what is said all through a game from what is said at its end."""
        return {re.sub(r"§\d+§|\d+", "#", line) for line in self._marked}


def _words(text: str) -> str:
    return "".join(filter(str.isalpha, text))
