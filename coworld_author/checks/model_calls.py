"""Reads what a hosted episode's logs say of calls to a model."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from coworld_author.checks.trouble import count_trouble
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import SIDECAR_LOG

_CALL = re.compile(r'POST \S+ "?HTTP/[\d.]+"? (\d{3})')
_ABOUT_A_MODEL = re.compile(r"\bllm|\bmodel\b|bedrock|anthropic|openrouter|openai|claude", re.IGNORECASE)
_THROTTLED = re.compile(
    r"(?:http|status|code|error)\W{0,3}(?:429|402|503)\b|\b429 too many"
    r"|rate_?limit_?error|rate[ -]limited|throttlingexception",
    re.IGNORECASE,
)
_NAMES_THROTTLING = re.compile(r"\b(?:429|402|503)\b|rate.?limit|throttl", re.IGNORECASE)


@dataclass
class ModelCalls:
    """Log lines, by what they report."""

    answered: int = 0
    throttled: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    fallbacks: list[str] = field(default_factory=list)

    @property
    def starved(self) -> bool:
        """Whether throttling changed how the episode was played. A call that was answered on a later try did not."""
        return bool(self.throttled) and (bool(self.fallbacks) or len(self.throttled) >= self.answered)

    @property
    def troubled(self) -> bool:
        return self.starved or bool(self.refused or self.fallbacks)

    def explains(self, last_words: str) -> bool:
        """Whether a program that died saying this died of the throttling."""
        return bool(self.throttled and _NAMES_THROTTLING.search(last_words))


@lru_cache(maxsize=256)
def model_calls(episode: Episode) -> ModelCalls:
    calls = ModelCalls()
    for line in episode.log(SIDECAR_LOG).splitlines():
        if call := _CALL.search(line[:2000]):
            status = int(call[1])
            if status < 400:
                calls.answered += 1
            else:
                (calls.throttled if status in (402, 408, 429) or status >= 500 else calls.refused).append(line[:300])
    for log in (episode.game_log(), *(episode.log(names.seat_log(seat.slot)) for seat in episode.record.seats)):
        lines = [line[:300] for line in log.splitlines() if _ABOUT_A_MODEL.search(line[:300])]
        calls.throttled += filter(_THROTTLED.search, lines)
        calls.fallbacks += (line for line in lines if count_trouble(line)[0]["fallback"])
    return calls
