"""Serves a static viewer and one replay on loopback, as the platform does."""

import gzip
import html
import io
import mimetypes
import re
import secrets
import shutil
import socketserver
import threading
import time
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import BinaryIO, Self
from urllib.parse import unquote, urlencode, urlsplit

from coworld_author.runtimes.interface import LOOPBACK

CONTENT_SECURITY_POLICY = "; ".join(
    f"{directive} {sources}"
    for directive, sources in {
        "default-src": "'none'",
        "script-src": "'self' 'unsafe-inline' 'wasm-unsafe-eval'",
        "style-src": "'self' 'unsafe-inline'",
        "img-src": "'self' data: blob: https:",
        "font-src": "'self' data:",
        "connect-src": "'self' https: http:",
        "media-src": "'self' blob:",
        "worker-src": "'self' blob:",
        "frame-src": "'self'",
    }.items()
)

_COPY_FRAGMENT = (
    b"<script>{const url = new URL(location.href), replay = new URLSearchParams(url.hash.slice(1)).get('replay');"
    b"if (replay) { url.searchParams.set('replay', replay); history.replaceState(null, '', url); }}</script>"
)
# A script before the doctype would put the page in quirks mode.
_PREAMBLE = re.compile(
    rb"(\xef\xbb\xbf)?(\s|<!--.*?-->|<\?xml[^>]*>|<!doctype[^>]*>|<(html|head)\b[^>]*>)*", re.I | re.S
)
_EMBEDDER = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Replay</title><link rel="icon" href="data:,">
<meta name="viewport" content="width=device-width, initial-scale=1">
<iframe title="Replay" allow="fullscreen" style="position:fixed;inset:0;width:100%;height:100%;border:0" src="{}">
</iframe></html>"""
# The machine's own table may lack these, and with `nosniff` a wrong type is fatal.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm", ".css": "text/css"}


class ViewerHost:
    """Two origins: `url` is the embedding page, which also serves the replay; the bundle has the other to itself.

    `compress` is the manifest's `replay_compression: "gzip"`. `port` is that of `url`; 0 takes a free one, and a
    port in use raises `OSError`. Files are read for each request, so a rebuilt bundle shows on reload.
    """

    def __init__(
        self, bundle: Path, replay: Path | bytes, *, compress: bool = False, port: int = 0, delay: float = 0.0
    ) -> None:
        self._bundle, self._replay, self._compress, self._delay = bundle.resolve(), replay, compress, delay
        self._prefix = f"/v2/coworlds/replays/static/{secrets.token_hex(6)}/"
        self._replay_path = f"/replays/{secrets.token_hex(6)}.replay"
        self._outer = _Server(port, self._answer_outer)
        self._inner = _Server(0, self._answer_inner)
        self.origins = (self._outer.origin, self._inner.origin)
        self.url = f"{self._outer.origin}/"
        self.replay_url = self._outer.origin + self._replay_path
        self.bundle_url = self._inner.origin + self._prefix
        self.viewer_url = f"{self.bundle_url}index.html?v=2#{urlencode({'replay': self.replay_url})}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._outer.close()
        self._inner.close()

    def _answer_outer(self, request: "_Request", path: str) -> None:
        if path == "/":
            request.reply(io.BytesIO(_EMBEDDER.format(html.escape(self.viewer_url)).encode()), "text/html")
        elif path == self._replay_path:
            time.sleep(self._delay)
            request.reply(self._public_replay(), "application/octet-stream", {"Access-Control-Allow-Origin": "*"})
        else:
            request.send_error(404)

    def _public_replay(self) -> BinaryIO:
        stream = io.BytesIO(self._replay) if isinstance(self._replay, bytes) else self._replay.open("rb")
        # A replay that the game compressed itself is not compressed again.
        if not self._compress or _is_compressed(stream.read(2)):
            return stream
        packed = io.BytesIO()
        with stream, gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as packer:
            stream.seek(0)
            shutil.copyfileobj(stream, packer)
        return packed

    def _answer_inner(self, request: "_Request", path: str) -> None:
        file = (self._bundle / unquote(path.removeprefix(self._prefix))).resolve()
        if not (path.startswith(self._prefix) and file.is_relative_to(self._bundle) and file.is_file()):
            return request.send_error(404)
        body = io.BytesIO(_bootstrapped(file.read_bytes())) if file == self._bundle / "index.html" else file.open("rb")
        kind = _TYPES.get(file.suffix) or mimetypes.guess_type(f"file{file.suffix}")[0] or "application/octet-stream"
        headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "X-Content-Type-Options": "nosniff"}
        return request.reply(body, kind, headers)


def _is_compressed(start: bytes) -> bool:
    return start in (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")


def _bootstrapped(page: bytes) -> bytes:
    preamble = _PREAMBLE.match(page)
    assert preamble
    return preamble[0] + _COPY_FRAGMENT + page[preamble.end() :]


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, port: int, answer: Callable[["_Request", str], None]) -> None:
        super().__init__((LOOPBACK, port), _Request)
        self.answer = answer
        self.origin = f"http://{LOOPBACK}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A page that hangs up is not our fault to print."""


class _Request(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet."""

    def do_GET(self) -> None:
        try:
            self.server.answer(self, urlsplit(self.path).path)
        except (FileNotFoundError, PermissionError, ValueError):
            self.send_error(404)

    def do_HEAD(self) -> None:
        self.do_GET()

    def reply(self, body: BinaryIO, content_type: str, headers: Mapping[str, str] | None = None) -> None:
        with body:
            self.send_response(200)
            self.send_header("Content-Type", content_type + "; charset=utf-8" * content_type.startswith("text/"))
            self.send_header("Content-Length", str(body.seek(0, io.SEEK_END)))
            self.send_header("Cache-Control", "no-store")
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                body.seek(0)
                shutil.copyfileobj(body, self.wfile)
