"""Whether every seat's player ran and took part, and what it left."""

# The order of import is the order in reports.
from coworld_author.checks.players import exiting, files, acting
