"""The results, and what the scores are worth."""

from coworld_author.checks.results import file, meaning

__all__ = ["file", "meaning"]
