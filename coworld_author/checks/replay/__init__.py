"""The replay file, and the viewer that shows it in a browser."""

from coworld_author.checks.replay import agreement, files, playback, whole
