"""Who can take a seat, and who can see tokens, secrets and hidden state."""

# The order of import is the order in reports.
from coworld_author.checks.privacy import doors, declared, undeclared, sealed, planted
