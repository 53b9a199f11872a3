"""Finds the model calls that were refused as malformed or not allowed, in the logs of those who made them."""

import re

from coworld_author.profile import GameProfile

_STATUS = re.compile(
    r"(?:http(?:/[\d.]+)?|status(?:_?code)?|code|error|returned|answered)\W{0,4}40[0134]\b"
    r"|\b40[0134]\W{1,3}(?:bad request|unauthorized|forbidden|not found|client error)",
    re.IGNORECASE,
)
# The sidecar's routes, and how its clients word a refusal. A line with one of these need not name the model.
_OF_A_CALL = re.compile(r"/v1/(?:messages|chat/completions|systemone)\b|\b(?:BadRequest|PermissionDenied)Error\b")
# The error types and categories that the sidecar gives to a refusal.
_REFUSAL = re.compile(r"\b(?:permission_error|invalid_request_error|model_denied|routing_parameters)\b")
_LONGEST_LINE = 2000


def refusals_in(log: str, profile: GameProfile) -> list[str]:
    return [line[:300] for line in log.splitlines() if _is_a_refusal(line[:_LONGEST_LINE], profile)]


def _is_a_refusal(line: str, profile: GameProfile) -> bool:
    if _REFUSAL.search(line):
        return True
    if "40" not in line or not _STATUS.search(line):
        return False
    return bool(_OF_A_CALL.search(line) or profile.model_phrases.pattern.search(line))
