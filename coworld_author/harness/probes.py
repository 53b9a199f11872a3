"""Questions put to a running game's routes, and the spectator that watches `/global`."""

import asyncio
import contextlib
import http.client
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, ConnectionClosedOK, InvalidStatus, WebSocketException

from coworld_author.evidence.episode import GLOBAL_FRAMES, Frame
from coworld_author.evidence.episode_record import EpisodeRecord, Probe
from coworld_author.harness.supervisor import POLL_SECONDS, Supervisor
from coworld_author.runtimes.interface import LOOPBACK

if TYPE_CHECKING:
    from coworld_author.harness.live import LiveEpisode

SOCKET_ERRORS = (OSError, WebSocketException, EOFError)
PONG_SECONDS = 2.0
FIRST_FRAME_SECONDS = 10.0
LOBBY_FRAME_SECONDS = 3.0
TIMED_OUT = "timed out"

# These two and the waits above are the official runner's, which are hosted's too.
_HEALTH_SECONDS = 1.0
_ANSWER_SECONDS = 5.0
_REFUSAL_SECONDS = 2.0
_WELCOME_SECONDS = 0.5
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

    def as_probe(self, ok: bool | None, at: float) -> Probe:
        return Probe(ok=ok, detail=self.describe(), at=at, status=self.status)


async def get(port: int | None, path: str, seconds: float = _ANSWER_SECONDS) -> Reply:
    def request() -> Reply:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=seconds)) as connection:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                return Reply(response.status, response.read(_PAGE_BYTES))
            except TimeoutError:
                return Reply(None, error=f"{TIMED_OUT} after {seconds:g} s, which is all that the platform waits")
            except (OSError, http.client.HTTPException) as error:
                return Reply(None, error=describe_error(error))

    return await asyncio.to_thread(request) if port else Reply(None, error="no port is published")


def open_socket(port: int | None, path: str, host: str = LOOPBACK, **options: Any) -> connect:
    defaults = {"proxy": None, "ping_interval": None, "close_timeout": 0.5, "max_size": _LARGEST_MESSAGE}
    return connect(
        f"ws://{host}:{port or 1}{path}", **{**defaults, "max_queue": 2, "open_timeout": _ANSWER_SECONDS, **options}
    )


def player_path(route: str, slot: int, token: str) -> str:
    return f"{route}?slot={slot}&token={token}"


def describe_error(error: BaseException) -> str:
    if isinstance(error, InvalidStatus):
        return f"HTTP {error.response.status_code}"
    if isinstance(error, ConnectionClosed):
        return f"closed with code {error.rcvd.code}" if error.rcvd else "closed with no close frame"
    if isinstance(error, TimeoutError):
        return TIMED_OUT
    if isinstance(error, ConnectionError):
        return "nothing is listening, or it hung up"
    return str(error) or type(error).__name__


async def wait_until_ready(
    live: Supervisor, port: int | None, path: str, seconds: float, give_up: Callable[[], object]
) -> Probe:
    """Ask until the answer is 200. `ok` is None when `give_up` came true first."""
    began = live.now()
    while True:
        reply = await get(port, path, _HEALTH_SECONDS)
        if reply.status == 200:
            return reply.as_probe(True, live.now())
        if give_up() or live.now() - began > seconds:
            return reply.as_probe(None if give_up() else False, live.now())
        await asyncio.sleep(min(0.25, POLL_SECONDS + (live.now() - began) / 100))


async def load_page(live: Supervisor, port: int | None, path: str, viewer: int | None = None) -> Probe:
    reply = await get(port, path)
    live.watchlist.scan(reply.body, "page", viewer, live.now())
    return reply.as_probe(reply.status is not None and 200 <= reply.status < 300, live.now())


async def probe_routes(live: "LiveEpisode", port: int | None) -> bool:
    """Ask what the official runner asks before it seats anybody. False if a wrong token has taken a seat."""
    questions = {"global-page": load_page(live, port, "/client/global")}
    if not live.context.manifest.game_hosted:
        questions["player-page"] = load_page(live, port, player_path("/client/player", 0, live.tokens[0]), 0)
        questions["bad-token"] = try_bad_token(live, port)
    live.record.probes.update(zip(questions, await asyncio.gather(*questions.values()), strict=True))
    intruder = live.record.probes.get("bad-token")
    return not (intruder and intruder.status == 101 and not intruder.ok)


async def try_bad_token(live: Supervisor, port: int | None) -> Probe:
    """The official rule: 401, 403, a broken handshake, or a close before any message."""
    status: int | None = None
    ok, detail = False, f"was accepted, and the socket stayed open for {_REFUSAL_SECONDS:g} s"
    try:
        async with open_socket(port, player_path("/player", 0, secrets.token_urlsafe(16))) as socket:
            status = socket.response.status_code if socket.response else None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(socket.recv(), _REFUSAL_SECONDS)
                detail = "was accepted, and the game sent it a message"
    except InvalidStatus as error:
        status = error.response.status_code
        ok, detail = status in (401, 403), f"got {describe_error(error)}"
    except TimeoutError:
        detail = f"got no answer to its handshake ({TIMED_OUT})"
    except SOCKET_ERRORS as error:
        ok, detail = True, f"was refused ({describe_error(error)})"
    return Probe(ok=ok, detail=detail, at=live.now(), status=status)


