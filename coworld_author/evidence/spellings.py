"""The ways in which programs write a secret out, and where those stand in some bytes."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

Span = tuple[int, int]

SHORTEST_SECRET = 6
_PROBE_BYTES = 12
_SHORTEST_STUMP = 8
_ELLIPSES = ("…".encode(), b"...")
_BASE64_LINE_LENGTHS = (64, 76)
# Lines that many secrets share with ordinary text: a key file's armour, a lone word, a word and a small number.
_COMMONPLACE_LINE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]+-----|\W*[A-Za-z]{0,11}\W*\d{0,2}\W*")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _json_in_utf8(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _go_json(text: str) -> str:
    return re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", _json_in_utf8(text))


def _nim_escape(text: str) -> str:
    quoted = re.sub(rb"""[\\'"]""", rb"\\\g<0>", _bytes(text))
    return re.sub(rb"[^ -~]", lambda match: b"\\x%02X" % ord(match[0]), quoted).decode()


def _python_repr(text: str) -> str:
    # The added quote makes Python escape apostrophes, as it does when the text around has both kinds.
    return repr(text + '"')[1:-2]


def _python_bytes(text: str) -> str:
    return repr(_bytes(text) + b'"')[2:-2]


_ESCAPES: tuple[Callable[[str], str], ...] = (
    _json,
    _json_in_utf8,
    _go_json,
    lambda text: _json(text).replace("/", "\\/"),
    _python_repr,
    _python_bytes,
    lambda text: repr(text)[1:-1],
    lambda text: repr(_bytes(text))[2:-1],
    _nim_escape,
    lambda text: _json_in_utf8(text).replace("'", "\\'"),  # Nim's `repr`.
    lambda text: text.replace("'", "'\\''"),  # A shell's trace.
    html.escape,
    lambda text: html.escape(text, quote=False),
    lambda text: html.escape(text).replace("&#x27;", "&#39;"),
    lambda text: html.escape(text).replace("&#x27;", "&#39;").replace("&quot;", "&#34;"),
    lambda text: quote(_bytes(text)),
    lambda text: quote(_bytes(text), safe=""),
    lambda text: quote(_bytes(text), safe="!'()*"),  # JavaScript's `encodeURIComponent`.
    lambda text: quote_plus(_bytes(text)),
    lambda text: re.sub("%..", lambda match: match[0].lower(), quote(_bytes(text), safe="")),
)


def _escaped(texts: set[str]) -> set[str]:
    return texts | {escape(text) for text in texts for escape in _ESCAPES}


def _telling_lines(text: str) -> set[str]:
    """The lines that give a secret away alone. A log may put a prefix before each."""
    lines = {line.strip() for line in text.splitlines()}
    return {line for line in lines if len(line) >= SHORTEST_SECRET and not _COMMONPLACE_LINE.fullmatch(line)}


def _in_base64(data: bytes) -> Iterator[str]:
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        alone = encode(data).decode()
        yield from (alone, alone.rstrip("="))
        # Inside longer data it starts at any of three places in a group, and shares a letter with each neighbour.
        for before, shared in ((0, 0), (1, 2), (2, 3)):
            yield encode(bytes(before) + data).decode()[shared : (before + len(data)) * 8 // 6]


def _in_wrapped_base64(data: bytes) -> Iterator[str]:
    whole = base64.b64encode(data).decode()[: len(data) * 8 // 6]
    for width in _BASE64_LINE_LENGTHS:
        lines = (whole[start : start + width] for start in range(0, len(whole), width))
        yield from (line for line in lines if len(line) >= _PROBE_BYTES)


class Needles:
    """Byte strings that all stand for one value."""

    def __init__(self, needles: Iterable[bytes]) -> None:
        self._needles = sorted(set(needles), key=lambda needle: (len(needle), needle))
        self.longest = len(self._needles[-1])
        self.spans_lines = any(b"\n" in needle for needle in self._needles)
        # Escaping leaves letters and digits alone, so one search for a run of them rules out many needles.
        self._by_probe: dict[bytes, list[bytes]] = {}
        for needle in self._needles:
            probe = next((probe for probe in self._by_probe if probe in needle), None) or _probe_for(needle)
            self._by_probe.setdefault(probe, []).append(needle)

    def find(self, data: bytes) -> list[Span]:
        """Every place where one stands. The places may overlap."""
        spans: list[Span] = []
        for probe, needles in self._by_probe.items():
            if probe in data:
                spans += (span for needle in needles for span in _places(needle, data))
        return spans

    def find_stumps(self, text: bytes) -> list[Span]:
        """What is left of one where a short text was cut: at an ellipsis, or at either end."""
        spans = list(_starts_before_a_cut(self._needles, text, _ELLIPSES))
        needles, ellipses = [needle[::-1] for needle in self._needles], tuple(mark[::-1] for mark in _ELLIPSES)
        backwards = _starts_before_a_cut(needles, text[::-1], ellipses)
        return spans + [(len(text) - end, len(text) - start) for start, end in backwards]


def _probe_for(needle: bytes) -> bytes:
    run: bytes = max(re.findall(rb"[A-Za-z0-9]{4,}", needle), key=len, default=needle)
    return run[:_PROBE_BYTES]


def _places(needle: bytes, data: bytes) -> Iterator[Span]:
    start = data.find(needle)
    while start >= 0:
        end = start + len(needle)
        before, after = data[max(0, start - 1) : start], data[end : end + 1]
        in_a_longer_number = needle.isdigit() and (before.isdigit() or before == b"." or after.isdigit())
        if not in_a_longer_number:
            yield start, end
        start = data.find(needle, start + 1)


def _starts_before_a_cut(needles: list[bytes], text: bytes, ellipses: tuple[bytes, ...]) -> Iterator[Span]:
    for needle in needles:
        for start, _ in _places(needle[:_SHORTEST_STUMP], text):
            end = start
            while end < min(len(text), start + len(needle)) and text[end] == needle[end - start]:
                end += 1
            if end == len(text) or text.startswith(ellipses, end):
                yield start, end


@lru_cache(maxsize=64)
def spellings_of(secret: bytes) -> Needles:
    """The secret and its telling lines: as they are, escaped once or twice, and in base64 or hexadecimal."""
    text = secret.decode(errors="surrogateescape")
    unix = text.replace("\r\n", "\n")
    wholes = {text, text.strip(), unix, unix.replace("\n", "\r\n")}
    once = _escaped(wholes | _telling_lines(text))
    spellings = _escaped(once) | {_json(_json(spelling)) for spelling in once}
    spellings |= _escaped({*_in_base64(secret), *_in_wrapped_base64(secret)})
    spellings |= {*_in_base64(_bytes(_json(text))), *_in_base64(_bytes(_json_in_utf8(text)))}
    spellings |= {secret.hex(), secret.hex().upper()}
    return Needles({secret, *(_bytes(spelling) for spelling in spellings if len(spelling) >= SHORTEST_SECRET)})
