"""Reads logs for crashes, timeouts and fallbacks."""

import re
from collections import Counter
from dataclasses import dataclass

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
# A file and a line, as each runtime writes them in a trace.
_PLACE = re.compile(r'File "([^"\n]+)", line (\d+)|([^\s(]+\.nim)\((\d+)|([^\s(]+\.(?:rs|go|[cm]?js|ts|java|kt)):(\d+)')
_LIBRARY = re.compile(
    r"^<|^node:|/lib/python\d|-packages/|node_modules/|/\.?nimble/|/nimby/|/pkgs2?/|/lib/(?:system|pure|std)\b"
    r"|/go/(?:src|pkg)/|^/rustc/|^library/|/\.cargo/"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A setting that is merely printed, or a denial: `timeout=30`, `"fallback": "pass"`, `no fallback`.
_MERE_MENTION = re.compile(
    r"""time-?out["']?(?: ?[=:] ?| of | is | )["']?(?:[\d.]+|none|null|false)"""
    r"""|(?:fall-?back|timed[ -]out)["']? ?[=:] ?["']?(?:0\b|none|null|false|\[[0, ]*\])"""
    r"""|fall-?back(?:["'] ?: ?| ?= ?)(?!["']?(?:true|yes|1)\b)"""
    r"""|(?:\bno|\bwithout(?: a| any)?|\bnever|[,(] ?0) (?:time-?out|timed[ -]out|fall-?back|fell back)""",
    re.IGNORECASE,
)
# The ways to write a total: `fallbacks=[3, 0]`, `timed out 12 times` and `12 fallback actions`.
_KEYED = re.compile(r"""(?i)\b(?P<what>[a-z][\w-]{0,40})["']? ?[=:] ?\[?(?P<counts>\d{1,9}(?:, ?\d{1,9})*)\b(?!\.\d)""")
_TIMES = re.compile(r"(?i)\b(?P<what>[a-z-]{1,20}(?: [a-z]{1,9})?) (?P<counts>\d{1,9}) times?\b")
_COUNTED = re.compile(r"(?i)(?<![\w.:=#/-])(?P<counts>\d{1,9})(?:(?: of |/)\d+)? (?P<what>(?:[a-z-]+ ){0,2}?[a-z]+s)\b")
_NUMBERED = re.compile(r"(?i)\b(?:seat|slot|player|agent|turn|round|tick|step|frame)[ _=#:]{1,2}\d+(?:/\d+)?")
_PLURAL = re.compile(r"(?<=[a-z]{3})s\b|\b(?:count|total)\b")
_A_LIMIT = re.compile(r"\b(?:max\w*|limit|allowed|after|before|m?s|sec(?:ond)?s?|millis\w*|minutes?|ticks)\b")
_ABOUT_AN_ACTION = re.compile(r"action|\bmove", re.IGNORECASE)
_LINE_READ = 2000


@dataclass(frozen=True)
class Crash:
    runtime: str
    summary: str
    text: str
    is_last_word: bool
    """Whether the log ends with it."""
    place: str | None
    """The innermost line of the program's own code, as `file:line`."""
    heading: str = ""
    """The line before it, where a program says what it was doing."""


def find_crashes(log: str, limit: int = 200) -> list[Crash]:
    if not any(hint in log for hint in _HINTS):
        return []
    log = _COLOUR.sub("", log).replace("\r\n", "\n")
    crashes: list[Crash] = []
    position, heading = 0, None
    while len(crashes) < limit and (match := _START.search(log, position)):
        start = log.rfind("\n", 0, match.start()) + 1
        runtime = match.lastgroup or ""
        if heading is None:  # A chain of exceptions has one, above its first trace.
            heading = log[max(position, start - _LINE_READ) : start].rstrip().rpartition("\n")[2]
        lines = log[start : start + 40_000].split("\n")
        length, summary = _extent(runtime, lines)
        position = max(match.end(), start + len("\n".join(lines[:length])))
        if log[position : position + 100].lstrip().startswith(_PYTHON_CHAIN):
            continue
        shown = lines[:length] if length <= _LINES_KEPT else [*lines[:2], "  …", *lines[length - _LINES_KEPT : length]]
        trace = lines[:length]
        if runtime == "Nim" and length == 1:
            # With no heading, its frames stand above the line that was matched.
            trace = log[max(0, start - 2000) : start].splitlines()[-_LINES_KEPT:] + trace
        is_last_word = len(log.rstrip()) <= position
        place = _place(runtime, trace)
        crashes.append(Crash(runtime, summary.strip()[:200], "\n".join(shown), is_last_word, place, heading))
        heading = None
    return crashes


def telling_crash(log: str) -> Crash | None:
    """The last one in the program's own code, or else the last. A dying server's libraries may log traces after it."""
    crashes = find_crashes(log)
    own = [crash for crash in crashes if crash.place]
    return next(reversed(own or crashes), None)


def _place(runtime: str, trace: list[str]) -> str | None:
    innermost_first = reversed(trace) if runtime in ("Python", "Nim") else trace
    for line in innermost_first:
        if match := _PLACE.search(line[:300]):
            file, number = filter(None, match.groups())
            if not _LIBRARY.search(file):
                return f"{file}:{number}"
    return None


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
        frames = [n for n, line in enumerate(lines[:40]) if line.startswith("\t")]
        return (frames[-1] + 1 if frames else min(8, len(lines))), lines[0]
    return next((n for n, line in enumerate(lines) if n and not line[:1].isspace()), len(lines)), lines[0]


def count_trouble(log: str, profile: GameProfile) -> tuple[Counter[str], list[str]]:
    """How many timeouts, fallbacks and refusals a log reports, and the lines that do.

    A line reports one, or gives a total. Totals repeat what other lines said, so the largest figure is taken.
    """
    patterns = {
        "timeout": profile.timeout_phrases.pattern,
        "fallback": profile.fallback_phrases.pattern,
        "refusal": profile.refusal_phrases.pattern,
    }
    singular = _PLURAL.sub("", _in_words(log))
    patterns = {kind: pattern for kind, pattern in patterns.items() if pattern.search(log) or pattern.search(singular)}
    events, totals, lines = Counter[str](), Counter[str](), []
    for line, plain in zip(log.splitlines(), singular.splitlines(), strict=False) if patterns else ():
        reports = False
        for kind, pattern in patterns.items():
            if not (pattern.search(line, 0, _LINE_READ) or pattern.search(plain, 0, _LINE_READ)):
                continue
            if kind == "refusal" and not _ABOUT_AN_ACTION.search(line):
                continue  # Connections and tokens are refused too.
            total = _total(line[:_LINE_READ], pattern)
            if total:
                totals[kind], reports = max(totals[kind], total), True
            elif total is None and pattern.search(_MERE_MENTION.sub("", line[:_LINE_READ])):
                events[kind], reports = events[kind] + 1, True
        if reports:
            lines.append(line[:_LINE_READ])
    return events | totals, lines


def _in_words(text: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", text).lower()


def _total(line: str, pattern: re.Pattern[str]) -> int | None:
    """The largest total that a line gives of what the pattern names."""
    counts: list[int] = []
    line = _NUMBERED.sub(";", line)
    for match in (match for form in (_KEYED, _TIMES, _COUNTED) for match in form.finditer(line)):
        what = _in_words(match["what"])
        # `timeout=30` is a setting, and `timeouts=30` a count.
        is_count = _PLURAL.search(what) or match.re is not _KEYED
        if is_count and not _A_LIMIT.search(what) and pattern.search(_PLURAL.sub("", what)):
            counts += map(int, match["counts"].split(","))
    return max(counts, default=None)
