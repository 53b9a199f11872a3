"""What one broken, cheating, late or slow seat does to an episode."""

# The order of import is the order in reports.
from coworld_author.checks.seats import broken, connections, moves, pace, pestering
