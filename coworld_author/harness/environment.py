"""What the platform gives a container: variables, ports and limits."""

import json
import os
import re
import socket
from collections.abc import Mapping, Sequence

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.recorders import Watched, Watchlist
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.model_settings import FLAG, SIDECAR_VARIABLES
from coworld_author.manifest.runnables import Player, Runnable, cpu_cores, memory_bytes
from coworld_author.runtimes.interface import LOOPBACK, Limits, Listener, StartError

GAME_PORT = 8080
SECRET_URIS = "COWORLD_LOCAL_SECRET_URIS"

_EXTRA_PORTS = "COWORLD_LOCAL_EXTRA_PORTS"
_PORT_ENTRY = re.compile(r"(\d{1,5})(?::(\d{1,5})?)?(?:/tcp)?")
_OFFICIAL_MEMORY = 2**30
_SMALLEST_MEMORY = 6 * 2**20
# Hosted sets no ceiling. This one only keeps a leak from taking the author's machine down.
_GENEROUS_MEMORY = 4 * 2**30


def local_secret_uris(manifest: Manifest) -> dict[str, str]:
    """Map each `secret://` value in the game's env to its local stand-in."""
    wanted = sorted({value for value in manifest.game.runnable.env.values() if value.startswith("secret://")})
    if not wanted:
        return {}
    example = f"""Set {SECRET_URIS}='{{"{wanted[0]}": "file:///a/path/inside/the/container"}}', or an HTTP URL."""
    try:
        mapping = json.loads(os.environ.get(SECRET_URIS) or "{}")
    except ValueError:
        mapping = None
    if not isinstance(mapping, dict):
        raise CannotJudgeError(f"{SECRET_URIS} is not a JSON object.", example)
    for uri in wanted:
        if not re.match(r"(https?|file)://", str(mapping.get(uri))):
            raise CannotJudgeError(f"The game needs {uri}, and {SECRET_URIS} gives no URI for it.", example)
    return {uri: mapping[uri] for uri in wanted}


def secret_watchlist(secrets: Mapping[str, str], tokens: Sequence[str] = ()) -> Watchlist:
    watchlist = Watchlist()
    for slot, token in enumerate(tokens):
        watchlist.add(Watched("token", f"token {slot}", token.encode(), slot))
    for name, value in secrets.items():
        # The path of a local secret file is no secret; a URL that serves one is.
        if not value.startswith("file://"):
            watchlist.add(Watched("secret", f"secret {name}", value.encode(errors="surrogateescape")))
    return watchlist


def server_env(manifest: Manifest, listener: Listener, secret_uris: Mapping[str, str]) -> dict[str, str]:
    declared = {name: secret_uris.get(value, value) for name, value in manifest.game.runnable.env.items()}
    return declared | {"COGAME_HOST": listener.bind, "COGAME_PORT": str(listener.port)}


def identity_env(manifest: Manifest, episode_id: str) -> dict[str, str]:
    runnable = manifest.game.runnable
    commit = re.search(r"\b[0-9a-f]{40}\b", runnable.source_url or "")
    return {
        "COWORLD_EPISODE_ID": episode_id,
        "COWORLD_GAME_VERSION": manifest.game.version or "",
        "COWORLD_SOURCE_REVISION": commit[0] if commit else runnable.source_url or runnable.image,
    }


def has_model_enabled(env: Mapping[str, str]) -> bool:
    return env.get(FLAG) == "true"


def with_sidecar(env: Mapping[str, str], endpoint: str) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if name not in SIDECAR_VARIABLES}
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"), "sidecar")
    routes = {"COWORLD_LLM_ENDPOINT": endpoint, "ANTHROPIC_BASE_URL": endpoint, "OPENAI_BASE_URL": f"{endpoint}/v1"}
    return kept | routes | keys | {FLAG: "true"}


def extra_ports(env: Mapping[str, str], *, as_declared: bool) -> dict[int, int]:
    """Map each extra container port to a loopback port. Episodes side by side cannot share the declared ones."""
    ports: dict[int, int] = {}
    for entry in filter(None, (part.strip() for part in env.get(_EXTRA_PORTS, "").split(","))):
        match = _PORT_ENTRY.fullmatch(entry)
        inner, outer = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
        if not 0 < inner < 65536 or outer > 65535:
            raise StartError(f"{_EXTRA_PORTS} has {entry!r}, which is not CONTAINER_PORT[:HOST_PORT]")
        if inner == GAME_PORT or inner in ports or (outer and outer in ports.values()):
            raise StartError(f"{_EXTRA_PORTS} uses a port twice in {entry!r}")
        ports[inner] = outer
    return {inner: outer if outer and as_declared else _free_port() for inner, outer in ports.items()}


def extra_ports_env(ports: Mapping[int, int]) -> dict[str, str]:
    if not ports:
        return {}
    described = {str(inner): {"host": LOOPBACK, "port": outer} for inner, outer in ports.items()}
    by_port = {f"COWORLD_LOCAL_PORT_{inner}": f"{LOOPBACK}:{outer}" for inner, outer in ports.items()}
    return by_port | {"COWORLD_LOCAL_PORTS_JSON": json.dumps(described, separators=(",", ":"))}


def limits_for(runnable: Runnable | Player, *, official: bool, is_game: bool) -> Limits:
    """The official runner makes requests hard limits; hosted binds only a game's declared memory limit."""
    resources = runnable.resources
    requests = resources.requests if resources else None
    declared = resources.limits if resources else None
    cpu_limit, memory_limit = (declared.cpu, declared.memory) if declared else (None, None)
    cpu_request, memory_request = (requests.cpu, requests.memory) if requests else (None, None)
    try:
        cpu = cpu_limit or ((cpu_request or "1") if official else None)
        cpus = cpu_cores(cpu) if cpu else None
        requested = memory_bytes(memory_request) if memory_request else _OFFICIAL_MEMORY
        if memory_limit and (official or is_game):
            memory = memory_bytes(memory_limit)
        else:
            memory = requested if official else max(_GENEROUS_MEMORY, 2 * requested)
    except ValueError as error:
        raise StartError(f"its resources cannot be applied: {error}") from None
    return Limits(cpus, max(memory, _SMALLEST_MEMORY), bool(memory_limit and is_game), bool(requests and requests.gpu))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
