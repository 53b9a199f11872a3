"""The hosted HTTP services that an episode may call: the model route, artifact upload and replay download."""

import contextlib
import json
import re
import secrets
import shutil
import socketserver
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from coworld_author.evidence.episode import ARTIFACT_LIMIT, REPLAY, seat_artifact
from coworld_author.runtimes.interface import Runtime

_THROTTLED = json.dumps({"type": "error", "error": {"type": "rate_limit_error", "message": "Rate limited"}}).encode()


class Services(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, runtime: Runtime, folder: Path) -> None:
        super().__init__((runtime.harness_bind, 0), _Handler)
        self.folder = folder
        self.key = secrets.token_hex(8)
        self.model_calls: Counter[str] = Counter()
        self.uploads: dict[int, int] = {}
        """The size of each seat's last artifact, kept or not."""
        self._origin = f"http://{runtime.harness_host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def model_url(self, slot: int | None) -> str:
        return f"{self._origin}/model/{'game' if slot is None else f'seat-{slot}'}"

    def artifact_url(self, slot: int) -> str:
        return f"{self._origin}/{self.key}/{seat_artifact(slot)}"

    def replay_url(self) -> str:
        return f"{self._origin}/{self.key}/episode.replay"

    def close(self) -> None:
        """Blocks for a moment."""
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A caller that hangs up is not our fault to print."""


class _Handler(BaseHTTPRequestHandler):
    server: Services
    protocol_version = "HTTP/1.1"
    timeout = 30

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet."""

    def do_GET(self) -> None:
        if self.path != f"/{self.server.key}/episode.replay":
            return self.do_POST()
        replay = self.server.folder / REPLAY
        self._begin(200, replay.stat().st_size, "application/octet-stream")
        with replay.open("rb") as stream:
            return shutil.copyfileobj(stream, self.wfile)

    def do_POST(self) -> None:
        for _ in self._body():
            pass
        caller = re.match(r"/model/(game|seat-\d+)", self.path)
        self.server.model_calls[caller[1].replace("-", " ") if caller else "an unknown caller"] += 1
        self._begin(429, len(_THROTTLED), "application/json")
        self.wfile.write(_THROTTLED)

    def do_PUT(self) -> None:
        target = re.fullmatch(rf"/{self.server.key}/policy_artifact_(\d{{1,4}})\.zip", self.path)
        if not target:
            return self.do_POST()
        slot, size = int(target[1]), 0
        with (self.server.folder / seat_artifact(slot)).open("wb") as artifact:
            for chunk in self._body():
                size += len(chunk)
                if size <= ARTIFACT_LIMIT:
                    artifact.write(chunk)
        self.server.uploads[slot] = size
        return self._begin(200 if size <= ARTIFACT_LIMIT else 413, 0, "text/plain")

    def _begin(self, status: int, length: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def _body(self) -> Iterator[bytes]:
        with contextlib.suppress(ValueError):
            if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
                yield from self._exactly(int(self.headers.get("Content-Length") or 0))
                return
            while size := int(self.rfile.readline(100).partition(b";")[0], 16):
                yield from self._exactly(size)
                self.rfile.readline(2)
            self.rfile.readline(2)

    def _exactly(self, size: int) -> Iterator[bytes]:
        while size > 0 and (chunk := self.rfile.read(min(size, 1 << 16))):
            size -= len(chunk)
            yield chunk
