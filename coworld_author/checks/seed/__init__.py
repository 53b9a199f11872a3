"""Whether a seed decides the game."""

from coworld_author.checks.seed import repeating, varying

__all__ = ["repeating", "varying"]
