"""Sends a study's batches to a Dask cluster. No other module imports Dask on this machine."""

import asyncio
import contextlib
import copy
import logging
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Self

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError

from coworld_author.commands.balancing import worker
from coworld_author.commands.balancing.kit import Kit
from coworld_author.commands.balancing.stage import Played
from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.study import Match, Row
from coworld_author.harness.events import Events
from coworld_author.manifest.text import counted, printable, shortened
from coworld_author.runtimes.registry import backend_named

_CONNECTING_SECONDS = 10
_COUNTING_SECONDS = 1.0
_MOST_TRIES = 20
_GO_ON = "Mend it, or take it out of the cluster."


class Cluster:
    def __init__(self, client: Any, address: str, events: Events, deadline: float) -> None:
        self._client, self._address, self._events, self._deadline = client, address, events, deadline
        self._threads: int | None = None
        self._counted_at, self.had_workers = 0.0, False
        self._transfers: dict[tuple[str, str], asyncio.Task[None]] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def joined(cls, address: str, events: Events, deadline: float) -> AsyncIterator[Self]:
        # Dask would print a traceback for what we put into words.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            client = await Client(address, asynchronous=True, set_as_default=False, timeout=_CONNECTING_SECONDS)
        except (OSError, ValueError, RuntimeError):
            message = f"No Dask scheduler answers at {address}."
            raise CannotJudgeError(message, "Start one with `dask scheduler`, or correct the address.") from None
        cluster = cls(client, address, events, deadline)
        try:
            yield cluster
        finally:
            for transfer in cluster._transfers.values():
                transfer.cancel()
            await asyncio.gather(*cluster._transfers.values(), return_exceptions=True)
            with contextlib.suppress(OSError):
                await asyncio.wait_for(client.close(), _CONNECTING_SECONDS)

    def given(self, kit: Kit) -> Self:
        # As a task's result it can be made again, whereas scattered data is lost with the workers that hold it.
        self._kit, self._shared_kit = kit, self._client.submit(copy.copy, kit, pure=False)
        return self

    async def has_room(self, in_play: int, match: Match) -> bool:
        if time.monotonic() - self._counted_at > _COUNTING_SECONDS:
            with self._while_connected():
                threads = await asyncio.wait_for(self._client.nthreads(), _CONNECTING_SECONDS)
            if sum(threads.values()) != self._threads:
                self._events.say(f"Playing on {counted(len(threads), 'worker')}" if threads else "Waiting for a worker")
            self._threads, self._counted_at = sum(threads.values()), time.monotonic()
            self.had_workers |= bool(threads)
        # Some are queued, so that no thread waits for us.
        return in_play < 1.5 * (self._threads or 0)

    async def play(self, match: Match, indices: Sequence[int]) -> list[Played]:
        """Dask plays a lost worker's batch elsewhere. Its rows come back here once, whoever played them."""
        for _ in range(_MOST_TRIES):
            with self._while_connected(), contextlib.suppress(KilledWorker):
                reply = await self._ask(match, indices)
                if reply.trouble:
                    raise CannotJudgeError(printable(f"The worker {reply.worker} cannot play. {reply.trouble}"), _GO_ON)
                if not reply.lacks:
                    return [Played(Row.model_validate_json(row)) for row in reply.rows]
                for image_id in reply.lacks:
                    await self._provide(reply.worker, image_id)
        raise CannotJudgeError(
            f"No worker lived to finish episode {match.episode_name(indices[0])}.", "See their logs."
        )

    async def _ask(self, match: Match, indices: Sequence[int]) -> worker.Reply:
        seconds = self._deadline - time.monotonic()
        future = self._client.submit(worker.play_batch, self._shared_kit, match.name, indices, seconds, pure=False)
        try:
            reply: worker.Reply = await future
        except (KilledWorker, FutureCancelledError, OSError):
            raise
        except Exception as error:  # Whatever another machine raises, such as for a module that it lacks.
            cause = shortened(printable(f"{type(error).__name__}: {error}"), 300)
            remedy = f"The scheduler and every worker need coworld-author[dask] {self._kit.version}, on one Python."
            raise CannotJudgeError(f"The cluster could not play a batch ({cause}).", remedy) from None
        finally:
            future.release()
        return reply

    @contextlib.contextmanager
    def _while_connected(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except (OSError, FutureCancelledError):
            raise CannotJudgeError(f"The scheduler at {self._address} stopped answering.", "Start it again.") from None

    async def _provide(self, address: str, image_id: str) -> None:
        """Batches that find the same image lacking wait for one transfer."""
        key = address, image_id
        if key not in self._transfers:
            self._transfers[key] = asyncio.create_task(self._send(address, image_id))
        await asyncio.shield(self._transfers[key])

    async def _send(self, address: str, image_id: str) -> None:
        self._events.say(f"Sending the image {image_id.removeprefix('sha256:')[:12]} to {address}")
        transfer, runtime = uuid.uuid4().hex, self._kit.runtime
        with contextlib.closing(backend_named(runtime)()) as backend:
            parts = backend.export_image(image_id)
            try:
                while part := await asyncio.to_thread(next, parts, b""):
                    await self._client.run(worker.receive_part, transfer, part, workers=[address])
                troubles = await self._client.run(worker.load_image, transfer, runtime, image_id, workers=[address])
            except (OSError, KeyError):
                return  # The worker has gone, and the batch goes to another.
        if trouble := troubles[address]:
            raise CannotJudgeError(printable(f"The worker {address} cannot take an image. {trouble}"), _GO_ON)
