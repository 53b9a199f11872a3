"""Authoring tools for Coworld games. Only the names exported here are public."""

from coworld_author._version import __version__

__all__ = ["__version__"]
