"""Recognises credentials by their shape."""

import re

_SHAPES = {
    "an Anthropic key": r"sk-ant-[\w-]{20,}",
    "an OpenRouter key": r"sk-or-v1-[0-9a-f]{32,}",
    "an OpenAI key": r"sk-(?:proj-[\w-]{32,}|[A-Za-z0-9]{32,})",
    "an AWS access key": r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    "a Google key": r"AIza[\w-]{35}",
    "a Slack token": r"xox[abprs]-[\w-]{20,}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30,}",
    "a private key": r"-----BEGIN (?:[A-Z]+ )?PRIVATE KEY-----",
}
_PATTERNS = {kind: re.compile(rf"(?<![\w-])(?:{shape})") for kind, shape in _SHAPES.items()}
_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|SECRET(?:_ACCESS)?(?:_KEY)?|TOKEN|PASSWORD|PRIVATE_KEY)$", re.IGNORECASE)
_OPAQUE_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-][\w+/=.-]{15,}")
_PRIVATE_NAME = re.compile(
    r"(?:KEY|TOKEN|AUTH|AUTHORIZATION|PASS|PWD|COOKIE|BEARER|DSN)(?:_|\d*$)"
    r"|KEYS$|SECRET|PASSW|PASSPHRASE|CREDENTIAL|PRIVATE",
    re.IGNORECASE,
)
# A model's name is opaque too, but in short pieces.
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_PRIVATE_URL = re.compile(r"://[^/\s]+@|://\S+[?&][\w-]*(?:key|token|sig|secret)[\w-]*=", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"example|placeholder|dummy|change-?me|your[-_]|xxxx", re.IGNORECASE)


def credential_in_text(text: str) -> str | None:
    """Name the kind of the first well-known credential in a text."""
    for kind, pattern in _PATTERNS.items():
        if any(not _PLACEHOLDER.search(match[0]) for match in pattern.finditer(text)):
            return kind
    return None


def credential_in_assignment(name: str, value: str) -> bool:
    if credential_in_text(value):
        return True
    return bool(_SECRET_NAME.search(name) and _OPAQUE_VALUE.fullmatch(value) and not _PLACEHOLDER.search(value))


def may_be_secret(name: str, value: str) -> bool:
    """Wider than `credential_in_assignment`: this decides only what is masked, and accuses nobody."""
    is_opaque = _OPAQUE_VALUE.fullmatch(value) and _LONG_RUN.search(value)
    return bool(credential_in_text(value) or _PRIVATE_NAME.search(name) or is_opaque or _PRIVATE_URL.search(value))


def mask_credentials(text: str) -> str:
    for pattern in _PATTERNS.values():
        text = pattern.sub("<credential>", text)
    return text
