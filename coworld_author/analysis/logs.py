"""Reads logs for crashes, timeouts, fallbacks and calls to a model."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import SIDECAR_LOG
from coworld_author.profile import GameProfile

_LINES_KEPT = 14
_STARTS = {
    "Python": r"Traceback \(most recent call last\):$",
    "Nim": r"Traceback \(most recent call last\)$|Error: unhandled exception: |SIGSEGV: Illegal storage access",
    "Rust": r"thread '[^'\n]*'(?: \(\d+\))? (?:panicked at|has overflowed)",
    "Go": r"^panic: |^fatal error: |http: panic serving",
    "JVM": r'Exception in thread "',
    "Node": r"^(?:Uncaught )?\w*(?:Error|Rejection|Exception)\b.*\n {4}at \S|\[UnhandledPromiseRejection: ",
}
_START = re.compile("|".join(f"(?P<{runtime}>{pattern})" for runtime, pattern in _STARTS.items()), re.MULTILINE)
# Cheap to look for, and one of them is in every match of the pattern above.
_HINTS = (
    "Traceback (most",
    "unhandled exception",
    "SIGSEGV",
    "panic",
    "overflowed",
    "fatal error",
    "Exception",
    "  at ",
    "UnhandledPromise",
)
_PYTHON_CHAIN = ("During handling of the above", "The above exception was the direct cause")
_GROUP_MEMBER = re.compile(r" *\| [\w.]+(?::|$)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A setting or a counter that is merely printed: `timeout=30`, `"fallback": false`.
_MERE_FIELD = re.compile(
    r"""time-?out["']? ?[=:] ?["']?(?:[\d.]+|none|null|false)"""
    r"""|(?:fall-?back|timed[ -]out)["']? ?[=:] ?["']?(?:0\b|none|null|false|\[[0, ]*\])""",
    re.IGNORECASE,
)
_CALL = re.compile(r'POST \S+ "?HTTP/[\d.]+"? (\d{3})')
_THROTTLED = re.compile(
    r"(?:http|status|code|error)\W{0,3}(?:429|402|503)\b|\b429 too many"
    r"|rate_?limit_?error|rate[ -]limited|throttlingexception",
    re.IGNORECASE,
)
_NAMES_THROTTLING = re.compile(r"\b(?:429|402|503)\b|rate.?limit|throttl", re.IGNORECASE)


@dataclass(frozen=True)
class Crash:
    runtime: str
    summary: str
    text: str
    is_last_word: bool
    """Whether the log ends with it."""


def find_crashes(log: str, limit: int = 200) -> list[Crash]:
    if not any(hint in log for hint in _HINTS):
        return []
    log = _COLOUR.sub("", log).replace("\r\n", "\n")
    crashes: list[Crash] = []
    position = 0
    while len(crashes) < limit and (match := _START.search(log, position)):
        start = log.rfind("\n", 0, match.start()) + 1
        runtime = match.lastgroup or ""
        lines = log[start : start + 40_000].split("\n")
        length, summary = _extent(runtime, lines)
        position = max(match.end(), start + len("\n".join(lines[:length])))
        if log[position : position + 100].lstrip().startswith(_PYTHON_CHAIN):
            continue
        shown = lines[:length] if length <= _LINES_KEPT else [*lines[:2], "  …", *lines[length - _LINES_KEPT : length]]
        crashes.append(Crash(runtime, summary.strip()[:200], "\n".join(shown), len(log.rstrip()) <= position))
    return crashes


def _extent(runtime: str, lines: list[str]) -> tuple[int, str]:
    """How many lines the crash takes, and the one that says what happened."""
    if runtime == "Python":
        end = next((n for n, line in enumerate(lines) if n and line and not line[0].isspace()), len(lines) - 1)
        if "Exception Group" in lines[0]:
            members = [line.lstrip(" |") for line in lines[: end + 1] if _GROUP_MEMBER.match(line)]
            return max(1, end), members[-1] if members else lines[0]
        return end + 1, lines[end]
    if runtime == "Nim":
        end = next((n for n, line in enumerate(lines[:60]) if line.startswith(("Error:", "SIG"))), 0)
        return end + 1, lines[end]
    if runtime == "Rust":
        return min(2, len(lines)), " ".join(lines[:2])
    if runtime == "Go":
        return min(8, len(lines)), lines[0]
    return next((n for n, line in enumerate(lines) if n and not line[:1].isspace()), len(lines)), lines[0]


def count_trouble(log: str, profile: GameProfile) -> tuple[Counter[str], list[str]]:
    """How many lines report a timeout or a fallback, and those lines."""
    patterns = {"timeout": profile.timeout_phrases.pattern, "fallback": profile.fallback_phrases.pattern}
    patterns = {kind: pattern for kind, pattern in patterns.items() if pattern.search(log)}
    counts: Counter[str] = Counter()
    lines = []
    for line in log.splitlines() if patterns else ():
        said = _MERE_FIELD.sub("", line[:2000])
        if kinds := [kind for kind, pattern in patterns.items() if pattern.search(said)]:
            counts.update(kinds)
            lines.append(line[:300])
    return counts, lines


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
def model_calls(episode: Episode, profile: GameProfile) -> ModelCalls:
    calls = ModelCalls()
    for line in episode.log(SIDECAR_LOG).splitlines():
        if call := _CALL.search(line[:2000]):
            status = int(call[1])
            if status < 400:
                calls.answered += 1
            else:
                (calls.throttled if status in (402, 408, 429) or status >= 500 else calls.refused).append(line[:300])
    for log in (episode.game_log(), *(episode.log(names.seat_log(seat.slot)) for seat in episode.record.seats)):
        lines = [line[:300] for line in log.splitlines() if profile.model_phrases.pattern.search(line[:300])]
        calls.throttled += filter(_THROTTLED.search, lines)
        calls.fallbacks += (line for line in lines if count_trouble(line, profile)[0]["fallback"])
    return calls
