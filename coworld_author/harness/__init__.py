"""Plays scenarios on a runtime, and records what happens."""
