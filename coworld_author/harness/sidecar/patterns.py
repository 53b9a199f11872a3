"""Writes a text that a regular expression is likely to match. The caller makes sure."""

import importlib
import re
import string
from typing import Any

# The standard library's parser has no public name.
_parser: Any = importlib.import_module("re._parser")

_LONGEST = 20_000
_PLAIN = string.ascii_lowercase + string.digits + string.ascii_uppercase + " " + string.punctuation
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "WORD": r"\w", "NOT_WORD": r"\W", "SPACE": r"\s", "NOT_SPACE": r"\S"}


def text_matching(pattern: str, pick: int, repeats: int = 1) -> str:
    """`pick` chooses among characters and branches, and `repeats` is how often to take what may be repeated."""
    groups: dict[int, str] = {}

    def written(parts: Any) -> str:
        text = ""
        for code, value in parts:
            text += part(code.name, value)
            if len(text) > _LONGEST:
                break
        return text

    def part(kind: str, value: Any) -> str:
        if kind == "LITERAL":
            return chr(value)
        if kind in ("IN", "ANY", "NOT_LITERAL"):
            allowed = _characters(value) if kind == "IN" else [each for each in _PLAIN if ord(each) != value]
            return allowed[pick % len(allowed)] if allowed else ""
        if kind == "BRANCH":
            return written(value[1][pick % len(value[1])])
        if kind == "SUBPATTERN":
            groups[value[0]] = written(value[-1])
            return groups[value[0]]
        if kind.endswith("_REPEAT"):
            least, most, inner = value
            once = written(inner)
            return once * int(min(max(least, repeats), most, _LONGEST // (len(once) or 1)))
        if kind == "GROUPREF":
            return groups.get(value, "")
        return written(value) if kind == "ATOMIC_GROUP" else ""

    return written(_parser.parse(pattern))


def _characters(members: Any) -> list[str]:
    listed: list[str] = []
    ranges: list[tuple[int, int]] = []
    for code, value in members:
        if code.name in ("LITERAL", "RANGE"):
            low, high = (value, value) if code.name == "LITERAL" else value
            ranges.append((low, high))
            listed += map(chr, range(low, min(high, low + 25) + 1))
        elif code.name == "CATEGORY":
            listed += re.findall(_CATEGORIES[value.name.removeprefix("CATEGORY_")], _PLAIN)
    if members[0][0].name != "NEGATE":
        return listed
    return [each for each in _PLAIN if each not in listed and not any(low <= ord(each) <= high for low, high in ranges)]
