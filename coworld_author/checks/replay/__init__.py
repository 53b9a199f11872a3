"""The replay, and whatever shows it."""

from coworld_author.checks.replay import agreement, files, playback, whole
