"""How a check is declared, what it may look at, and what it can say."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import ManifestSource
from coworld_author.report.record import Exhibit, Finding, Location

if TYPE_CHECKING:
    from coworld_author.evidence.folder import Evidence

Command = Literal["validate", "quick", "certify", "run", "verify"]
"""Where a check runs; `quick` is `certify --quick`."""

EVERY_LOCAL_COMMAND: tuple[Command, ...] = ("validate", "quick", "certify", "run")


@dataclass(frozen=True)
class Seen:
    """The evidence was there and the check holds for it."""

    note: str = ""


@dataclass(frozen=True)
class Unchecked:
    """The check applies, but the evidence is missing or does not decide."""

    reason: str


@dataclass(frozen=True)
class Skip:
    """The check does not apply."""

    reason: str


@dataclass(frozen=True)
class Waived:
    """A finding, or a gap in the evidence, that the project's settings accept. Checks never yield this."""

    reason: str
    finding: Finding | None


Outcome = Finding | Seen | Unchecked | Skip
Judge = Callable[["Case"], Iterable[Outcome]]


@dataclass(frozen=True)
class Check:
    """One rule. Reports, `explain` and `docs/checks.md` are all made from these."""

    id: str
    title: str
    why: str
    fix: str
    commands: tuple[Command, ...]
    needs: tuple[str, ...]
    step: str | None
    compares: bool
    judge: Judge

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]


DECLARED: dict[str, Check] = {}


def check(
    check_id: str,
    title: str,
    *,
    why: str,
    fix: str,
    commands: tuple[Command, ...],
    needs: tuple[str, ...] = (),
    step: str | None = None,
    compares: bool = False,
) -> Callable[[Judge], Judge]:
    """Declare a check.

    The function yields outcomes and the worst one is the status. Yielding nothing is `unchecked`, so a check cannot
    pass without saying that it saw something. `needs` names the evidence to collect, mostly scenario kinds; `step` is
    the official step that it stands for; `compares` is for a finding that no single episode shows.
    """

    def declare(judge: Judge) -> Judge:
        if check_id in DECLARED:
            raise ValueError(f"{check_id} is declared twice")
        DECLARED[check_id] = Check(check_id, title, why, fix, commands, needs, step, compares, judge)
        return judge

    return declare


def fail(
    message: str,
    remedy: str = "",
    *,
    location: Location | None = None,
    episode: str | None = None,
    slot: int | None = None,
    exhibits: Iterable[Exhibit] = (),
    official_refuses: bool = False,
) -> Finding:
    """A finding that fails its check. With no remedy, the check's `fix` is shown."""
    return Finding(
        message=message,
        remedy=remedy,
        location=location,
        episode=episode,
        slot=slot,
        exhibits=[exhibit for exhibit in exhibits if exhibit.text],
        official_refuses=official_refuses,
    )


def as_warning(finding: Finding) -> Finding:
    return finding.model_copy(update={"severity": "warn"})


def warn(
    message: str,
    remedy: str = "",
    *,
    location: Location | None = None,
    episode: str | None = None,
    slot: int | None = None,
    exhibits: Iterable[Exhibit] = (),
    official_refuses: bool = False,
) -> Finding:
    """A finding that a sound game can have."""
    return as_warning(
        fail(
            message,
            remedy,
            location=location,
            episode=episode,
            slot=slot,
            exhibits=exhibits,
            official_refuses=official_refuses,
        )
    )


@dataclass(frozen=True)
class Case:
    command: Command
    source: ManifestSource
    """The file that the author wrote, so that findings point into it."""
    settings_source: SettingsSource
    built: ManifestSource | None = None
    """The built manifest that was played."""
    evidence: "Evidence | None" = None

    @property
    def settings(self) -> Settings:
        return self.settings_source.settings
