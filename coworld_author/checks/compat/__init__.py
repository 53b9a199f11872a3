"""Whether a new version breaks the players, the leagues or the replays of the one before."""

from coworld_author.checks.compat import playing, replays, versions

__all__ = ["playing", "replays", "versions"]
