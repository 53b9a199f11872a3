"""Who can get in, and who can see what."""

# Checks are reported in the order in which they are declared.
from coworld_author.checks.privacy import doors, declared, undeclared, sealed, planted
