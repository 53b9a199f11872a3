"""Questions put to a running game's routes."""

import asyncio
import contextlib
import http.client
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from coworld_author.episodes.stage import POLL_SECONDS, Stage
from coworld_author.evidence.episode_record import Probe
from coworld_author.runtimes.interface import LOOPBACK

SOCKET_ERRORS = (OSError, WebSocketException, EOFError)
PONG_SECONDS = 2.0
FIRST_FRAME_SECONDS = 10.0

_REFUSAL_SECONDS = 2.0
_FRAMES_OF_A_REFUSAL = 2
_PAGE_BYTES = 4 * 2**20
_LARGEST_MESSAGE = 32 * 2**20


@dataclass(frozen=True)
class Reply:
    status: int | None
    body: bytes = b""
    error: str = ""

    def describe(self) -> str:
        return f"answered {self.status}" if self.status else f"gave no answer ({self.error})"


async def get(port: int | None, path: str, seconds: float = 10) -> Reply:
    def request() -> Reply:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=seconds)) as connection:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                return Reply(response.status, response.read(_PAGE_BYTES))
            except (OSError, http.client.HTTPException) as error:
                return Reply(None, error=describe_error(error))

    return await asyncio.to_thread(request) if port else Reply(None, error="no port is published")


def open_socket(port: int | None, path: str, host: str = LOOPBACK, **options: Any) -> connect:
    defaults = {"proxy": None, "ping_interval": None, "close_timeout": 0.5, "max_size": _LARGEST_MESSAGE}
    return connect(f"ws://{host}:{port or 1}{path}", **{**defaults, "max_queue": 2, **options})


def player_path(route: str, slot: int, token: str) -> str:
    return f"{route}?slot={slot}&token={token}"


def describe_error(error: BaseException) -> str:
    if isinstance(error, InvalidStatus):
        return f"HTTP {error.response.status_code}"
    if isinstance(error, ConnectionClosed):
        return f"closed with code {error.rcvd.code}" if error.rcvd else "closed with no close frame"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ConnectionError):
        return "nothing is listening, or it hung up"
    return str(error) or type(error).__name__


async def wait_until_ready(
    stage: Stage, port: int | None, path: str, seconds: float, give_up: Callable[[], object]
) -> Probe:
    """Ask until the answer is 200. `ok` is None when `give_up` came true first."""
    began = stage.now()
    while True:
        reply = await get(port, path, min(5, seconds))
        if reply.status == 200:
            return Probe(ok=True, detail="answered 200", at=stage.now())
        if give_up() or stage.now() - began > seconds:
            return Probe(ok=None if give_up() else False, detail=reply.describe(), at=stage.now())
        await asyncio.sleep(min(0.25, POLL_SECONDS + (stage.now() - began) / 100))


async def load_page(stage: Stage, port: int | None, path: str, viewer: int | None = None) -> Probe:
    reply = await get(port, path)
    stage.watchlist.scan(reply.body, "page", viewer, stage.now())
    return Probe(ok=reply.status is not None and 200 <= reply.status < 300, detail=reply.describe(), at=stage.now())


async def try_bad_token(stage: Stage, port: int | None) -> Probe:
    """The official rule: 401, 403, a broken handshake, or a close before any message."""
    ok, detail = False, f"was accepted, and the socket stayed open for {_REFUSAL_SECONDS:g} s"
    try:
        async with open_socket(port, player_path("/player", 0, secrets.token_urlsafe(16))) as socket:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(socket.recv(), _REFUSAL_SECONDS)
                detail = "was accepted, and the game sent it a message"
    except InvalidStatus as error:
        ok, detail = error.response.status_code in (401, 403), f"got {describe_error(error)}"
    except TimeoutError:
        detail = "got no answer to its handshake"
    except SOCKET_ERRORS as error:
        ok, detail = True, f"was refused ({describe_error(error)})"
    return Probe(ok=ok, detail=detail, at=stage.now())


async def try_door(stage: Stage, port: int | None, slot: int, token: str) -> Probe:
    """`ok` when the game keeps this pair out. If it does not, `detail` is the first frame that it sent."""
    first: bytes | None = None
    later = 0
    try:
        async with open_socket(port, player_path("/player", slot, token)) as socket:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_REFUSAL_SECONDS):
                    first = await socket.recv(decode=False)
                    while True:
                        await socket.recv(decode=False)
                        later += 1
    except TimeoutError:
        return Probe(ok=None, detail="the handshake got no answer", at=stage.now())
    except SOCKET_ERRORS as error:
        # A refusal may give its reason first. More than that is a short game, played to its end.
        if later < _FRAMES_OF_A_REFUSAL:
            return Probe(ok=True, detail=describe_error(error), at=stage.now())
    shown = stage.watchlist.redact(first or b"")[:2000].decode(errors="replace")
    return Probe(ok=False, detail=shown, at=stage.now())


async def ping(stage: Stage, socket: ClientConnection, seconds: float = PONG_SECONDS) -> Probe:
    try:
        await asyncio.wait_for(await socket.ping(secrets.token_bytes(8)), seconds)
    except TimeoutError:
        return Probe(ok=False, detail=f"no pong with the ping's payload came within {seconds:g} s", at=stage.now())
    except SOCKET_ERRORS:
        return Probe(ok=None, detail="the socket closed before a pong could come", at=stage.now())
    return Probe(ok=True, detail="answered", at=stage.now())
