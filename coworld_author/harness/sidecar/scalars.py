"""Numbers and texts that a JSON Schema is likely to accept, the plainest first. The caller makes sure."""

import math
from collections.abc import Iterator
from fractions import Fraction

from coworld_author.harness.sidecar.patterns import text_matching
from coworld_author.manifest.base import JsonObject

LONGEST_TEXT = 20_000
_TRIES = 24
# A wider range is a limit of the type, and its far end is no move.
_NARROW = 1000
_FORMATS = {
    "date": "2030-01-{:02}",
    "date-time": "2030-01-{:02}T12:00:00Z",
    "time": "12:{:02}:00Z",
    "duration": "PT{}S",
    "email": "player{}@example.com",
    "idn-email": "player{}@example.com",
    "hostname": "host{}.example.com",
    "idn-hostname": "host{}.example.com",
    "ipv4": "192.0.2.{}",
    "ipv6": "2001:db8::{}",
    "uri": "https://example.com/{}",
    "iri": "https://example.com/{}",
    "uri-reference": "/{}",
    "json-pointer": "/{}",
    "uuid": "00000000-0000-4000-8000-{:012}",
}


def bounds(schema: JsonObject) -> tuple[Fraction | None, Fraction | None]:
    lows, highs = (
        [Fraction(str(schema[key])) for key in keys if type(schema.get(key)) in (int, float)]
        for keys in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
    )
    return max(lows, default=None), min(highs, default=None)


def numbers(schema: JsonObject, *, whole: bool) -> Iterator[int | float]:
    """Those of a narrow range lie far apart, so that a threshold falls between them."""
    low, high = bounds(schema)
    step = Fraction(str(schema.get("multipleOf", 1)))
    if whole:
        step = Fraction(step.numerator)
    elif "multipleOf" not in schema and low is not None and high is not None and 0 < high - low < 10:
        step = Fraction(10) ** (math.floor(math.log10(high - low)) - 1)
    first = None if low is None else math.ceil(low / step)
    last = None if high is None else math.floor(high / step)
    start = min(max(0, first or 0), math.inf if last is None else last)
    counts = [int(start)]
    if first is not None and last is not None and last - first <= _NARROW:
        counts += [last, (first + last) // 2, first]
    counts += [counts[0] + sign * away for sign in (1, -1) for away in range(1, _TRIES)]
    for count in counts:
        number = count * step
        yield int(number) if number.denominator == 1 else float(number)


def texts(schema: JsonObject, sentence: str, pick: int) -> Iterator[str]:
    """`sentence` is what to say where anything may be said."""
    least, most = int(schema.get("minLength", 0)), int(schema.get("maxLength", LONGEST_TEXT))
    if least > LONGEST_TEXT:
        return
    if form := _FORMATS.get(schema.get("format", "")):
        yield from (form.format(number) for number in range(1, _TRIES))
    if "pattern" in schema:
        for repeats in dict.fromkeys((1, least, 0, least // 2, 2, 3, least - 1, least - 2, least - 3)):
            for choice in range(pick + 4):
                yield text_matching(schema["pattern"], choice, repeats).ljust(least, "a")
    if most >= sentence.find(" ") + pick:
        # As many as are asked for, since the items of a list may have to differ.
        for number in range(pick + 1):
            ending = "!" * number
            yield (sentence[: max(0, most - number)] + ending)[:most].ljust(least, ".")
    yield from ((chr(ord("a") + letter) * max(least, 1))[:most] for letter in range(_TRIES))
