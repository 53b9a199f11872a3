"""How the game and its players use a language model."""

# The order of import is the order in reports.
from coworld_author.checks.model import calls, reached, prompts, replies, budget, faults, blame, viewer
