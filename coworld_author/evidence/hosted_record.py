"""What `verify` keeps of the platform's replies. They are stored whole, and read through `hosted_shapes`."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from coworld_author.evidence.episode_record import Observation
from coworld_author.evidence.hosted_shapes import Row

if TYPE_CHECKING:
    from coworld_author.evidence.episode import Episode

_Shape = TypeVar("_Shape")

HOSTED_EPISODE = "hosted.json"
SIDECAR_LOG = "logs/llm-sidecar.log"
PLATFORM_LOG = "logs/platform.log"
ERROR_INFO = "error_info.json"
OWNED_SEATS = "owned seats"
"""The key of the gap that is left when the platform does not say which seats are the caller's."""

# Labels of sightings that may be harmless, unlike a credential of a well-known shape.
SIGNED_URL = "a signed URL"
NAMED_SECRET = "a value named as a token, key or password"

GapKind = Literal["absent", "denied", "placeholder", "pending", "unreachable", "unreadable"]
Attestable = Literal["replay-watched", "docs-read"]


class Gap(Observation):
    """Why something could not be had."""

    kind: GapKind
    """Asking again may help with `pending` and `unreachable`."""
    detail: str
    """A clause with its own subject."""
    status: int | None = None
    """The HTTP status, if there was one."""

    @property
    def cause(self) -> str:
        """The detail without the server's own words, which name the episode, so that like gaps read alike."""
        return self.detail.partition(" (")[0]

    @property
    def is_passing(self) -> bool:
        """Whether it may be gone on a later try."""
        return self.kind in ("pending", "unreachable")


class Reply(Observation):
    """One answer of the API, or why there is none."""

    value: Any = None
    gap: Gap | None = None

    def read(self, shape: type[_Shape]) -> _Shape | Gap:
        if self.gap:
            return self.gap
        try:
            read: _Shape = _adapter(shape).validate_python(self.value)  # type: ignore[arg-type]
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the top"
            return Gap(kind="unreadable", detail=f"the reply has an unknown shape (at {place}: {first['msg']})")
        return read


@lru_cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


class RequestRecord(Observation):
    """One Experience Request."""

    id: str
    seeded: bool = False
    seed: int | None = None
    """The seed that we, or the user, say it fixed."""
    detail: Reply = Field(default_factory=Reply)
    """Without its rows, which are kept with their episodes."""
    episodes: list[str] = Field(default_factory=list)
    """The names of those that have ended, in the platform's order."""
    foreign: dict[str, str] = Field(default_factory=dict)
    """Episodes of another release, with that release's id. They are not downloaded."""
    left_out: dict[str, Gap] = Field(default_factory=dict)
    """Episodes that have no folder."""
    unread_rows: dict[str, Any] = Field(default_factory=dict)
    """Rows of an unknown shape, as they came."""


class LeagueRecord(Observation):
    id: str
    league: Reply
    owner_status: Reply


class PackageRecord(Observation):
    """The manifest that `--manifest` named."""

    name: str
    document: Any
    digests: dict[str, str] = Field(default_factory=dict)
    """What upload makes of each path in it."""
    folders: list[str] = Field(default_factory=list)
    """The paths that were zipped for that, so that their digests depend on the compressor."""
    images: dict[str, Reply] = Field(default_factory=dict)
    """The platform's record of each of the release's images."""


class Attestation(Observation):
    """A person's word."""

    by: str
    at: str
    coworld_id: str


class HostedRecord(Observation):
    server: str
    coworld_id: str = ""
    request_only: bool = False
    """One request was judged alone, and the release was not."""
    variant: str | None = None
    """The main variant."""
    identity: Reply | None = None
    release: Reply | None = None
    """Without its manifest, which is kept beside this record."""
    certification: Reply | None = None
    smoke: Reply | None = None
    league_id: str | None = None
    league: LeagueRecord | None = None
    manifest_path: str | None = None
    package: PackageRecord | None = None
    requests: list[RequestRecord] = Field(default_factory=list)
    attestations: dict[str, Attestation] = Field(default_factory=dict)


class HostedEpisode(Observation):
    """`hosted.json`: the platform's side of one episode."""

    row: Reply
    sealed: bool = True
    """False when the platform was still collecting its evidence, so that what is missing may yet come."""
    just_ended: bool = False
    """It ended only minutes before it was read. Files and scores can come that late, even when sealed."""
    owned: list[int] = Field(default_factory=list)
    """The slots whose logs and artifacts the caller may read."""
    gaps: dict[str, Gap] = Field(default_factory=dict)
    """By file name."""
    seed_source: Literal["request", "platform", "game"] = "game"
    viewer: Reply | None = None
    """The replay session, for the episode whose viewer was asked for."""

    @property
    def may_grow(self) -> bool:
        return self.just_ended or not self.sealed

    @property
    def has_scores(self) -> bool:
        return bool(self.row.value.get("participant_scores") or self.row.value.get("scores"))


def row_of(episode: "Episode") -> Row:
    """Only an episode whose row could be read has a folder."""
    return Row.model_validate(hosted_side(episode).row.value)


@lru_cache(maxsize=1024)
def hosted_side(episode: "Episode") -> HostedEpisode:
    return HostedEpisode.model_validate_json((episode.folder / HOSTED_EPISODE).read_bytes())
