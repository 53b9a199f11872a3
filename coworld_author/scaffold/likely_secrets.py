"""Values that may be secrets, from what a game says of itself: its protocol page and its schemas."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from coworld_author.analysis.secrets.discovery import is_open
from coworld_author.analysis.secrets.fields import is_within, key_of
from coworld_author.manifest.game_schemas import property_schema, resolved
from coworld_author.manifest.seats import declared
from coworld_author.manifest.text import UnreadableError, decode, read_bytes
from coworld_author.profile import GameProfile, word_of_hiding

_MOST_SECRETS = 8
_MOST_TEXT = 200_000
_DEEPEST = 12
_KEY = r"[A-Za-z_][A-Za-z0-9_]{0,59}"
_TOKEN = re.compile(rf'(?P<quote>"?)\b(?P<key>{_KEY})(?P=quote)\??\s*:|"[^"\n]*"|(?P<word>\w+)|[{{}}\[\],]|```|\n\n')
_IN_BACKTICKS = re.compile(rf"`({_KEY}(?:(?:\[\*?\])?\.{_KEY}){{0,5}})`")
# These say how many there are, or switch a rule on. Neither is a thing that is dealt.
_NEVER_DEALT = ("integer", "number", "boolean")


class LikelySecret(NamedTuple):
    path: str
    reason: str


def protocol_page(document: Any, folders: list[Path]) -> str:
    """The player protocol's text. A link is never followed, but its end often names a file of the repository."""
    kind, value = (declared(document, "game", "protocols", "player", key) for key in ("type", "value"))
    if not isinstance(value, str):
        return ""
    if kind != "uri":
        return value[:_MOST_TEXT]
    parts = [part for part in re.split("[?#]", value)[0].split("/")[3:] if part not in ("", ".", "..")][-20:]
    for start in range(len(parts)):
        for folder in folders:
            if os.path.isfile(file := folder.joinpath(*parts[start:])):
                try:
                    return decode(read_bytes(file, file.name), file.name).text[:_MOST_TEXT]
                except UnreadableError:
                    return ""
    return ""


def likely_secrets(document: Any, page: str, profile: GameProfile) -> list[LikelySecret]:
    """The best founded first. A path that starts with `$..` matches a key at any depth, since its place is unknown."""
    shown = list(dict.fromkeys(_paths_in_examples(page)))
    named = [path for path in shown if key_of(path) in profile.secret_keys]
    found = [
        *_called_secret(page, shown, profile),
        *(LikelySecret(path, "an example in the player protocol has this key") for path in named),
        *_named_in_prose(page, shown, profile),
        *_named_in_schemas(document, profile),
    ]
    kept: list[LikelySecret] = []
    for each in found:
        is_placed = each.path.startswith("$..") and any(_stem(each.path) == _stem(other.path) for other in kept)
        if not is_placed and not any(is_within(each.path, other.path) for other in kept):
            kept.append(each)
    return kept[:_MOST_SECRETS]


def _stem(path: str) -> str:
    return key_of(path).removesuffix("s")


def _paths_in_examples(page: str) -> Iterator[str]:
    """Examples are seldom JSON: they have `...`, types for values, and lists of bare keys such as `{name, role}`."""
    within: list[tuple[str, str]] = []  # Each open bracket, and the path of what it holds.
    here, previous, is_fenced = "$", "", False
    for token in _TOKEN.finditer(page):
        text = token[0]
        if text == "\n\n" and is_fenced:
            continue
        if text in ("```", "\n\n") or len(within) > _DEEPEST:
            is_fenced ^= text == "```"
            within.clear()
        elif text == "{" or (text == "[" and within):
            path = here if within else "$"
            here = f"{path}[*]" if text == "[" else path
            within.append((text, here))
        elif within and text in ("}", "]"):
            within.pop()
        elif within and text == ",":
            here = within[-1][1]
        elif within and within[-1][0] == "{" and previous in ("{", ","):
            key = token["key"] or token["word"] or text.strip('"')
            if re.fullmatch(_KEY, key):
                yield (here := f"{within[-1][1]}.{key}")
            else:
                here = f"{within[-1][1]}.*"
        previous = text


def _places(name: str, shown: list[str]) -> list[str]:
    ending = "." + re.sub(r"\[\*?\]", "[*]", name)
    return [path for path in shown if path.endswith(ending)]


def _called_secret(page: str, shown: list[str], profile: GameProfile) -> Iterator[LikelySecret]:
    """A sentence that starts with a field, as in "`me.notes` is private", or a row of a table that does."""
    for sentence in re.split(r"(?<=[.;])\s|\n(?=\s*[-*|#\n])", page):
        subject = _IN_BACKTICKS.match(sentence.lstrip("-*| \t\n"))
        if subject and (word := word_of_hiding(sentence)):
            for path in _places(subject[1], shown) or ["$.." + subject[1].replace("[]", "[*]")]:
                if not is_open(path, profile):
                    yield LikelySecret(path, f'the player protocol says "{word}" of it')


def _named_in_prose(page: str, shown: list[str], profile: GameProfile) -> Iterator[LikelySecret]:
    for name in dict.fromkeys(_IN_BACKTICKS.findall(page)):
        key = name.rpartition(".")[2]
        if key in profile.secret_keys and not _places(key, shown):
            yield LikelySecret(f"$..{key}", "the player protocol names this key, but not its place")


def _named_in_schemas(document: Any, profile: GameProfile) -> Iterator[LikelySecret]:
    for name in ("results_schema", "config_schema"):
        schema = declared(document, "game", name)
        keys = declared(resolved(schema, schema), "properties") if isinstance(schema, dict) else None
        for key in keys if isinstance(keys, dict) else ():
            entry = property_schema(schema, key)
            if not re.fullmatch(_KEY, key) or declared(entry, "type") in _NEVER_DEALT or is_open(f"$.{key}", profile):
                continue
            # A setting or a tally is often described by the secret that it is about.
            may_be_told = name == "results_schema" and declared(entry, "items", "type") not in _NEVER_DEALT
            if key in profile.secret_keys or (may_be_told and word_of_hiding(str(declared(entry, "description")))):
                yield LikelySecret(f"$..{key}", f"{name} suggests it, though frames may spell the key otherwise")
