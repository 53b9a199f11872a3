"""The few fields of the platform's replies that are read. A reply may hold any others."""

import re
from typing import Any, Self
from urllib.parse import parse_qs

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

ACTIVE = ("pending", "submitted", "running")
CANCELLED = ("cancelled", "canceled")
TERMINAL = ("completed", "failed", *CANCELLED)

PLATFORM_FAULTS = frozenset(
    {
        "platform_error",
        "player_never_started",
        "node_disruption",
        "worker_error",
        "worker_oom",
        "config_error",
        "artifact_transport_error",
        "player_file_unavailable",
        "player_file_mismatch",
        "episode_inconclusive",
    }
)


class _Shape(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, reply: Any) -> Any:
        """A null in a detail must not hide the rest, such as the word `failed`."""
        return {key: value for key, value in reply.items() if value is not None} if isinstance(reply, dict) else reply


class Identity(_Shape):
    subject_type: str = "user"
    user_email: str | None = None
    name: str | None = None
    subject_id: str | None = None
    owner_user_id: str | None = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (self.user_email or "subject_type" in self.model_fields_set):
            raise ValueError("it has neither user_email nor subject_type")
        return self

    @property
    def is_anonymous(self) -> bool:
        return self.subject_type == "anonymous"

    @property
    def payer(self) -> str | None:
        return self.owner_user_id or self.subject_id or self.user_email

    @property
    def label(self) -> str:
        return self.name or self.user_email or self.subject_id or self.subject_type


class Release(_Shape):
    id: str
    name: str
    version: str
    canonical: bool | None = None
    visibility: str | None = None
    documentation_url: str | None = None
    certification_transcript_url: str | None = None


class CertificationFailure(_Shape):
    kind: str = ""
    detail: str = ""
    remediation: str = ""
    retryable: bool = False


class Certification(_Shape):
    state: str
    certified: bool | None = None
    failed_step: str | None = None
    failure: CertificationFailure | None = None
    completed_at: str | None = None

    @property
    def is_pending(self) -> bool:
        return self.state in ("never_run", "queued", "certifying")

    @property
    def passed(self) -> bool:
        return self.state == "certified" and self.certified is not False

    @property
    def failed_on_the_platform(self) -> bool:
        failure = self.failure if self.state == "failed" else None
        return failure is not None and (failure.retryable or failure.kind in PLATFORM_FAULTS)


class Participant(_Shape):
    position: int = Field(ge=0, lt=4096)
    kind: str = "policy"
    policy_version_id: str | None = None
    policy_name: str | None = None
    version: int | str | None = None
    player_name: str | None = None
    name: str | None = None

    @property
    def label(self) -> str:
        if self.policy_name:
            return self.policy_name if self.version is None else f"{self.policy_name}:v{self.version}"
        return self.name or self.policy_version_id or self.kind


class RowStatus(_Shape):
    """An episode, as short lists show it."""

    id: str
    status: str
    coworld_id: str | None = None
    error: str | None = None
    error_type: str | None = None


class Row(RowStatus):
    participants: list[Participant]
    policy_version_ids: list[Any] = Field(default_factory=list)
    game_config: dict[str, Any] | None = None
    episode_id: str | None = None
    replay_url: str | None = None
    failed_policy_index: int | None = None
    failed_agent_index: int | None = None


class RowTimes(_Shape):
    created_at: AwareDatetime
    running_at: AwareDatetime | None = None
    completed_at: AwareDatetime | None = None


class SeatScore(_Shape):
    position: int
    score: float | None = None


class PolicyScore(_Shape):
    policy_version_id: str
    score: float | None = None


class RowScores(_Shape):
    participant_scores: list[SeatScore] | None = None
    scores: list[PolicyScore] | None = None
    """By policy, so never to be indexed by slot."""


class RequestDetail(_Shape):
    id: str
    status: str
    coworld_id: str | None = None
    coworld_version: str | None = None
    variant_id: str | None = None
    episode_count: int = 0
    error: str | None = None


class EvidenceState(_Shape):
    id: str
    evidence_state: str


class OwnedSeat(_Shape):
    position: int
    policy_version_id: str
    has_log: bool = True
    has_artifact: bool = False


class LeagueGame(_Shape):
    coworld_name: str | None = None
    coworld_id: str | None = None


class Identified(_Shape):
    id: str


class League(_Shape):
    name: str
    game: LeagueGame
    disabled_at: str | None = None


class Pool(_Shape):
    pool_credits: float


class OwnerStatus(_Shape):
    credits: Pool


class Balance(_Shape):
    balance_credits: float


class Credits(_Shape):
    status: Balance


class CostPreview(_Shape):
    estimated_cost_credits: float


class Priced(_Shape):
    cost_preview: CostPreview


class ListedImage(_Shape):
    public_image_uri: str | None = None
    """How a published release names it."""
    image_digest: str | None = None
    client_hash: str | None = None
    status: str | None = None


class ListedSecret(_Shape):
    secret_name: str


class ListedPolicy(_Shape):
    id: str
    name: str
    version: int


class Submission(_Shape):
    id: str
    status: str = ""
    league: Identified
    policy_version: Identified


class Image(_Shape):
    id: str | None = None
    client_hash: str
    """The Docker id of the image that was uploaded."""
    public_image_uri: str | None = None


class ReplaySession(_Shape):
    viewer_url: str = Field(pattern=r"^https?://")
    ready: bool = True

    @property
    def replay_urls(self) -> list[str]:
        """Where the viewer is told to fetch its replay, which need not be the row's `replay_url`."""
        _, *parameters = re.split(r"[?#]", self.viewer_url, maxsplit=2)
        return [url for part in parameters for url in parse_qs(part).get("replay", ())]
