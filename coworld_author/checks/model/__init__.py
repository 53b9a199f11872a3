"""How the game and its players use a language model."""

from coworld_author.checks.model import calls as calls
from coworld_author.checks.model import reached as reached
from coworld_author.checks.model import prompts as prompts
from coworld_author.checks.model import replies as replies
from coworld_author.checks.model import budget as budget
from coworld_author.checks.model import faults as faults
from coworld_author.checks.model import blame as blame
from coworld_author.checks.model import viewer as viewer
