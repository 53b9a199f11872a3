"""Masks wall-clock readings, which differ between any two runs of the same game."""

import re
import struct

_TEXT_CLOCK = re.compile(
    rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"  # ISO 8601
    rb"|(?<![\d.:])\d\d:\d\d:\d\d(?:\.\d+)?"
    rb"|(?<![\d.])(?:1[7-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"  # epoch seconds to nanoseconds
)
_DAY = 86_400
_ENCODINGS = (("d", 1), ("d", 10**3), ("Q", 10**9), ("Q", 10**6), ("Q", 10**3), ("I", 1))


def mask_clocks(data: bytes) -> bytes:
    """The stand-in is a digit, so that JSON stays JSON whether the reading was a number or in a string."""
    return _TEXT_CLOCK.sub(b"0", data)


def covers_binary_clock(one: bytes, other: bytes, index: int, now: float) -> int | None:
    """If byte `index` lies inside a packed reading of about `now` in both buffers, return where it ends."""
    for code, scale in _ENCODINGS:
        width = struct.calcsize(code)
        for start in range(max(0, index - width + 1), min(index, min(len(one), len(other)) - width) + 1):
            for order in "<>":
                readings = [struct.unpack_from(order + code, data, start)[0] / scale for data in (one, other)]
                if all(abs(reading - now) < _DAY for reading in readings):
                    return start + width
    return None