async def try_door(live: Supervisor, port: int | None, slot: int, token: str) -> Probe:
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
        return Probe(ok=None, detail="the handshake got no answer", at=live.now())
    except SOCKET_ERRORS as error:
        # A refusal may give its reason first. More than that is a short game, played to its end.
        if later < _FRAMES_OF_A_REFUSAL:
            return Probe(ok=True, detail=describe_error(error), at=live.now())
    shown = live.watchlist.redact(first or b"")[:2000].decode(errors="replace")
    return Probe(ok=False, detail=shown, at=live.now())


async def try_valid_token(live: "LiveEpisode", port: int | None) -> Probe:
    """`ok` when seat 0 is let in. A close with an error code, or with nothing said, is a refusal too."""
    heard, asked_at = False, live.now()
    try:
        async with open_socket(port, player_path("/player", 0, live.tokens[0])) as socket:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_WELCOME_SECONDS):
                    while True:
                        await socket.recv(decode=False)
                        heard = True
    except TimeoutError:
        return Probe(ok=None, detail="the handshake got no answer", at=asked_at)
    except SOCKET_ERRORS as error:
        if not (heard and isinstance(error, ConnectionClosedOK)):
            return Probe(ok=False, detail=describe_error(error), at=asked_at)
    return Probe(ok=True, detail="was let in", at=asked_at)


async def look_and_leave(live: Supervisor, record: EpisodeRecord, port: int | None) -> None:
    """The platform's own viewer: it hangs up once it has a frame and the players have been started."""
    with contextlib.suppress(*SOCKET_ERRORS):
        async with open_socket(port, "/global") as socket:
            await socket.recv(decode=False)
            while record.seated_at is None:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(socket.recv(decode=False), POLL_SECONDS)
            record.viewer_left_at = live.now()


async def ping(live: Supervisor, socket: ClientConnection, seconds: float = PONG_SECONDS) -> Probe:
    try:
        await asyncio.wait_for(await socket.ping(secrets.token_bytes(8)), seconds)
    except TimeoutError:
        return Probe(ok=False, detail=f"no pong with the ping's payload came within {seconds:g} s", at=live.now())
    except SOCKET_ERRORS:
        return Probe(ok=None, detail="the socket closed before a pong could come", at=live.now())
    return Probe(ok=True, detail="answered", at=live.now())


class Spectator:
    def __init__(self, live: Supervisor, record: EpisodeRecord, port: int | None, *, pings: bool) -> None:
        self._live, self._probes = live, record.probes
        self._recorder = live.recording(GLOBAL_FRAMES, "global")
        self.traffic = record.spectator = self._recorder.traffic
        self._task = live.spawn(self._watch(port, pings))

    @property
    def answered(self) -> bool:
        """Whether the handshake is over, either way."""
        return self.traffic.connected_at is not None or self._task.done()

    @property
    def gone(self) -> bool:
        return self._task.done()

    def leave(self) -> None:
        self._task.cancel()

    async def _watch(self, port: int | None, pings: bool) -> None:
        live, traffic = self._live, self.traffic
        try:
            async with open_socket(port, "/global") as socket:
                traffic.connected_at = live.now()
                if pings:
                    live.spawn(self._ping(socket))
                while True:
                    self._note(await socket.recv())
        except SOCKET_ERRORS as error:
            traffic.closed_at, traffic.closed_by = live.now(), "game"
            if isinstance(error, ConnectionClosed) and error.sent and error.sent.code == 1009:
                traffic.closed_by, traffic.largest_frame = "harness", _LARGEST_MESSAGE
                self._probes.setdefault("global-frame", Probe(ok=True, detail="sent a huge frame", at=live.now()))
            what = "refused the connection" if traffic.connected_at is None else "ended before its first frame"
            detail = f"{what} ({describe_error(error)})"
            self._probes.setdefault("global-frame", Probe(ok=False, detail=detail, at=live.now()))

    async def _ping(self, socket: ClientConnection) -> None:
        self._probes["global-pong"] = await ping(self._live, socket)

    def _note(self, message: str | bytes) -> None:
        now = self._live.now()
        data = message.encode() if isinstance(message, str) else message
        self._recorder.scan(data, now)
        self._recorder.record(Frame(now, "game", "text" if isinstance(message, str) else "binary", len(data), data))
        self._live.note_frame(data)
        detail = "sent a frame" if data else "sent an empty message first, which the platform refuses"
        self._probes.setdefault("global-frame", Probe(ok=bool(data), detail=detail, at=now, status=101))
