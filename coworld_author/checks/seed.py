"""Whether a seed decides the game."""
