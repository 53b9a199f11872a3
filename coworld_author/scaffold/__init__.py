"""Renders `templates/` into a new project, upgrades one, and adopts an existing game."""
