"""Serves a game's pages as the platform does, and observes them in a real browser."""
