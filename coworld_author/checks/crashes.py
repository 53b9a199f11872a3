"""Finds unhandled exceptions and panics in a log, in the forms that six runtimes print them."""

import re
from dataclasses import dataclass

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
