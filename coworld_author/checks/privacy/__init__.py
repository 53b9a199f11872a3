"""Who can get in, and who can see what."""

from coworld_author.checks.privacy import doors, fields, leaks

__all__ = ["doors", "fields", "leaks"]
