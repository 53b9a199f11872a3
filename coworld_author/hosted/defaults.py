"""Defaults that the command line shows without importing the client."""

DEFAULT_SERVER = "https://softmax.com/api"
TOKEN_VARIABLE = "COWORLD_AUTHOR_TOKEN"
DEFAULT_EPISODES = 3
DEFAULT_JOBS = 16
DEFAULT_WAIT_SECONDS = 3600.0
