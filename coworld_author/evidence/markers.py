"""The made-up names that we plant in a model's replies, to find them again in what a game or a player does."""

import re

_SYLLABLES = [consonant + vowel for vowel in "aoiue" for consonant in "bdfgklmnprstvz"]

MARKER = re.compile(r"Quil(?:[bdfgklmnprstvz][aoiue]){2}")


def marker(variant: int, seat: int | None) -> str:
    """Such as Quilbaba. It has no digit, which could be read as a move.

    In variant 0 it is the same for all: what differs by seat in an ordinary episode should be the game's own doing.
    """
    whose = seat + 1 if variant and seat is not None else 0
    return "Quil" + _SYLLABLES[variant % len(_SYLLABLES)] + _SYLLABLES[whose % len(_SYLLABLES)]
