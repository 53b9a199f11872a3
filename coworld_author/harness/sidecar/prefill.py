"""Goes on from the start of a reply that the caller has written itself."""

import json
import re
from contextlib import suppress

_ENDINGS = ('"note":"{}"', '"{}"', ':"{}"', '{}"', ',"note":"{}"', "")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')


def rest_of(reply: str, prefill: str) -> str | None:
    """What follows the prefill in this reply, whatever their spacing. None if the reply starts otherwise."""
    opening = _json_in(prefill)
    for start, whole in ((prefill, reply), (opening, reply), (opening, _led_by(reply, opening))):
        wanted = "".join(start.split())
        places = [place for place, character in enumerate(whole) if not character.isspace()][: len(wanted)]
        if wanted and "".join(whole[place] for place in places) == wanted:
            return whole[places[-1] + 1 :]
    return None if opening else reply


def finished(prefill: str, sentence: str) -> str:
    """Plain text, or the end of the JSON that the prefill opens."""
    opening, closers = _json_in(prefill), ""
    for character in _STRING.sub("", opening):
        closers = {"{": "}" + closers, "[": "]" + closers, "}": closers[1:], "]": closers[1:]}.get(character, closers)
    for ending in _ENDINGS if closers else ():
        with suppress(ValueError, RecursionError):
            json.loads(opening + (rest := ending.format(sentence) + closers))
            return rest
    return f" {sentence}" if prefill else sentence


def _json_in(prefill: str) -> str:
    opened = re.search(r"[{\[]", prefill)
    return prefill[opened.start() :] if opened else ""


def _led_by(reply: str, opening: str) -> str:
    """The same object, with the keys that the prefill names first."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(reply), dict):
            named = sorted((key for key in value if f'"{key}"' in opening), key=lambda key: opening.find(f'"{key}"'))
            return json.dumps({key: value[key] for key in (*named, *value)}, ensure_ascii=False)
    return reply
