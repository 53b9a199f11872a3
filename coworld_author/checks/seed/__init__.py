"""Whether a seed decides the game: the same one gives the same game, and another, or none, gives another."""

from coworld_author.checks.seed import opening, trajectory, variety
