"""Applies a JSON Schema under a limit on CPU time, on any thread, with no signal and no other process.

The validator looks at the clock before each subschema. Only a signal can stop `re`, so a pattern that could backtrack
goes to the `regex` package, which has a timeout. CPU time keeps a busy machine from changing a verdict.
"""

import math
import re
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

MAX_SECONDS = 30.0
_SECONDS_PER_MEGABYTE = 20
_MAX_UNROLLED = 100_000
_TOKEN = re.compile(r"\\N\{[^}]*\}|\\.|\[\^?+\]?+(?:\\.|[^\]\\])*+\]|\{[0-9]*,[0-9]*\}|\{[0-9]+\}|\{", re.DOTALL)
_limit: ContextVar[tuple[float, float] | None] = ContextVar("limit", default=None)
"""When the time is up on the thread's CPU clock, and the seconds that one match of a pattern may take."""


class LimitError(Exception):
    """The schema could not be applied within the limits; the message says which."""


class BacktrackingError(LimitError):
    """One match of this pattern took too long."""


@contextmanager
def time_limit(seconds: float, size: int = 0) -> Iterator[None]:
    """Allow `seconds`, and more for each of `size` bytes: a large document is slow even when all is sound."""
    allowed = min(seconds + size / 10**6 * _SECONDS_PER_MEGABYTE, MAX_SECONDS)
    token = _limit.set((time.thread_time() + allowed, seconds))
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def limited(draft: Any) -> Any:
    """A jsonschema validator class like `draft`, which raises `LimitError` inside a `time_limit` that has run out."""
    from jsonschema import ValidationError, _keywords, _legacy_keywords, _utils, validators

    # Four keywords match patterns, and jsonschema has no hook for that. Outside `time_limit`, `search` is `re.search`.
    for module in (_keywords, _legacy_keywords, _utils):
        vars(module)["re"] = SimpleNamespace(**{**vars(re), "search": search})

    def unique_items(validator: Any, wanted: Any, items: Any, schema: Any) -> Iterator[Any]:
        # jsonschema compares every pair, with no look at the clock.
        if wanted and isinstance(items, list) and len(set(map(_hashable, items))) < len(items):
            yield ValidationError(f"{items!r} has non-unique elements")

    def evolve(self: Any, **changes: Any) -> Any:
        if (limit := _limit.get()) and time.thread_time() > limit[0]:
            raise LimitError("applying the schema takes too long")
        evolved = plain_evolve(self, **changes)
        if type(evolved) is extended:
            return evolved
        # A subschema's `$schema` has switched to a class with no limit.
        fields = (field for field in evolved.__attrs_attrs__ if field.init)
        other: Any = type(evolved)
        return limited(other)(**{field.alias: getattr(evolved, field.name) for field in fields})

    extended: Any = validators.extend(draft, {"uniqueItems": unique_items})  # type: ignore[no-untyped-call]
    plain_evolve, extended.evolve = extended.evolve, evolve
    return extended


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # In JSON, true is not 1.


def search(pattern: str, text: str) -> object:
    """Something true if `re.search` would find a match."""
    limit = _limit.get()
    # Most patterns are too plain to backtrack far, and importing `regex` would slow `validate`.
    if limit is None or (len(text) <= 256 and "(" not in pattern and sum(map(pattern.count, "*+?{")) <= 2):
        return re.search(pattern, text)
    disputed = "".join(sorted(filter(_is_disputed, set(text))))
    try:
        return _compiled(pattern, disputed).search(text, timeout=limit[1], concurrent=False)
    except TimeoutError:
        raise BacktrackingError(pattern) from None


@lru_cache(maxsize=4096)
def _is_disputed(character: str) -> bool:
    """Whether the two engines class it differently: only to `regex` is a combining accent a word character."""
    import regex

    return any(bool(re.match(kind, character)) != bool(regex.match(kind, character)) for kind in (r"\w", r"\d", r"\s"))


@lru_cache(maxsize=64)
def _compiled(pattern: str, disputed: str) -> Any:
    """A `regex` pattern that means what `pattern` means to `re`, in a text with these disputed characters."""
    import regex

    # `regex` writes out each required repeat in memory.
    of_groups = math.prod(int(count) for count in re.findall(r"\)\{0*([1-9][0-9]*)", pattern))
    if of_groups * max(map(int, re.findall(r"(?<!\))\{0*([1-9][0-9]*)", pattern)), default=1) > _MAX_UNROLLED:
        raise LimitError("a pattern requires too many repeats to try")
    flags = re.compile(pattern).flags

    def rewritten(token: str) -> str:
        if token == "{":  # To `regex`, it could start a fuzzy match.
            return r"\{"
        if token == r"\B":  # Before Python 3.14, it never matches an empty text.
            edge = rewritten(r"\b")
            return f"(?!{edge})" if re.match(token, "") else rf"(?!\A\Z|{edge})"
        if token == r"\b" and disputed:
            word = rewritten(r"\w")
            return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
        plain = token.replace("[:", r"[\:")  # To `regex`, it could start a POSIX class.
        if disputed and (token[0] == "[" or token[1] in "wWdDsS"):
            accepted = "".join(character for character in disputed if re.match(token, character, flags))
            return f"(?:(?![{disputed}]){plain}|[{accepted}])" if accepted else f"(?:(?![{disputed}]){plain})"
        return plain

    return regex.compile(_TOKEN.sub(lambda token: rewritten(token[0]), pattern), regex.VERSION0, cache_pattern=False)
