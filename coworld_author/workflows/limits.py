"""Defaults that the command line shows without importing the harness."""

import math

from coworld_author.errors import UsageError

DEFAULT_TIMEOUT_SECONDS = 60.0
DEFAULT_BUDGET_SECONDS = 300.0


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (math.isfinite(value) and value > 0):
            raise UsageError(f"--{name.replace('_', '-')} must be a number above 0, not {value:g}.")
