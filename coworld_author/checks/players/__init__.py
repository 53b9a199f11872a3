"""Whether every seat's player ran and took part, and what it left."""

# The order of import is the order in reports.
from coworld_author.checks.players.exiting import ENDED_BY_THE_GAME as ENDED_BY_THE_GAME
from coworld_author.checks.players.files import MISSING_LOG_MARKER as MISSING_LOG_MARKER
from coworld_author.checks.players import acting
