"""Whether every seat was played."""

from coworld_author.checks.players import running, taking_part

__all__ = ["running", "taking_part"]
