"""Watches `/global` for a whole episode."""

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from coworld_author.episodes.probes import SOCKET_ERRORS, describe_error, open_socket, ping
from coworld_author.episodes.stage import Stage
from coworld_author.evidence.episode import GLOBAL_FRAMES
from coworld_author.evidence.episode_record import EpisodeRecord, Probe
from coworld_author.evidence.frames import Frame


class Spectator:
    def __init__(self, stage: Stage, record: EpisodeRecord, port: int | None, *, pings: bool) -> None:
        self._stage, self._probes = stage, record.probes
        self._recorder = stage.recording(GLOBAL_FRAMES, "global")
        self.traffic = record.spectator = self._recorder.traffic
        self._task = stage.spawn(self._watch(port, pings))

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
        stage, traffic = self._stage, self.traffic
        try:
            async with open_socket(port, "/global") as socket:
                traffic.connected_at = stage.now()
                if pings:
                    stage.spawn(self._ping(socket))
                while True:
                    self._note(await socket.recv())
        except SOCKET_ERRORS as error:
            traffic.closed_at, traffic.closed_by = stage.now(), "game"
            if isinstance(error, ConnectionClosed) and error.sent and error.sent.code == 1009:
                traffic.closed_by, traffic.largest_frame = "harness", 32 * 2**20
                self._probes.setdefault("global-frame", Probe(ok=True, detail="sent a huge frame", at=stage.now()))
            what = "refused the connection" if traffic.connected_at is None else "ended before its first frame"
            detail = f"{what} ({describe_error(error)})"
            self._probes.setdefault("global-frame", Probe(ok=False, detail=detail, at=stage.now()))

    async def _ping(self, socket: ClientConnection) -> None:
        self._probes["global-pong"] = await ping(self._stage, socket)

    def _note(self, message: str | bytes) -> None:
        now = self._stage.now()
        data = message.encode() if isinstance(message, str) else message
        self._recorder.scan(data, now)
        self._recorder.record(Frame(now, "game", "text" if isinstance(message, str) else "binary", len(data), data))
        self._stage.note_frame(data)
        if data:
            self._probes.setdefault("global-frame", Probe(ok=True, detail="sent a frame", at=now))
