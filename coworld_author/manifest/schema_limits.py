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

from coworld_author.manifest.schema_memory import known_fits
from coworld_author.manifest.text import quoted

MAX_SECONDS = 30.0
_SECONDS_PER_MEGABYTE = 20
_MAX_UNROLLED = 100_000
_SHORT_TEXT = 256
_TYPE_AND_BOUNDS = frozenset(
    {"type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "title", "description", "default"}
)
_TOKEN = re.compile(r"\\N\{[^}]*\}|\\.|\[\^?+\]?+(?:\\.|[^\]\\])*+\]|\{[0-9]*,[0-9]*\}|\{[0-9]+\}|\{", re.DOTALL)
_limit: ContextVar[tuple[float, float] | None] = ContextVar("limit", default=None)
"""When the time is up on the thread's CPU clock, and the seconds that one match of a pattern may take."""


class LimitError(Exception):
    """The schema could not be applied within the limits; the message says which."""


class BacktrackingError(LimitError):
    """One match of this pattern took too long, on a text too short for its length to be the cause."""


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

    def descend(self: Any, instance: Any, schema: Any, *places: Any, **named: Any) -> Any:
        errors, known = plain_descend(self, instance, schema, *places, **named), known_fits.get()
        # Only on a step into the value. A schema that is slow by itself is slow for the platform too.
        if known is None or named.get("path") is None:
            return errors
        return known.unless_known(extended, schema, instance, errors)

    def items(validator: Any, wanted: Any, values: Any, schema: Any) -> Any:
        # A shortcut for the rows of a map.
        if (ends := _deciding_ends(wanted, values)) and all(map(validator.evolve(schema=wanted).is_valid, ends)):
            return ()
        return draft.VALIDATORS["items"](validator, wanted, values, schema)

    def evolve(self: Any, **changes: Any) -> Any:
        _look_at_the_clock()
        evolved = plain_evolve(self, **changes)
        if type(evolved) is extended:
            return evolved
        # A subschema's `$schema` has switched to a class with no limit.
        fields = (field for field in evolved.__attrs_attrs__ if field.init)
        other: Any = type(evolved)
        return limited(other)(**{field.alias: getattr(evolved, field.name) for field in fields})

    keywords = {"uniqueItems": unique_items, "items": items}
    extended: Any = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    plain_evolve, extended.evolve = extended.evolve, evolve
    plain_descend, extended.descend = extended.descend, descend
    return extended


def _look_at_the_clock() -> None:
    if (limit := _limit.get()) and time.thread_time() > limit[0]:
        raise LimitError("applying the schema takes too long")


def _deciding_ends(schema: Any, values: Any) -> list[float]:
    """The least and the greatest of a list of numbers, if `schema` can refuse no other without refusing one of them."""
    if not isinstance(values, list) or not isinstance(schema, dict) or not schema.keys() <= _TYPE_AND_BOUNDS:
        return []
    kinds = set(map(type, values))
    if kinds == {int} or (schema.get("type") == "number" and float in kinds and kinds <= {int, float}):
        # NaN, which is not equal to itself, would hide the true ends.
        return [min(values), max(values)] if all(value == value for value in values) else []
    return []


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # In JSON, true is not 1.


def search(pattern: str, text: str) -> object:
    """Something true if `re.search` would find a match."""
    limit = _limit.get()
    if limit is None or _is_quick(pattern, text):
        return re.search(pattern, text)
    disputed = "".join(sorted(filter(_is_disputed, set(text))))
    try:
        return _compiled(pattern, disputed).search(text, timeout=limit[1], concurrent=False)
    except TimeoutError:
        if len(text) <= _SHORT_TEXT:
            raise BacktrackingError(pattern) from None
        raise LimitError(f"matching {quoted(pattern)} against {len(text):,} characters takes too long") from None


def _is_quick(pattern: str, text: str) -> bool:
    """Most patterns are too plain to backtrack far, and importing `regex` would slow `validate`."""
    if "(" in pattern:
        return False
    repeats = sum(map(pattern.count, "*+?{"))
    if len(text) <= _SHORT_TEXT:
        return repeats <= 2
    return repeats <= 1 and pattern.startswith("^") and "|" not in pattern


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

    translated = _TOKEN.sub(lambda token: rewritten(token[0]), pattern)
    try:
        return regex.compile(translated, regex.VERSION0, cache_pattern=False)
    except regex.error:  # `re` took it, so the pattern is not at fault.
        raise LimitError(f"the pattern {quoted(pattern)} cannot be tried under a time limit") from None
