"""The hosted HTTP services that an episode may call: artifact upload and replay download."""

import contextlib
import logging
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from coworld_author.evidence.episode import ARTIFACT_LIMIT, REPLAY, seat_artifact
from coworld_author.runtimes.interface import Runtime

# A caller that hangs up, or speaks no HTTP, is not our fault to print.
_SILENT = logging.Logger(__name__, logging.CRITICAL)


@contextlib.asynccontextmanager
async def serving(app: web.Application, host: str, *, cancel_on_hang_up: bool = False) -> AsyncIterator[int]:
    """Serve an application on a free port, which is yielded."""
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=_SILENT,
        shutdown_timeout=0.1,
        auto_decompress=False,
        handler_cancellation=cancel_on_hang_up,
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, 0).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


class Services:
    def __init__(self, folder: Path) -> None:
        self._folder, self._key, self._origin = folder, secrets.token_hex(8), ""
        self.uploads: dict[int, int] = {}
        """The size of each seat's artifact."""
        self.refusals: dict[int, int] = {}
        """The HTTP status of each seat's last upload, if that was refused."""
        self._uploading: set[int] = set()

    @contextlib.asynccontextmanager
    async def serve(self, runtime: Runtime) -> AsyncIterator["Services"]:
        app = web.Application()
        app.router.add_get(f"/{self._key}/episode.replay", self._send_replay)
        app.router.add_route("*", rf"/{self._key}/policy_artifact_{{slot:\d{{1,4}}}}.zip", self._answer_upload)
        async with serving(app, runtime.harness_bind) as port:
            self._origin = f"http://{runtime.harness_host}:{port}"
            yield self

    def artifact_url(self, slot: int) -> str:
        return f"{self._origin}/{self._key}/{seat_artifact(slot)}"

    def replay_url(self) -> str:
        return f"{self._origin}/{self._key}/episode.replay"

    async def _send_replay(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(self._folder / REPLAY)

    async def _answer_upload(self, request: web.Request) -> web.StreamResponse:
        """Answer as the platform's worker does. An upload that it refuses leaves the earlier one in place."""
        slot = int(request.match_info["slot"])
        if request.method != "PUT":
            status = 501
        elif request.content_length is None:
            status = 411
        elif request.content_length > ARTIFACT_LIMIT:
            status = 413
        elif slot in self._uploading:
            return web.Response(status=409)
        else:
            await self._keep_artifact(slot, request)
            self.refusals.pop(slot, None)
            return web.Response(status=201)
        if request.method in ("PUT", "POST"):
            self.refusals[slot] = status
        return web.Response(status=status)

    async def _keep_artifact(self, slot: int, request: web.Request) -> None:
        self._uploading.add(slot)
        try:
            with tempfile.TemporaryFile(dir=self._folder) as body:
                async for chunk in request.content.iter_any():
                    body.write(chunk)
                self.uploads[slot] = body.tell()
                body.seek(0)
                with (self._folder / seat_artifact(slot)).open("wb") as artifact:
                    shutil.copyfileobj(body, artifact)
        finally:
            self._uploading.remove(slot)
