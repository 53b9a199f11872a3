"""Renders `templates/game/` into a new project."""
