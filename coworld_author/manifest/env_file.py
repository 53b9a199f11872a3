"""The `.env` file beside a Compose file, read as Docker Compose reads it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from coworld_author.manifest.interpolation import interpolate

# A quoted value may span lines, and another entry may follow it on its last line.
_ENTRY = re.compile(
    r"""\s*+(?:
        \#.*
      | (?:export[ \t]++)?(?P<name>[\w.\[\]-]*+)[ \t]*+
        (?: $
          | [=:][ \t]*+
            (?: '(?P<single>(?:[^'\\]|\\[\s\S])*+)' | "(?P<double>(?:[^"\\]|\\[\s\S])*+)" | (?P<bare>(?!['"]).*) )
        )
      | (?P<unreadable>.+)
    )""",
    re.VERBOSE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(0[0-3][0-7]{2}|.)")
# A doubled dollar is how `interpolate` is told of a plain one.
_ESCAPED = {
    "a": "\a",
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "v": "\v",
    '"': '"',
    "\\": "\\",
    "$": "$$",
}


class EnvFile(NamedTuple):
    variables: dict[str, str]
    """The file's own, under those of the real environment."""
    unreadable_line: int | None = None
    """The first line that Compose refuses. We read past it."""


def read_env_file(text: str, environment: Mapping[str, str]) -> EnvFile:
    """Raises `ValueError`, as `interpolate` does."""
    variables, unreadable_line = dict(environment), None
    for entry in _ENTRY.finditer(text):
        if entry["unreadable"] and unreadable_line is None:
            unreadable_line = text.count("\n", 0, entry.start("unreadable")) + 1
        name = entry["name"]
        if not name or name in environment:
            continue
        if entry["single"] is not None:
            variables[name] = entry["single"].replace("\\'", "'")
        elif entry["double"] is not None:
            variables[name] = interpolate(_ESCAPE.sub(_unescaped, entry["double"]), variables)
        elif entry["bare"] is not None:
            variables[name] = interpolate(entry["bare"].partition(" #")[0].strip(), variables)
    return EnvFile(variables, unreadable_line)


def _unescaped(escape: re.Match[str]) -> str:
    is_octal = len(escape[1]) > 1
    return chr(int(escape[1], 8)) if is_octal else _ESCAPED.get(escape[1], escape[0])
