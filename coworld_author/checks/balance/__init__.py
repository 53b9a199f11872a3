"""Whether a league of this game would rank skill. All of these warn, and none fails."""

from coworld_author.checks.balance import players, tables, playing
