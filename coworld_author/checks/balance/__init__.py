"""Whether a league of this game would rank skill. All of these warn, and none fails."""

# The order of import is the order in reports.
from coworld_author.checks.balance import players, tables, playing
