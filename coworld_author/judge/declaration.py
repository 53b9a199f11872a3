"""How a check is declared, what it may look at, and what it can say."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from coworld_author.evidence.terms import RELAY_OUT_OF_REACH, Capability, Kind, Need
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import Problem
from coworld_author.profile import GameProfile, resolve_profile
from coworld_author.report.record import Cause, Exhibit, Finding, Location

if TYPE_CHECKING:
    from coworld_author.evidence.episode import Episode
    from coworld_author.evidence.folder import Evidence, RunRecord
    from coworld_author.judge.played import Episodes

Command = Literal["validate", "quick", "certify", "run", "balance", "verify"]
"""Where a check runs; `quick` is `certify --quick`."""


@dataclass(frozen=True)
class Seen:
    """The evidence was there and the check holds for it."""

    note: str = ""
    cause: Cause | None = None
    """Set it to have the note shown as a hint."""


@dataclass(frozen=True)
class Unchecked:
    """The check applies, but the evidence is missing or does not decide."""

    reason: str
    cause: Cause | None = None
    blocked_by: str | None = None


class Blocked(Unchecked):
    """What this evidence shows is another check's finding, which hides the answer."""

    def __init__(self, check_id: str, file: str | None = None) -> None:
        place = f" in {file}" if file else ""
        super().__init__(f"Fix {check_id}{place} first.", Cause.BLOCKED, check_id)


@dataclass(frozen=True)
class Spoiled(Unchecked):
    """The check met damaged evidence or an error of its own. Only the engine makes this, and no waiver hides it."""

    episode: str | None = None


@dataclass(frozen=True)
class Skip:
    """The check does not apply."""

    reason: str
    cause: Cause | None = None


@dataclass(frozen=True)
class Waived:
    """A finding, or a gap in the evidence, that the project's settings accept. Checks never yield this."""

    reason: str
    finding: Finding | None


Outcome = Finding | Seen | Unchecked | Skip
Judge = Callable[..., Iterable[Outcome]]
"""Takes the case, and whatever the check's `on` hands it."""

NO_RELAY = Unchecked(RELAY_OUT_OF_REACH, Cause.NO_CAPABILITY)
_RUNTIME_LACKS = {
    Capability.IMAGES: "uses no image",
    Capability.MEMORY_LIMITS: "sets no memory limit",
    Capability.FIRST_PROCESS: "does not start the game as process 1, which ignores a signal that it does not handle",
    Capability.CLOSED_NETWORK: "cannot keep programs from outside hosts",
    Capability.OWN_NETWORK: "gives programs no network of their own",
    Capability.SHARING: "has no containers for players to share",
}


@dataclass(frozen=True)
class Check:
    """One rule, declared by `@check(...)` on its function. Plans, reports and `docs/checks.md` are made from these.

    The function yields outcomes and the worst one is the status. Yielding nothing is `unchecked`, so a check cannot
    pass without saying that it saw something.
    """

    id: str
    title: str
    _: KW_ONLY
    why: str
    fix: str
    commands: tuple[Command, ...] = ("certify",)
    on: "Episodes | None" = None
    """The episodes to play, and to hand to the function."""
    needs: Collection[Need] = ()
    """The other evidence to collect."""
    requires: Collection[str] = ()
    """Checks that are collected for and judged first, selected or not. A failure of one blocks this check: in that
    episode alone, if it takes its episodes one at a time."""
    capabilities: Collection[Capability] = ()
    """What the runtime must be able to do."""
    unless: Callable[["Case"], Skip | None] = lambda case: None
    """Why it does not apply to a game."""
    stops: Literal["play", "build"] | None = None
    """What its failure can prevent. A run that is stopped by it, and does not report it, names it as the obstacle."""
    step: str | None = None
    """The official step that it stands for."""
    compares: bool = False
    """No single episode shows its finding."""
    judge: Judge = lambda case: ()

    def __call__(self, judge: Judge) -> Judge:
        if self.id in DECLARED:
            raise ValueError(f"{self.id} is declared twice")
        # What keeps a game from being played is also why its study could not begin.
        stops_a_study = self.stops and not self.on and "run" in self.commands
        commands: tuple[Command, ...] = (*self.commands, "balance") if stops_a_study else self.commands
        DECLARED[self.id] = replace(self, judge=judge, commands=commands)
        return judge

    @cached_property
    def family(self) -> str:
        return self.id.partition(".")[0]

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset((*self.on.kinds, *self.on.beside) if self.on else ())


check = Check
DECLARED: dict[str, Check] = {}


def _finding(
    severity: Literal["fail", "warn"],
    message: str,
    remedy: str = "",
    *,
    location: Location | None = None,
    episode: str | None = None,
    slot: int | None = None,
    exhibits: Iterable[Exhibit] = (),
    official_refuses: bool = False,
) -> Finding:
    """With no remedy, the check's `fix` is shown."""
    return Finding(
        severity=severity,
        message=message,
        remedy=remedy,
        location=location,
        episode=episode,
        slot=slot,
        exhibits=[exhibit for exhibit in exhibits if exhibit.text],
        official_refuses=official_refuses,
    )


fail = partial(_finding, "fail")
warn = partial(_finding, "warn")  # For a finding that a sound game can have.


@dataclass(frozen=True)
class PlumbingFacts:
    """How a generated project stands to today's template."""

    folder: str
    files_behind: int = 0
    is_newer: bool = False
    problems: tuple[Problem, ...] = ()
    """Conflicts that an upgrade left, or a damaged lock."""


@dataclass(frozen=True)
class Case:
    command: Command
    source: ManifestSource
    """The file that the author wrote, so that findings point into it."""
    settings_source: SettingsSource
    built: ManifestSource | None = None
    """The built manifest that was played."""
    evidence: "Evidence | None" = None
    given: Mapping[str, Iterable[Outcome]] = field(default_factory=dict)
    """The outcomes of each check whose evidence a saved folder does not hold, by its id."""
    stale_waivers: tuple[int, ...] = ()
    """Those that matched nothing, by position; known once the other checks have run."""
    plumbing: PlumbingFacts | None = None
    """Only `validate` looks, and finds it only in a generated project."""
    asked: set[Kind] = field(default_factory=set, repr=False, compare=False)
    """The kinds of episode that checks have asked for, declared or not. Copies of the case share it."""
    computed: dict[object, object] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def settings(self) -> Settings:
        return self.settings_source.settings

    @property
    def manifest(self) -> Manifest:
        """The manifest that was played. Only for use once there is an episode."""
        manifest = (self.built or self.source).manifest
        assert manifest
        return manifest

    @property
    def run(self) -> "RunRecord | None":
        return self.evidence.run if self.evidence else None

    @property
    def episodes(self) -> "list[Episode]":
        """All that were played. Most checks want `episodes_of`, which leaves out those that another check explains."""
        return self.evidence.episodes if self.evidence else []

    @cached_property
    def profile(self) -> GameProfile:
        return resolve_profile(self.source.manifest, self.settings.game)

    @property
    def game_hosted(self) -> bool:
        return self.source.manifest is not None and self.source.manifest.game_hosted

    def lacks(self, *capabilities: Capability) -> Unchecked | None:
        """What the run could not do, if it had come as far as choosing a runtime."""
        run = self.run
        for capability in sorted(capabilities):
            if run and run.capabilities is not None and capability not in run.capabilities:
                if capability == Capability.RELAY:
                    return NO_RELAY
                reason = f"The {run.runtime} runtime {_RUNTIME_LACKS[capability]}; certify with --runtime docker."
                return Unchecked(reason, Cause.NO_CAPABILITY)
        return None
