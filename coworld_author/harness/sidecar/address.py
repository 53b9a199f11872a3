"""What `--model` names: a real endpoint's address, and the key that goes with it."""

import contextlib
import ipaddress
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from coworld_author.errors import UsageError

KEY_VARIABLE = "COWORLD_AUTHOR_MODEL_KEY"
ANTHROPIC = "https://api.anthropic.com/v1"

_OPENROUTER = "https://openrouter.ai/api/v1"
# A provider's usual variable goes to that provider alone.
_PROVIDER_KEYS = {
    ANTHROPIC: "ANTHROPIC_API_KEY",
    _OPENROUTER: "OPENROUTER_API_KEY",
    "https://api.openai.com/v1": "OPENAI_API_KEY",
}
_ROUTE = re.compile(r"/(chat/completions|messages|models|systemone)$")
_VERSION = re.compile(r"/v\d\w*(/|$)")
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f.]*:[0-9a-f:.]+", re.ASCII)
_EXAMPLE = "Write it as http://127.0.0.1:8080 or https://openrouter.ai/api/v1."


@dataclass(frozen=True)
class Address:
    base: str
    """With its `/v1`, and no slash after."""
    name: str | None = None
    """The endpoint's own name for the model, in place of each request's slug."""
    key: str = field(default="", repr=False)
    key_variable: str = KEY_VARIABLE

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.base).hostname or ""
        try:
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            return False


def address_of(url: str | None, name: str | None) -> Address | None:
    if name is not None and (url is None or not name.strip()):
        problem = "is empty" if url else "names a model of the endpoint that --model gives, and none was given"
        raise UsageError(f"--model-name {problem}.", "Give both: --model URL --model-name NAME.")
    if url is None:
        return None
    base = _base_of(url.strip())
    variable = KEY_VARIABLE if os.environ.get(KEY_VARIABLE, "").strip() else _PROVIDER_KEYS.get(base, KEY_VARIABLE)
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise UsageError(f"{variable} holds a space or a character that no key has.", "Set it to the key alone.")
    if not key and base in _PROVIDER_KEYS:
        raise UsageError(f"The model endpoint {base} needs a key.", f"Set {_PROVIDER_KEYS[base]} or {KEY_VARIABLE}.")
    if len(key) >= 16 and key in f"{base} {name}":
        raise UsageError("--model or --model-name holds the key.", f"Give the key only in {variable}.")
    return Address(base, name and name.strip(), key, variable)


def _base_of(url: str) -> str:
    """A URL that is refused is never quoted: it may hold a key."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and _HOST.fullmatch(parts.hostname or "") and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not re.fullmatch(r"[!-~]+", url):
        remedy = f"{_EXAMPLE} A model's name goes in --model-name."
        raise UsageError("--model takes the http:// or https:// URL of a model endpoint.", remedy)
    if "@" in parts.netloc or parts.query or parts.fragment:
        remedy = f"Leave it out, and put the key in the variable {KEY_VARIABLE}."
        raise UsageError("The URL of --model has a user, a password or a query, which could give a key away.", remedy)
    origin, path = f"{parts.scheme}://{parts.netloc.lower()}", _ROUTE.sub("", parts.path.rstrip("/"))
    if not path and _OPENROUTER.startswith(f"{origin}/"):
        return _OPENROUTER
    return origin + (path if _VERSION.search(path) else f"{path}/v1")


@contextlib.contextmanager
def key_kept_back(address: Address | None) -> Iterator[None]:
    """Build hooks, Docker's builder and the browser all inherit our environment."""
    names = {KEY_VARIABLE, address.key_variable if address else KEY_VARIABLE}
    kept = {name: value for name in names if (value := os.environ.pop(name, None)) is not None}
    try:
        yield
    finally:
        os.environ.update(kept)
