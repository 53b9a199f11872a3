"""Whether a new version breaks the players, the leagues or the replays of the one before."""

# The order of import is the order in reports.
from coworld_author.checks.compat import playing, replays, versions
