"""Remembers which values have fitted which parts of a schema, so that a large config is walked only once.

A map repeats a few tiles, and an edited config repeats all but one of its values.
"""

import hashlib
import json
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

_MOST_SMALL_VALUES = 50_000
_SMALL_VALUE = 200
# With these, what a part of a schema means depends on the way to it.
_DYNAMIC_KEYWORDS = ('"$dynamicRef"', '"$recursiveRef"')


class KnownFits:
    """One schema, and the values known to fit its parts. A part is told by identity, so apply `schema` itself."""

    def __init__(self, schema_json: str) -> None:
        self.schema = json.loads(schema_json)
        self.is_usable = not any(keyword in schema_json for keyword in _DYNAMIC_KEYWORDS)
        self._fitted: set[Hashable] = set()

    def unless_known(self, draft: type, part: Any, value: Any, errors: Iterator[Any]) -> Iterator[Any]:
        """`errors` is lazy, and is never started for a value that has fitted before."""
        written = repr(value)  # Unlike the values themselves, this tells 1 from True.
        is_large = len(written) > _SMALL_VALUE
        key = (draft, id(part), hashlib.sha256(written.encode()).digest() if is_large else written)
        if key in self._fitted:
            return
        fits = True
        for error in errors:
            fits = False
            yield error
        if fits and (is_large or len(self._fitted) < _MOST_SMALL_VALUES):
            self._fitted.add(key)


known_fits: ContextVar[KnownFits | None] = ContextVar("known_fits", default=None)
_known_for = lru_cache(maxsize=8)(KnownFits)


@contextmanager
def remembering(schema: Any) -> Iterator[Any]:
    """Gives the copy of `schema` to apply."""
    known = _known_for(json.dumps(schema))
    token = known_fits.set(known if known.is_usable else None)
    try:
        yield known.schema
    finally:
        known_fits.reset(token)
