"""Plays episodes and records what happens in them. Nothing here judges."""
