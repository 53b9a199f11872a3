"""Counts the lines of a log that report a timeout or a fallback."""

import re
from collections import Counter

_TROUBLE = {
    "timeout": re.compile(r"\btimed[ -]out\b|\btime-?out(?:error)?\b|\bmissed (?:the |its )?deadline\b", re.IGNORECASE),
    "fallback": re.compile(r"\bfall(?:ing|s)?[ -]?back\b|\bfell back\b", re.IGNORECASE),
}
# A setting or a counter that is merely printed: `timeout=30`, `"fallback": false`.
_MERE_FIELD = re.compile(
    r"""time-?out["']? ?[=:] ?["']?(?:[\d.]+|none|null|false)"""
    r"""|(?:fall-?back|timed[ -]out)["']? ?[=:] ?["']?(?:0\b|none|null|false|\[[0, ]*\])""",
    re.IGNORECASE,
)


def count_trouble(log: str) -> tuple[Counter[str], list[str]]:
    """How many lines report a timeout or a fallback, and those lines."""
    counts: Counter[str] = Counter()
    lines = []
    for line in log.splitlines():
        lowered = line[:2000].lower()
        if "out" in lowered or "back" in lowered or "deadline" in lowered:
            said = _MERE_FIELD.sub("", lowered)
            if kinds := [kind for kind, pattern in _TROUBLE.items() if pattern.search(said)]:
                counts.update(kinds)
                lines.append(line[:300])
    return counts, lines
