"""What all the episodes of one run share."""

import asyncio
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from coworld_author.manifest.model import Manifest
from coworld_author.runtimes.interface import Runtime


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Venue:
    manifest: Manifest
    runtime: Runtime
    timeout: float
    """The length of any one wait, in seconds."""
    secret_uris: Mapping[str, str] = field(default_factory=dict, repr=False)
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    deadline: float = math.inf
    """When the time budget runs out, on the monotonic clock."""
    usual_frames: int | None = None
    """How many frames a seat receives in an ordinary episode of the fixture, once that is known."""
    usual_seconds: float = 0.0
    """How long that episode takes."""
    starts: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(core_count() + 1))
    """Start-up is what costs CPU, so fewer episodes may start at once than may run at once."""

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()
