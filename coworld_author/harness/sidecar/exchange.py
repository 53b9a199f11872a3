"""A call to the model and its answer, whichever wire format they came in."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from coworld_author.evidence.model_calls import Route, Rule, Source


@dataclass(frozen=True)
class Request:
    """One that the sidecar's own rules let through."""

    route: Route
    body: Mapping[str, Any]
    prompt: str
    """All that the model would read, as one text."""
    caller: int | None = None
    """The slot of the player that calls. None for the game."""
    seat: int | None = None
    player: str | None = None
    """The id of the player in that seat."""


@dataclass(frozen=True)
class Reply:
    source: Source
    text: str = ""
    """With a tool, the JSON of its input. For System One, the JSON of the answers."""
    tool: str | None = None
    is_cut_off: bool = False
    tokens: tuple[int, int] | None = None
    """In and out, as a real model counted them."""
    fault: str | None = None


@dataclass(frozen=True)
class Refusal:
    status: int
    category: str
    """One of the platform's, such as `provider_unavailable`."""
    message: str
    retry_after: float | None = None
    upstream_status: int | None = None
    broke: Rule | None = None
    fault: str | None = None


Answer = Reply | Refusal
Model = Callable[[Request], Awaitable[Answer]]
"""What stands behind the sidecar. A behaviour may wrap it."""


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def object_in(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def token_limit(body: Mapping[str, Any]) -> int | None:
    most = body.get("max_tokens") or body.get("max_completion_tokens")
    return most if type(most) is int and 0 < most < 2**31 else None
