"""The replay, and whatever shows it."""

from coworld_author.checks.replay import files, serving, viewer, viewing

__all__ = ["files", "serving", "viewer", "viewing"]
