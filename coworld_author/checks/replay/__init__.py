"""The replay, and whatever shows it."""

from coworld_author.checks.replay import files, serving, viewer

__all__ = ["files", "serving", "viewer"]
