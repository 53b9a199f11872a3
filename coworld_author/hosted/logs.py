"""Turns the platform's logs into the files that a local episode has."""

import re
from collections import defaultdict
from typing import Any

from coworld_author.evidence.credentials import credential_in_assignment, credential_in_text, mask_credentials
from coworld_author.evidence.episode import GAME_STDOUT
from coworld_author.evidence.hosted_record import NAMED_SECRET, PLATFORM_LOG, SIDECAR_LOG, SIGNED_URL
from coworld_author.hosted.transport import TOKEN_MARK
from coworld_author.manifest.text import shortened

_SECTION = re.compile(r"^===== container: (\S+) =====\r?$\n?", re.MULTILINE)
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[nrt\\'\"])")
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_SIGNED_QUERY = re.compile(r"\?[^\s\"'?]{0,4000}X-(?:Amz|Goog)-Signature=[^\s\"']+")
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:(?:\s|\\n)+[A-Za-z0-9+/=]{16,})*")
_ASSIGNMENT = re.compile(r"""\b(\w{3,60}+)(["']? ?[=:] ?["']?)([\w+/=.-]{16,200})""")
_PLACEHOLDERS = (
    "Pod logs were not captured",
    "Error type: ",
    "unable to retrieve container logs for ",
    "No logs collected for pod",
    "Failed to collect Kubernetes logs",
)


def split_game_log(text: str) -> dict[str, str]:
    """The text of each file. A log with no sections is taken to be the game's own."""
    before, *parts = _SECTION.split(text)
    if not parts:
        return {GAME_STDOUT: _unwrapped(text)}
    files: defaultdict[str, str] = defaultdict(str, {PLATFORM_LOG: before})
    for container, body in zip(parts[::2], parts[1::2], strict=True):
        if content := _unwrapped(body).rstrip("\n"):
            name = GAME_STDOUT if container == "game" else SIDECAR_LOG if "sidecar" in container else PLATFORM_LOG
            files[name] += f"[{container}]\n{content}\n" if name == PLATFORM_LOG else f"{content}\n"
    return {GAME_STDOUT: "", **{name: content for name, content in files.items() if content}}


def seat_log_text(text: str) -> str:
    """A player's log is plain, unless it comes wrapped as the game's does."""
    return "".join(map(_unwrapped, _SECTION.split(text)[::2]))


def _unwrapped(body: str) -> str:
    """The text inside a Python bytes literal; any other text as it is."""
    literal = body.strip()
    if len(literal) < 3 or literal[:2] not in ("b'", 'b"') or literal[-1] != literal[1]:
        return body
    return _ESCAPE.sub(_unescaped, literal[2:-1].encode()).decode(errors="replace")


def _unescaped(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _ESCAPED.get(code, code)


def placeholder_in(log: str) -> str | None:
    """The notice that the platform sent with a 200 in place of a log."""
    text = log.lstrip()
    return shortened(text.partition("\n")[0], 200) if text.startswith(_PLACEHOLDERS) else None


def masked(log: str) -> tuple[str, dict[str, str]]:
    """The log without its secrets, and for each kind of secret the first line that held one."""
    marks = {"your Softmax token": TOKEN_MARK.decode()}
    if "-Signature=" in log:
        log, marks[SIGNED_URL] = _SIGNED_QUERY.sub("?<signature>", log), "?<signature>"
    if kind := credential_in_text(log):
        log, marks[kind] = mask_credentials(_KEY_BLOCK.sub("<credential>", log)), "<credential>"
    log, marks[NAMED_SECRET] = _ASSIGNMENT.sub(_without_value, log), "<hidden value>"
    return log, {kind: _line_at(log, log.find(mark)) for kind, mark in marks.items() if mark in log}


def with_masked_error(row: Any) -> Any:
    """A row's `error` can quote a log."""
    quoting = isinstance(row, dict) and isinstance(row.get("error"), str)
    return {**row, "error": masked(row["error"])[0]} if quoting else row


def _without_value(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]}<hidden value>" if credential_in_assignment(match[1], match[3]) else match[0]


def _line_at(text: str, index: int) -> str:
    return text[max(text.rfind("\n", 0, index) + 1, index - 150) : index + 100].partition("\n")[0]
