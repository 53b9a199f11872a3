"""Serves a static viewer and one replay on loopback, as the platform does."""

import asyncio
import contextlib
import gzip
import html
import io
import mimetypes
import re
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, Self
from urllib.parse import urlencode

from aiohttp import get_payload, web

from coworld_author.evidence.browser import ReplayOrigin
from coworld_author.harness.services import serving
from coworld_author.runtimes.interface import LOOPBACK

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob: https:; font-src 'self' data:; connect-src 'self' https: http:; "
    "media-src 'self' blob:; worker-src 'self' blob:; frame-src 'self'"
)

# Only a name: the browser is handed the bytes, and no request leaves it.
_PUBLIC_BUCKET = "https://softmax-public.s3.amazonaws.com"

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
_COMPRESSED_STARTS = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")


class ViewerHost:
    """Two origins: `url` is the embedding page, and the bundle has the other. `origin` says where the replay is.

    `compress` is the manifest's `replay_compression: "gzip"`. Files are read for each request, so a rebuilt bundle
    shows on reload.
    """

    def __init__(
        self,
        bundle: Path,
        replay: Path | bytes,
        *,
        compress: bool = False,
        delay: float = 0.0,
        origin: ReplayOrigin = "other",
    ) -> None:
        self._bundle, self._replay, self._compress, self._delay = bundle.resolve(), replay, compress, delay
        self._origin = origin
        self.replay_was_served = False
        self._prefix = f"/v2/coworlds/replays/static/{secrets.token_hex(6)}/"
        self._replay_path = f"/replays/{secrets.token_hex(6)}.replay"

    async def __aenter__(self) -> Self:
        outer, inner = web.Application(), web.Application()
        outer.add_routes([web.get("/", self._embedder)])
        inner.add_routes([web.get(self._prefix + "{name:.+}", self._bundle_file)])
        (inner if self._origin == "own" else outer).add_routes([web.get(self._replay_path, self._replay_file)])
        async with contextlib.AsyncExitStack() as servers:
            ports = [await servers.enter_async_context(serving(app, LOOPBACK)) for app in (outer, inner)]
            self._servers = servers.pop_all()
        self.origins = [f"http://{LOOPBACK}:{port}" for port in ports]
        self.url = f"{self.origins[0]}/"
        places = {"other": self.origins[0], "own": self.origins[1], "bucket": _PUBLIC_BUCKET}
        self.replay_url = places[self._origin] + self._replay_path
        self.bundle_url = self.origins[1] + self._prefix
        self.viewer_url = f"{self.bundle_url}index.html?v=2#{urlencode({'replay': self.replay_url})}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._servers.aclose()

    async def _embedder(self, request: web.Request) -> web.Response:
        return _reply(io.BytesIO(_EMBEDDER.format(html.escape(self.viewer_url)).encode()), "text/html", {})

    async def _replay_file(self, request: web.Request) -> web.Response:
        await asyncio.sleep(self._delay)
        with contextlib.suppress(OSError):
            body = await asyncio.to_thread(self._public_replay)
            self.replay_was_served = True
            return _reply(body, "application/octet-stream", {"Access-Control-Allow-Origin": "*"})
        raise web.HTTPNotFound

    def read_replay(self) -> bytes:
        with self._public_replay() as stream:
            return stream.read()

    def _public_replay(self) -> BinaryIO:
        stream = io.BytesIO(self._replay) if isinstance(self._replay, bytes) else self._replay.open("rb")
        # A replay that the game compressed itself is not compressed again.
        if not self._compress or stream.read(2) in _COMPRESSED_STARTS:
            stream.seek(0)
            return stream
        packed = io.BytesIO()
        with stream, gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as packer:
            stream.seek(0)
            shutil.copyfileobj(stream, packer)
        packed.seek(0)
        return packed

    async def _bundle_file(self, request: web.Request) -> web.Response:
        try:
            file = (self._bundle / request.match_info["name"]).resolve()
            if not (file.is_relative_to(self._bundle) and file.is_file()):
                raise web.HTTPNotFound
            is_page = file == self._bundle / "index.html"
            body = io.BytesIO(_bootstrapped(file.read_bytes())) if is_page else file.open("rb")
        except (OSError, ValueError):
            raise web.HTTPNotFound from None
        kind = _TYPES.get(file.suffix) or mimetypes.guess_type(f"file{file.suffix}")[0] or "application/octet-stream"
        headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "X-Content-Type-Options": "nosniff"}
        return _reply(body, kind, headers)


def _reply(body: BinaryIO, kind: str, headers: Mapping[str, str]) -> web.Response:
    """Not a `FileResponse`, which would send `x.gz` in place of `x` when a bundle holds both."""
    return web.Response(
        body=get_payload(body, disposition=None),
        content_type=kind,
        charset="utf-8" if kind.startswith("text/") else None,
        headers={"Cache-Control": "no-store", **headers},
    )


def _bootstrapped(page: bytes) -> bytes:
    preamble = _PREAMBLE.match(page)
    assert preamble
    return preamble[0] + _COPY_FRAGMENT + page[preamble.end() :]
