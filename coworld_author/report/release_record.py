"""The part of `report.json` that tells of a release."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

StepId = Literal["preflight", "build", "certify", "upload", "secrets", "promotion", "policies", "verify", "submit"]
StepState = Literal["done", "failed", "stopped", "pending", "skipped"]


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class ReleaseStep(_Record):
    """One step of a release."""

    id: StepId
    """A name that is stable between releases."""
    title: str
    """What the step does."""
    state: StepState
    """`failed` is the game's fault, `stopped` is not, and `pending` was not reached."""
    detail: str = ""
    """What came of it."""


class ReleasedPolicy(_Record):
    """A bundled player, uploaded as a policy."""

    player: str
    """Its id in the manifest."""
    label: str
    """As NAME:vN."""
    id: str
    """The policy version's id."""
    submissions: dict[str, str] = Field(default_factory=dict)
    """The submission's id, by league."""


class FamilyEvidence(_Record):
    """What a family of checks found on this machine, and on the platform."""

    family: str
    """Its name."""
    local: dict[str, int] = Field(default_factory=dict)
    """How many of its checks had each status here."""
    hosted: dict[str, int] = Field(default_factory=dict)
    """The same, of hosted evidence."""


class ReleaseSummary(_Record):
    """What was released, and how far the release has come."""

    name: str
    """The game's name."""
    version: str
    """The version that was built."""
    server: str
    """The platform's API."""
    dry_run: bool = False
    """True when only the local steps were run."""
    visibility: str | None = None
    """`public` or `private`; null when it is not known yet."""
    coworld_id: str | None = None
    """The id of the upload; null before it."""
    canonical: bool | None = None
    """Whether it was the version that leagues play, when last asked."""
    previous: str | None = None
    """The earlier version that it was certified against."""
    package_sha256: str | None = None
    """A digest of the built manifest and the files beside it."""
    policies: list[ReleasedPolicy] = Field(default_factory=list)
    """The baselines."""
    requests: list[str] = Field(default_factory=list)
    """Every Experience Request that was paid for."""
    secrets: list[str] = Field(default_factory=list)
    """The names of the secrets that were stored."""
    steps: list[ReleaseStep] = Field(default_factory=list)
    """In the order that they run."""
    plan: list[str] = Field(default_factory=list)
    """What a dry run would have gone on to publish and spend."""
    warnings: list[str] = Field(default_factory=list)
    """What the preflight saw that did not stop this run."""
    evidence: list[FamilyEvidence] = Field(default_factory=list)
    """Local and hosted results side by side."""

    @property
    def failed(self) -> bool:
        return any(step.state == "failed" for step in self.steps)
