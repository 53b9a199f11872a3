"""Text files as people save them, and places in them."""

import json
import re
import stat
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.credentials import mask_credentials
from coworld_author.manifest.base import JsonPath
from coworld_author.report.record import Location

MAX_FILE_BYTES = 16 * 2**20
MAX_SMALL_FILE = 2**18
MAX_NESTING = 100
MAX_PROBLEMS = 100
"""Of one kind, in one file."""

_EXCERPT_WIDTH = 120
_LONGEST_CREDENTIAL = 400
_CONFLICT = re.compile(r"^(?:<{7}|={7}|>{7})(?: |$)", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_ENCODING_NAMES = {
    "utf-8-sig": "UTF-8 with a byte order mark",
    "utf-16-le": "UTF-16 with no byte order mark",
    "utf-16-be": "UTF-16 with no byte order mark",
}


@dataclass(frozen=True)
class Problem:
    """Something wrong in a file that the author wrote."""

    message: str
    remedy: str
    location: Location

    def __str__(self) -> str:
        return f"{self.location.position}: {self.message}"


class UnreadableError(Exception):
    """A file cannot be read any further; readers turn this into its problem."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class TooLargeError(UnreadableError):
    """The file is past a limit of ours, which the official tool does not have."""

    def cannot_judge(self) -> CannotJudgeError:
        message = f"{self.problem} That is a limit of coworld-author, so the file was not judged."
        return CannotJudgeError(message, self.problem.remedy)


@dataclass(frozen=True)
class SourceText:
    """A decoded file whose lines all end in a line feed."""

    name: str
    text: str
    encoding: str = "UTF-8"

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset(self, line: int, column: int) -> int:
        """The offset of a line and column, both counted from 1."""
        return self._line_starts[min(line, len(self._line_starts)) - 1] + column - 1

    def location(self, offset: int, path: JsonPath | None = None) -> Location:
        """The place at a character offset, with the text around it."""
        starts = self._line_starts
        offset = min(offset, len(self.text))
        line = bisect_right(starts, offset)
        start = starts[line - 1]
        end = starts[line] - 1 if line < len(starts) else len(self.text)
        # Reports are shared, so no excerpt may carry a key. A space for each tab keeps the caret under its place.
        left, right = max(start, offset - _LONGEST_CREDENTIAL), min(end, offset + _LONGEST_CREDENTIAL)
        before = _CONTROL.sub(" ", mask_credentials(self.text[left:offset]))
        after = _CONTROL.sub(" ", mask_credentials(self.text[offset:right]))
        if len(before) + len(after) > _EXCERPT_WIDTH and len(before) > _EXCERPT_WIDTH // 3:
            before = "…" + before[-_EXCERPT_WIDTH // 3 :]
        return Location(
            file=self.name,
            line=line,
            column=offset - start + 1,
            pointer=None if path is None else pointer(path),
            excerpt=shortened(before + after, _EXCERPT_WIDTH),
            caret=len(before),
        )

    def require_small(self) -> None:
        """For YAML and TOML, whose parsers are written in Python and are far slower than JSON's."""
        if len(self.text) > MAX_SMALL_FILE:
            raise self.too_large(f"The file is larger than {MAX_SMALL_FILE // 2**10} KiB.", "Shorten it.", 0)

    def too_large(self, message: str, remedy: str, offset: int) -> TooLargeError:
        return TooLargeError(Problem(message, remedy, self.location(offset)))

    def merge_conflict(self) -> UnreadableError | None:
        marker = _CONFLICT.search(self.text)
        if marker is None:
            return None
        message, remedy = "The file holds an unresolved merge conflict.", "Keep one side and delete the markers."
        return UnreadableError(Problem(message, remedy, self.location(marker.start())))

    def unreadable(self, message: str, remedy: str, offset: int) -> UnreadableError:
        """The error for a syntax fault; an unfinished merge is named instead, since it is the real cause."""
        return self.merge_conflict() or UnreadableError(Problem(message, remedy, self.location(offset)))


def read_bytes(path: Path, name: str) -> bytes:
    """Read a file, but never much past the size limit."""
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            raise UnreadableError(Problem("This is a folder, not a file.", "Move it aside.", Location(file=name)))
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}."
        raise UnreadableError(Problem(message, "Check its owner and permissions.", Location(file=name))) from error


def decode(data: bytes, name: str) -> SourceText:
    """Decode UTF-8, UTF-16 or UTF-32, with any line ends."""
    if len(data) > MAX_FILE_BYTES:
        message = f"The file is larger than {MAX_FILE_BYTES // 2**20} MiB."
        remedy = "Link to long documents, and ship large data in the game's image."
        raise TooLargeError(Problem(message, remedy, Location(file=name)))
    codec = json.detect_encoding(data)
    encoding = _ENCODING_NAMES.get(codec, codec[:6].upper())
    try:
        return SourceText(name, _with_line_feeds(data.decode(codec)), encoding)
    except UnicodeDecodeError as error:
        lossy = SourceText(name, _with_line_feeds(data.decode(codec, "replace")))
        location = lossy.location(max(lossy.text.find("\ufffd"), 0))
        if error.reason in ("unexpected end of data", "truncated data"):
            message = "The file is truncated: it ends in the middle of a character."
            raise UnreadableError(Problem(message, "Restore its end.", location)) from error
        raise UnreadableError(Problem(f"The file is not valid {encoding}.", "Save it as UTF-8.", location)) from error


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Escape lone surrogates, which JSON and file names can hold but no report can."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def two_ends(text: str, width: int) -> str:
    """For a text that starts with its rules and ends with its question, as a prompt does."""
    half = width // 2
    return text if len(text) <= width else f"{text[:half]}\n[...]\n{text[-half:]}"


def quoted(value: object) -> str:
    """A value as the author would write it, short enough for a message."""
    text = json.dumps(value, ensure_ascii=False, default=str)[:_LONGEST_CREDENTIAL]
    return shortened(printable(mask_credentials(text)), 80)


def some_of(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def pointer(path: JsonPath) -> str:
    return printable("".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path))


def dotted(path: JsonPath) -> str:
    """A path as prose names it: `variants[0].game_config`."""
    parts = (
        f".{part}" if isinstance(part, str) and re.fullmatch(r"[\w$-]{1,80}", part) else f"[{quoted(part)}]"
        for part in path
    )
    return "".join(parts).removeprefix(".")
