"""`model_calls.jsonl`: each call that a program made to the model's sidecar, in the order in which they ended."""

from enum import StrEnum
from functools import lru_cache

from pydantic import Field, FiniteFloat, ValidationError

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation

MODEL_CALLS = "model_calls.jsonl"


class Route(StrEnum):
    MESSAGES = "/v1/messages"
    CHAT = "/v1/chat/completions"
    SYSTEM_ONE = "/v1/systemone"


class Source(StrEnum):
    """Where a reply came from."""

    PLAIN = "plain"  # we made it up, and nothing said what shape it should have
    SCHEMA = "schema"  # we made it up to fit the request's JSON schema, tool or questions
    SAMPLE = "sample"  # the author gave it in the settings
    ENDPOINT = "endpoint"  # a real model
    RECORDING = "recording"  # a real model, in an earlier call


REAL_SOURCES = frozenset({Source.ENDPOINT, Source.RECORDING})


class Rule(StrEnum):
    """A rule of the hosted sidecar that a call broke."""

    ROUTE = "route"
    BODY = "body"
    SLOT_HEADER = "slot-header"
    STREAM = "stream"
    MODEL_NAME = "model-name"
    MODEL_NOT_ALLOWED = "model-not-allowed"
    RATE_LIMIT = "rate-limit"
    SPEND_LIMIT = "spend-limit"


class ModelCall(Observation):
    """Its texts are redacted, and very long ones are cut."""

    caller: int | None = None
    """The slot of the player that called. None for the game."""
    seat: int | None = None
    """The seat that it was made for: the caller's own, or the one in the game's slot header."""
    path: str = ""
    model: str = ""
    at: FiniteFloat = 0.0
    ended_at: FiniteFloat = 0.0
    request_bytes: int = 0
    max_tokens: int | None = None
    prompt: str = ""
    prompt_is_cut: bool = False
    seat_tokens: list[int] = Field(default_factory=list)
    """The seats whose tokens the request held."""
    status: int | None = None
    """None if the caller hung up, or the episode ended, before an answer."""
    category: str | None = None
    """The platform's name for the error, such as `spend_limit`."""
    broke: Rule | None = None
    fault: str | None = None
    """How the model was made to misbehave in this call."""
    source: Source | None = None
    reply: str = ""
    """The text, the tool's input or the answers; of an error, its message."""
    input_tokens: int = 0
    output_tokens: int = 0
    tokens_are_counted: bool = False
    """A real model counted them. Otherwise they are reckoned at four bytes a token."""

    @property
    def seconds(self) -> float:
        return self.ended_at - self.at

    @property
    def was_answered(self) -> bool:
        """Whether it got a reply that nothing had spoiled."""
        return self.status == 200 and self.fault is None


def caller_name(caller: int | None) -> str:
    """As the keys of an episode record's `model_calls`."""
    return "game" if caller is None else f"seat {caller}"


def calls_of(episode: Episode) -> tuple[ModelCall, ...]:
    """In the order in which they began. The first release kept only the counts, in the episode's record."""
    size = episode.size(MODEL_CALLS)
    return _read(episode, size) if size else ()


@lru_cache(maxsize=8)
def _read(episode: Episode, size: int) -> tuple[ModelCall, ...]:
    try:
        calls = [ModelCall.model_validate_json(line) for line in episode.head(MODEL_CALLS, size).splitlines()]
    except ValidationError:
        raise episode.damaged(MODEL_CALLS, "cannot be read") from None
    slots = {None, *range(len(episode.record.seats))}
    if not all({call.caller, call.seat, *call.seat_tokens} <= slots for call in calls):
        raise episode.damaged(MODEL_CALLS, "names a seat that the episode lacks")
    return tuple(sorted(calls, key=lambda call: call.at))
