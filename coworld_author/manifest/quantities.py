"""Kubernetes resource quantities."""

import math
import re
from decimal import Decimal

from coworld_author.manifest.text import quoted

_QUANTITY = re.compile(r"\s*(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*([KMGTPE]i|[numkKMGTPE])?")
_POWERS = {"n": -3, "u": -2, "m": -1, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}


def cpu_cores(text: str) -> float:
    """The cores in a quantity such as "2" or "500m"."""
    return float(_amount(text, 'CPU quantity such as "2" or "500m"'))


def memory_bytes(text: str) -> int:
    """The bytes in a quantity such as "512Mi" or "2G"."""
    return int(_amount(text, 'memory quantity such as "512Mi" or "2Gi"'))


def _amount(text: str, expected: str) -> Decimal:
    if match := _QUANTITY.fullmatch(text) if len(text) < 100 else None:
        amount, suffix = Decimal(match[1]), match[2]
        if suffix:
            amount *= Decimal(1024 if suffix.endswith("i") else 1000) ** _POWERS[suffix[0]]
        if math.isfinite(amount):
            return amount
    raise ValueError(f"{quoted(text)} is not a {expected}")
