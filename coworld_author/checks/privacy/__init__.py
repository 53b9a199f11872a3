"""Who can get in, and who can see what."""

# The order of import is the order in reports.
from coworld_author.checks.privacy import doors, declared, undeclared, sealed, planted
