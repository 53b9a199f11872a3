"""What logs say of calls to a model. Hosted, they are all the evidence that there is."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from coworld_author.analysis.logs import count_trouble
from coworld_author.analysis.providers import LANGUAGE_MODEL, PROVIDER
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import SIDECAR_LOG
from coworld_author.evidence.model_calls import Rule
from coworld_author.profile import GameProfile, Source

_LONGEST_LINE = 2000
_SHOWN = 300
_CALL = re.compile(r'POST \S+ "?HTTP/[\d.]+"? (\d{3})')
_THROTTLED = re.compile(
    r"(?:http|status|code|error)\W{0,3}(?:429|402|503)\b|\b429 too many"
    r"|rate_?limit_?error|rate[ -]limited|throttlingexception",
    re.IGNORECASE,
)
_NAMES_THROTTLING = re.compile(r"\b(?:429|402|503)\b|rate.?limit|throttl", re.IGNORECASE)
_STATUS = re.compile(
    r"(?:http(?:/[\d.]+)?|status(?:_?code)?|code|error|returned|answered)\W{0,4}40[0134]\b"
    r"|\b40[0134]\W{1,3}(?:bad request|unauthorized|forbidden|not found|client error)",
    re.IGNORECASE,
)
# The sidecar's routes, and how its clients word a refusal. A line with one of these need not name the model.
_OF_A_CALL = re.compile(r"/v1/(?:messages|chat/completions|systemone)\b|\b(?:BadRequest|PermissionDenied)Error\b")
# The error types and categories that the sidecar gives to a refusal.
_REFUSAL = re.compile(r"\b(?:permission_error|invalid_request_error|model_denied|routing_parameters)\b")
_UNSERVED = re.compile(
    r"(?:127\.0\.0\.1|localhost):\d+/(?:v1/(?:v1/|responses|completions|embeddings)|chat/completions|messages|model/)"
)
_NO_STREAMING = re.compile(r"(?i)\bstream(?:ing)?\b.{0,30}\b(?:not supported|unsupported|rejected)")
_CAUSES = {
    Rule.ROUTE: _UNSERVED,
    Rule.STREAM: _NO_STREAMING,
    Rule.SLOT_HEADER: re.compile(r"(?i)x-coworld-player-slot"),
    Rule.MODEL_NAME: re.compile(r"(?i)\bcanonical\b|\bslug\b"),
    Rule.MODEL_NOT_ALLOWED: re.compile(r"(?i)model_denied|\bmodel\b.{0,80}\bnot allowed"),
}
_A_KEY = r"(?:credentials?|api[ _-]?key|\w+_(?:KEY|TOKEN)(?:_URI)?|\w*ENDPOINT\w*)"
_LACKS_A_KEY = re.compile(
    rf"(?i)\b(?:no|missing|without|unable to locate)\b.{{0,30}}\b{_A_KEY}\b"
    rf"|\b{_A_KEY}\b.{{0,12}}\b(?:not set|unset|missing)|no_?credentials"
)
_FAILED = re.compile(r"(?i)fail|error|refused|unreachable|resolve|timed? ?out|denied")


def _lines(log: str) -> list[str]:
    return [line[:_LONGEST_LINE] for line in log.splitlines()]


def refusals_in(log: str, profile: GameProfile) -> list[str]:
    """The calls that were refused as malformed or not allowed, in the log of the program that made them."""
    return [line[:_SHOWN] for line in _lines(log) if _is_a_refusal(line, profile)]


def _is_a_refusal(line: str, profile: GameProfile) -> bool:
    if _REFUSAL.search(line):
        return True
    if "40" not in line or not _STATUS.search(line):
        return False
    return bool(_OF_A_CALL.search(line) or profile.model_phrases.pattern.search(line))


def broken_rules_in(log: str, profile: GameProfile) -> dict[Rule, list[str]]:
    """The lines that say which of the sidecar's rules a call broke."""
    found: dict[Rule, list[str]] = {}
    for line in _lines(log):
        is_unserved = "404" in line and _UNSERVED.search(line) and _STATUS.search(line)
        is_streamed = _NO_STREAMING.search(line) and profile.model_phrases.pattern.search(line)
        if is_unserved or is_streamed or _is_a_refusal(line, profile):
            rule = next((rule for rule, pattern in _CAUSES.items() if pattern.search(line)), None)
            if rule:
                found.setdefault(rule, []).append(line[:_SHOWN])
    return found


def signs_of_no_model(log: str, profile: GameProfile) -> list[str]:
    """The lines that tell of playing without a language model, or of lacking the key to one."""
    # A bare "model" may be a policy's own network.
    names_one = profile.model_phrases.pattern if profile.model_phrases.source == Source.SETTINGS else LANGUAGE_MODEL
    lines = filter(names_one.search, _lines(log)) if names_one.search(log) else ()
    return [line[:_SHOWN] for line in lines if _LACKS_A_KEY.search(line) or count_trouble(line, profile)[0]["fallback"]]


def failed_provider_calls(log: str) -> dict[str, list[str]]:
    """The lines that tell of a failed call to a provider's own address, by host."""
    found: dict[str, list[str]] = {}
    for line in filter(_FAILED.search, _lines(log)):
        hosts = re.findall(r"https://([\w.-]+)", line)
        if host := next(filter(PROVIDER.fullmatch, hosts), None):
            found.setdefault(host, []).append(line[:_SHOWN])
    return found


@dataclass
class ModelCalls:
    """Log lines, by what they report."""

    answered: int = 0
    throttled: list[str] = field(default_factory=list)
    refused: dict[int | None, list[str]] = field(default_factory=dict)
    """By the slot of the player whose calls they were; None for the game."""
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


def logs_by_slot(episode: Episode) -> dict[int | None, str]:
    """The game's log is under None."""
    seats = {seat.slot: episode.log_of(seat.slot) for seat in episode.record.seats}
    return {None: episode.game_log(), **{slot: log for slot, log in seats.items() if log}}


@lru_cache(maxsize=256)
def model_calls(episode: Episode, profile: GameProfile) -> ModelCalls:
    """The sidecar in a hosted game's log is the game's; a seat's is seen only by that seat."""
    calls = ModelCalls()
    for line in _lines(episode.log(SIDECAR_LOG)):
        if call := _CALL.search(line):
            status = int(call[1])
            if status < 400:
                calls.answered += 1
            elif status in (402, 408, 429) or status >= 500:
                calls.throttled.append(line[:_SHOWN])
            else:
                calls.refused.setdefault(None, []).append(line[:_SHOWN])
    for slot, log in logs_by_slot(episode).items():
        if refused := refusals_in(log, profile):
            calls.refused.setdefault(slot, refused)
        lines = [line[:_SHOWN] for line in _lines(log) if profile.model_phrases.pattern.search(line[:_SHOWN])]
        calls.throttled += filter(_THROTTLED.search, lines)
        calls.fallbacks += (line for line in lines if count_trouble(line, profile)[0]["fallback"])
    return calls
