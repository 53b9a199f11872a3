"""Guesses what a mistyped name was meant to be."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from coworld_author.manifest.text import quoted

_LONGEST_NAME = 100
_MOST_CANDIDATES = 2000


def closest(written: str, known: Iterable[str]) -> str | None:
    """The best guess for a name that is known to be wrong."""
    if len(written) > _LONGEST_NAME:
        return None
    by_spelling = {_bare(name): name for name in islice(known, _MOST_CANDIDATES) if name != written}
    return next((by_spelling[close] for close in get_close_matches(_bare(written), by_spelling, 1, 0.7)), None)


def near_miss(written: str, known: Iterable[str]) -> str | None:
    """A name that differs only by case, separators or one slip. For names that may be right as they are."""
    bare = _bare(written)
    candidates = [(name, _bare(name)) for name in islice(known, _MOST_CANDIDATES) if name != written]
    same = (name for name, other in candidates if other == bare)
    slipped = (name for name, other in candidates if _one_slip_apart(bare, other))
    return next(same, None) or next(slipped, None)


def did_you_mean(meant: str | None) -> str:
    """A sentence to append to a message, or nothing."""
    return f" Did you mean {quoted(meant)}?" if meant else ""


@lru_cache(maxsize=4096)
def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _one_slip_apart(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    if len(long) - len(short) > 1 or not 4 <= len(long) <= _LONGEST_NAME or short == long:
        return False
    at = next((index for index, letter in enumerate(short) if letter != long[index]), len(short))
    if long[at].isdigit():
        return False  # `team1` and `team2` are siblings.
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    # In a short name, one other letter makes another word: `seed` and `feed`.
    return swapped or (len(long) > 5 and short[at + 1 :] == long[at + 1 :])
