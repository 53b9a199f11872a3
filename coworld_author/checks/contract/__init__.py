"""The game's side of the platform contract."""

# The order of import is the order in reports.
from coworld_author.checks.contract import lifecycle
from coworld_author.checks.contract import routes, conditions, egress
