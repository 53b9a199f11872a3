"""What a message is about, by the names in the game's profile. One with an unknown name counts as play."""

import re
from typing import Any

from coworld_author.analysis.differences import NOT_JSON, parse
from coworld_author.profile import GameProfile

MOST_GREETINGS = 2
"""How many of a seat's first messages may only say that it is there."""

_FIRST_WORD = re.compile(rb"[A-Za-z_]{2,24}(?=[\s:]|$)")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")
_LONGEST_LABEL = 40
_LONGEST_SMALL_TALK = 4096


def topic_of(data: bytes, profile: GameProfile) -> str:
    """Messages of one topic follow each other in a fixed order, however the topics interleave."""
    message = parse(data)
    keys = "{" + ",".join(sorted(message)) if isinstance(message, dict) else ""
    # Numbers in a label, as in "round-3", do not make another topic.
    return re.sub(r"\d", "", "/".join(_labels(data, message, profile))) or keys


def _labels(data: bytes, message: Any, profile: GameProfile) -> list[str]:
    """The message's type, then its phase."""
    if message is NOT_JSON:
        word = _FIRST_WORD.match(data)
        # Binary data can start with letters by chance.
        return [word[0].decode()] if word and _is_text(data) else []
    values = [message.get(key) for key in profile.message_type_keys.value] if isinstance(message, dict) else []
    return [value for value in values if isinstance(value, str) and len(value) <= _LONGEST_LABEL]


def _is_text(data: bytes) -> bool:
    start = data[: 4 * _LONGEST_LABEL].decode(errors="replace")[:_LONGEST_LABEL]
    return not _NOT_TEXT.search(start)


def is_small_talk(data: bytes, profile: GameProfile) -> bool:
    """Whether the game says only who is there, or that it is alive."""
    labels = _labels(data, parse(data), profile) if len(data) <= _LONGEST_SMALL_TALK else []
    # Of phases, only the lobby is no play: a game may be "waiting" for a move.
    return any(label in profile.small_talk for at, label in enumerate(labels) if not at or label.lower() == "lobby")


def is_greeting(data: bytes, profile: GameProfile) -> bool:
    """Whether a seat says only that it is there."""
    if len(data) > _LONGEST_SMALL_TALK:
        return False
    message = parse(data)
    lone_key = list(message) if isinstance(message, dict) and len(message) == 1 else []
    return any(label in profile.greetings for label in _labels(data, message, profile)[:1] or lone_key)


def is_handshake(number: int, data: bytes, profile: GameProfile) -> bool:
    """Whether a seat's message, counted from 0, is one of the greetings that it opens with."""
    return number < MOST_GREETINGS and is_greeting(data, profile)
