"""The commands' defaults, and the reading of their arguments. It is light, so that `--help` can show them."""

import math
import os
from collections.abc import Iterable
from typing import TypeVar, cast

from coworld_author.errors import UsageError

DEFAULT_TIMEOUT_SECONDS = 60.0
DEFAULT_BUDGET_SECONDS = 300.0
DEFAULT_SERVER = "https://softmax.com/api"
TOKEN_VARIABLE = "COWORLD_AUTHOR_TOKEN"
OFFICIAL_PYTHON_VARIABLE = "COWORLD_AUTHOR_OFFICIAL_PYTHON"
DEFAULT_EPISODES = 3
DEFAULT_JOBS = 16
DEFAULT_WAIT_SECONDS = 3600.0
DEFAULT_BUILD_SECONDS = 1800.0
BUILD_SECONDS_VARIABLE = "COWORLD_AUTHOR_BUILD_SECONDS"

_T = TypeVar("_T")


def listed(given: Iterable[_T]) -> list[_T]:
    """The API takes one string or path wherever it takes a list."""
    return [cast(_T, given)] if isinstance(given, str | os.PathLike) else list(given)


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (math.isfinite(value) and value > 0):
            raise UsageError(f"--{name.replace('_', '-')} must be a number above 0, not {value:g}.")
