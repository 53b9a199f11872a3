"""Turns a template and its Compose file into images and a built manifest."""
