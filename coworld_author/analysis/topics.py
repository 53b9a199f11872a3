"""Guesses what a message is about from the names that protocols commonly use. Unknown ones count as play."""

import re
from typing import Any

from coworld_author.analysis.differences import NOT_JSON, parse
from coworld_author.analysis.noise import words_of

_LABEL_KEYS = ("type", "kind", "event", "op", "cmd", "msg", "phase", "status")
_FIRST_WORD = re.compile(rb"[A-Za-z_]{2,24}(?=[\s:]|$)")
_LONGEST_LABEL = 40
_LONGEST_SMALL_TALK = 4096
_SMALL_TALK = re.compile(r"\b(lobby|waiting|joined|connected|presence|ready|(heart ?)?beat|keep ?alive|p[io]ng)\b")
_GREETING = re.compile(r"\b(hello|hi|ready|join|register|subscribe|auth|login|init|handshake|ack)\b")
_DISMISSAL = re.compile(
    rb'(?:eliminated|dead|defeated|knocked_?out|game_?over)"(?!\s*:\s*(?:false|null|0|\[))|"alive"\s*:\s*false'
    rb"|^(?:eliminated|dead|defeated)\b",
    re.IGNORECASE,
)


def topic_of(data: bytes) -> str:
    """Messages of one topic follow each other in a fixed order, however the topics interleave."""
    message = parse(data)
    keys = "{" + ",".join(sorted(message)) if isinstance(message, dict) else ""
    return "/".join(_labels(data, message)) or keys


def _labels(data: bytes, message: Any) -> list[str]:
    """The message's type, then its phase."""
    if message is NOT_JSON:
        word = _FIRST_WORD.match(data)
        return [words_of(word[0].decode())] if word else []
    values = [message.get(key) for key in _LABEL_KEYS] if isinstance(message, dict) else []
    return [words_of(value) for value in values if isinstance(value, str) and len(value) <= _LONGEST_LABEL]


def is_small_talk(data: bytes) -> bool:
    """Whether the game says only who is there, or that it is alive."""
    labels = _labels(data, parse(data)) if len(data) <= _LONGEST_SMALL_TALK else []
    return "lobby" in labels or any(map(_SMALL_TALK.search, labels[:1]))


def is_greeting(data: bytes) -> bool:
    """Whether a seat says only that it is there."""
    if len(data) > _LONGEST_SMALL_TALK:
        return False
    message = parse(data)
    lone_key = [words_of(key) for key in message] if isinstance(message, dict) and len(message) == 1 else []
    return any(map(_GREETING.search, _labels(data, message)[:1] or lone_key))


def is_dismissal(data: bytes) -> bool:
    """Whether the game seems to tell a seat that it is out."""
    return bool(_DISMISSAL.search(data))
