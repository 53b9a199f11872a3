"""Defaults and limits that the command line shows without importing the work behind them."""

import math

from coworld_author.errors import UsageError

DEFAULT_TIMEOUT_SECONDS = 60.0
DEFAULT_BUDGET_SECONDS = 300.0
DEFAULT_SERVER = "https://softmax.com/api"
TOKEN_VARIABLE = "COWORLD_AUTHOR_TOKEN"
DEFAULT_EPISODES = 3
DEFAULT_JOBS = 16
DEFAULT_WAIT_SECONDS = 3600.0


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (math.isfinite(value) and value > 0):
            raise UsageError(f"--{name.replace('_', '-')} must be a number above 0, not {value:g}.")
