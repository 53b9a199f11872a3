"""What a run tells its listeners: the command line's progress, and the browser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coworld_author.evidence.episode import Episode
    from coworld_author.harness.scenario import Scenario
    from coworld_author.report.record import Finding


@dataclass(frozen=True)
class Said:
    """One step of the work. It may come from any thread."""

    line: str


@dataclass(frozen=True)
class Planned:
    """This many more episodes will be played or downloaded."""

    count: int


@dataclass(frozen=True)
class Began:
    scenario: "Scenario"


@dataclass(frozen=True)
class Ended:
    """The episode's evidence is on disk."""

    episode: "Episode"


@dataclass(frozen=True)
class Cancelled:
    """A planned episode will have no `Ended` under this name, unless it is planned again."""

    name: str
    set_aside: "Episode | None" = None
    """What was played of it, if that stays on disk."""


@dataclass(frozen=True)
class Found:
    """A failure or a warning that is known before the run is over. It may come from any thread."""

    check: str
    finding: "Finding"


@dataclass(frozen=True)
class Retracted:
    """One that was found, and that the whole of the evidence does not bear out."""

    check: str
    finding: "Finding"


@dataclass(frozen=True)
class Prepared:
    """The build is over, and play is next."""

    in_containers: bool


@dataclass(frozen=True)
class Busy:
    """One of the runs of a watch begins, or is over."""

    is_busy: bool


@dataclass(frozen=True)
class Studied:
    """How far a study has come."""

    played: int
    expected: int
    open_matches: Sequence[str]


Event = Said | Planned | Began | Ended | Cancelled | Found | Retracted | Prepared | Busy | Studied
Listener = Callable[[Event], None]


class Events:
    def __init__(self, listener: Listener | None = None) -> None:
        self.listeners = [listener] if listener else []

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def say(self, line: str) -> None:
        self.emit(Said(line))
