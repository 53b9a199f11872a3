"""What one broken or late seat does to an episode."""

from coworld_author.checks.seats import broken, late, pace

__all__ = ["broken", "late", "pace"]
