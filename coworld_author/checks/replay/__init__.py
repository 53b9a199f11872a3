"""The replay, and whatever shows it."""

from coworld_author.checks.replay import files, playback
