"""What decides, from the evidence so far, which episodes to play next."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.harness.scenario import Scenario
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile

_SPARE_SECONDS = 5

ScriptSoFar = Literal["followed", "left"]


@dataclass(frozen=True)
class SoFar:
    """All that an experiment, or a rule for retries, may look at."""

    attempts: Sequence[Episode]
    scenarios: Mapping[str, Scenario]
    """Those that have been planned, as they were last played."""
    capabilities: frozenset[Capability]
    time_left: float
    profile: GameProfile
    relay_reached: bool = False
    """Whether any player has reached the relay, in an attempt that was discarded too."""
    manifest: Manifest | None = None
    pending: Mapping[str, float] = field(default_factory=dict)
    """The scenarios that have not ended, each with its seconds in play."""
    control: ScriptSoFar | None = None
    """How the control in play is keeping to its script."""

    @property
    def episodes(self) -> list[Episode]:
        standing = {episode.name: episode for episode in self.attempts if not episode.record.superseded}
        return [standing[name] for name in self.scenarios if name in standing]

    def ended(self, kind: Kind) -> list[Episode]:
        return [episode for episode in self.episodes if kind in episode.record.kinds]

    def finished(self, kind: Kind) -> list[Episode]:
        return [episode for episode in self.ended(kind) if episode.record.ending == Ending.FINISHED]

    def has_planned(self, kind: Kind) -> bool:
        return any(kind in scenario.kinds for scenario in self.scenarios.values())

    def is_pending(self, kind: Kind) -> bool:
        return any(kind in self.scenarios[name].kinds for name in self.pending)

    def fits(self, *episodes: Episode) -> bool:
        """Whether the budget has room to play these again."""
        return self.time_left >= sum(episode.record.seconds for episode in episodes) + _SPARE_SECONDS


@dataclass(frozen=True)
class Experiment:
    """Scenarios that can be planned only once others have been played."""

    name: str
    """`--scenario` takes it, and any name that starts with it and a hyphen."""
    kinds: tuple[Kind, ...]
    plan: Callable[[SoFar], Iterable[Scenario | Unplayed]]
    """Asked again whenever an episode ends, and every few seconds. Whatever it gives under a new name is played."""
    after: tuple[Kind, ...]
    """The kinds that it reads, which are played whenever it is chosen."""
    why_not: str = "It is made from an ordinary episode, and none finished."
    """Recorded if it never plans anything. Empty for one that is needed only at times."""

    def answers_to(self, name: str) -> bool:
        return name == self.name or name.startswith(f"{self.name}-")


@dataclass(frozen=True)
class Retry:
    scenarios: tuple[Scenario, ...]
    """One with a new name is added to the run."""
    message: str
    side_by_side: bool = False
    without: Capability | None = None
    """What the run has found not to work on this machine."""
    is_control: bool = False
    """The first attempt stands unless this one finishes."""
