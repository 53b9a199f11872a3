"""JSON with positions. The standard parser decides what is valid; places are looked up only when asked for."""

import json
import re
from typing import Any, NamedTuple

from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.text import MAX_NESTING, SourceText
from coworld_author.report.record import Location

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[ \t\n,:]*")


class _Member(NamedTuple):
    key_at: int
    value_at: int


class JsonDocument:
    """A parsed file. Making one raises `UnreadableError`, naming the cause, if the text is not JSON."""

    def __init__(self, source: SourceText) -> None:
        self.source = source
        self.value = _parse(source)
        self._members_at: dict[int, dict[str | int, _Member]] = {}

    def locate(self, path: JsonPath, *, key: bool = False) -> Location:
        """The place of a value (or of its key), or of its nearest ancestor that exists."""
        start = self._skip(0)
        member = _Member(start, start)
        for depth, part in enumerate(path):
            child = self._members(member.value_at).get(part)
            if child is None:
                return self.source.location(member.value_at, path[:depth])
            member = child
        return self.source.location(member.key_at if key else member.value_at, path)

    def _skip(self, offset: int) -> int:
        match = _BETWEEN_VALUES.match(self.source.text, offset)
        return match.end() if match else offset

    def _members(self, start: int) -> dict[str | int, _Member]:
        text = self.source.text
        if start in self._members_at or text[start] not in "{[":
            return self._members_at.get(start, {})
        members: dict[str | int, _Member] = {}
        offset = self._skip(start + 1)
        while text[offset] not in "}]":
            key_at = offset
            name: str | int = len(members)
            if text[start] == "{":
                name, offset = _DECODER.raw_decode(text, offset)
                offset = self._skip(offset)
            members[name] = _Member(key_at, offset)  # The last of a repeated key wins, as it does in the value.
            offset = self._skip(_DECODER.raw_decode(text, offset)[1])
        self._members_at[start] = members
        return members


def _parse(source: SourceText) -> Any:
    try:
        value = json.loads(source.text)
        if _depth(value) <= MAX_NESTING:
            return value
    except json.JSONDecodeError as error:
        raise source.unreadable(*_cause(source.text, error)) from error
    except ValueError as error:
        digits = re.search(r"\d{640}", source.text)
        offset = digits.start() if digits else 0
        raise source.unreadable("A number has too many digits.", "Write it as a string.", offset) from error
    except RecursionError:
        pass
    raise source.unreadable(f"Values are nested more than {MAX_NESTING} deep.", "Flatten the structure.", 0)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return depth


def _cause(text: str, error: json.JSONDecodeError) -> tuple[str, str, int]:
    """Name the habit behind a syntax error: a message, a remedy and an offset."""
    at = error.pos
    before, rest = text[:at].rstrip(), text[at:]
    if not text.strip():
        return "The file is empty.", "Write a manifest in it; `coworld-author new` makes one.", 0
    if not rest.strip() or error.msg.startswith("Unterminated string"):
        return "The file is truncated: it ends in the middle of a value.", "Restore its end.", len(text.rstrip())
    if error.msg.startswith("Invalid control"):
        return "A string holds a raw line break or tab.", "Close the string, or write \\n or \\t.", at
    if rest.startswith(("//", "/*", "#")):
        return "JSON does not allow comments.", "Delete the comment.", at
    # Python 3.13 points at a trailing comma; earlier versions point at the bracket after it.
    if re.match(r",\s*[}\]]", rest):
        return "JSON does not allow a trailing comma.", "Delete the comma.", at
    if rest[0] in "}]" and before.endswith(","):
        return "JSON does not allow a trailing comma.", "Delete the comma.", len(before) - 1
    if rest[0] in "\u201c\u201d\u2018\u2019":
        return "JSON does not allow smart quotes.", 'Use straight double quotes (").', at
    if rest[0] == "'":
        return "JSON does not allow single quotes.", 'Use double quotes (").', at
    return f"This is not valid JSON: {error.msg.removesuffix(' at')}.", "Correct the syntax here or just before.", at
