"""How the game and its players use a language model."""

from coworld_author.checks.model import replies as replies
from coworld_author.checks.model import budget as budget
