"""An episode to play, as data, and what all the episodes of one run share."""

import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from coworld_author.evidence.terms import Capability, Kind
from coworld_author.harness.gate import Gate
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.model_settings import ModelSettings
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.settings import NetworkSettings
from coworld_author.profile import GameProfile
from coworld_author.runtimes.interface import Runtime

if TYPE_CHECKING:
    from coworld_author.harness.experiment import SoFar
    from coworld_author.harness.live import LiveEpisode
    from coworld_author.harness.sidecar.real_model import RealModel

_STARTING_PER_CORE = 3
_RUNNING_PER_CORE = 20
_USUAL_MEMORY = 256 * 2**20


@dataclass(frozen=True)
class Seat:
    player: Player
    file: Path | None = None
    """The file or folder that a game-hosted seat is given."""


@dataclass(frozen=True)
class Rules:
    official: bool
    """As the official runner: the routes are probed, players keep their privileges, and the game's exit is awaited."""
    relayed: bool
    """Seats reach the game through the relay, and the platform's services are there."""
    official_limits: bool
    """Resource requests are hard limits."""
    closed: bool
    """Outside hosts are out of reach, but for those declared."""
    shared: bool
    """Copies of a player may share a container, if the run allows that."""


OFFICIAL = Rules(official=True, relayed=False, official_limits=True, closed=False, shared=False)
HOSTED = Rules(official=False, relayed=True, official_limits=False, closed=True, shared=True)


class Behaviour(Protocol):
    """One thing done to an episode. A scenario may have any number."""

    def install(self, live: "LiveEpisode") -> None:
        """Called before any program starts, to change seats and to add filters, variables or services."""


@dataclass(frozen=True)
class Scenario:
    name: str
    kinds: tuple[Kind, ...]
    purpose: str
    config: Mapping[str, Any]
    seats: tuple[Seat, ...]
    rules: Rules = HOSTED
    behaviours: tuple[Behaviour, ...] = ()
    # Where the config came from, for the record.
    variant: str | None = None
    made_up_roster: bool = False
    hosted_names: bool = False
    unshortened: Mapping[str, Any] | None = None
    """The config as it was before its waits were shortened, if any was."""
    scripted_seats: int = 0
    """How many seats start no program."""
    proviso: "Callable[[SoFar], bool | None] | None" = None
    """For one that was planned on a guess: whether the guess was right, or None while that is open.

    It is played at once, but counts as ended only when the answer is True, and is cancelled if that is False.
    """

    @property
    def is_awaited(self) -> bool:
        """Whether the experiments cannot start without it."""
        return Kind.ORDINARY in self.kinds or Kind.CONTROL in self.kinds

    @property
    def waits_in_the_lobby(self) -> bool:
        return Kind.LATE in self.kinds or Kind.ABSENT in self.kinds


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def room_for_programs() -> int:
    """Most of an episode is waiting, so many programs can share a core, until they crowd the memory."""
    import psutil

    return int(max(1, min(_RUNNING_PER_CORE * core_count(), psutil.virtual_memory().available // _USUAL_MEMORY)))


@dataclass
class RunContext:
    manifest: Manifest
    profile: GameProfile
    runtime: Runtime
    capabilities: set[Capability]
    """The runtime's, less any that the run has found not to work on this machine."""
    timeout: float
    """The length of any one wait, in seconds."""
    secret_uris: Mapping[str, str] = field(default_factory=dict, repr=False)
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    seat_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Values in the seats' own `env` that are masked like `secret_env`, by a label."""
    clock: Callable[[], float] = time.monotonic
    deadline: float = math.inf
    """When the time budget runs out, on that clock."""
    usual_frames: int | None = None
    """How many frames a seat receives in an ordinary episode of the fixture, once that is known."""
    usual_seconds: float = 0.0
    """How long that episode takes."""
    network: NetworkSettings = field(default_factory=NetworkSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    real_model: "RealModel | None" = None
    """None with neither `--model` nor a recording."""
    may_share: bool = False
    """Whether copies of a player may share a container. A command that is asked for one exact episode says no."""
    absentees: set[str] = field(default_factory=set)
    """The players that have been seen to exit without connecting."""
    starts: Gate = field(default_factory=lambda: Gate(_STARTING_PER_CORE * (core_count() + 1)))
    """Start-up is what costs CPU, so fewer programs may start at once than may run at once."""
    room: Gate = field(default_factory=lambda: Gate(room_for_programs()))

    @property
    def closes_the_network(self) -> bool:
        """A secret behind a URL can be fetched only from an open one."""
        return self.network.closed and all(uri.startswith("file:") for uri in self.secret_uris.values())

    @property
    def time_left(self) -> float:
        return self.deadline - self.clock()
