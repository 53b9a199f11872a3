"""The configs, rosters and seeds that a league plays."""

# The order of import is the order in reports.
from coworld_author.checks.variants import league, ignored, memory, unlisted
