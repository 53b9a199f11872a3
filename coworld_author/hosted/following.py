"""Follows Experience Requests until every child episode has ended and is on disk."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.hosted_record import Gap, HostedRecord, Reply, RequestRecord
from coworld_author.evidence.hosted_shapes import ACTIVE, TERMINAL, EvidenceState, RequestDetail, Row
from coworld_author.evidence.output import OutputFolder
from coworld_author.harness.events import Ended, Events, Planned
from coworld_author.hosted.client import Client, Query, route
from coworld_author.hosted.episodes import Download, already_here, episode_name
from coworld_author.hosted.logs import with_masked_error
from coworld_author.hosted.release import not_found

FIRST_POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 15.0
# Sealing is not confirmed to happen for every episode, so it is not waited for without end.
SEALING_SECONDS = 120.0
_LAGGING_READS = 5
NO_SECOND_CHARGE = "Run the same command again; it will not pay twice."


class PollDeadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._interval = FIRST_POLL_SECONDS

    @property
    def lasts(self) -> bool:
        return time.monotonic() < self._deadline

    async def pause(self) -> None:
        await asyncio.sleep(min(self._interval, self._deadline - time.monotonic()))
        self._interval = min(self._interval * 1.5, _LONGEST_POLL_SECONDS)

    @property
    def advice(self) -> str:
        if self.seconds:
            return f"Waited {self.seconds:g} s; the same command goes on from here."
        return "Add --wait, or run this again later."


@dataclass
class Following:
    client: Client
    output: OutputFolder
    evidence: Evidence
    hosted: HostedRecord
    events: Events
    deadline: PollDeadline
    jobs: int
    _taken: set[str] = field(default_factory=set)
    _ended_at: dict[str, float] = field(default_factory=dict)
    _said: dict[str, str] = field(default_factory=dict)

    async def follow(self, just_created: set[str]) -> int:
        """Return how many episodes are still pending at the deadline."""
        waiting = {request.id: 1 for request in self.hosted.requests}
        while True:
            for request in self.hosted.requests:
                if waiting[request.id]:
                    waiting[request.id] = await self._look(request, request.id in just_created)
            if not any(waiting.values()) or not self.deadline.lasts:
                return sum(waiting.values())
            await self.deadline.pause()

    async def _look(self, request: RequestRecord, just_created: bool) -> int:
        rows = await self._rows(request, just_created)
        detail = request.detail.read(RequestDetail)
        if isinstance(detail, Gap):
            return 0
        request.episodes, request.left_out, request.foreign, request.unread_rows = [], {}, {}, {}
        ended, waiting = self._sort(request, detail, rows)
        # The parent may turn `failed` while children still run, so its status only tells whether more will be listed.
        unlisted = 0 if detail.status in TERMINAL else max(detail.episode_count, 1) - len(rows)
        self._report(request, rows, detail)
        unsealed = await self._unsealed(request, {row.id for row, _ in ended})
        ready = [(row, reply) for row, reply in ended if row.id not in unsealed or not self._worth_waiting_for(row)]
        await self._download(ready, unsealed)
        return waiting + max(0, unlisted) + len(ended) - len(ready)

    async def _rows(self, request: RequestRecord, just_created: bool) -> list[Any]:
        path = route("v2", "experience-requests", request.id)
        reply = await self.client.get(path)
        for _ in range(_LAGGING_READS if just_created else 0):
            if reply.gap and reply.gap.kind == "absent":
                await self.deadline.pause()
                reply = await self.client.get(path)
        if reply.gap and just_created:
            raise CannotJudgeError(
                f"{request.id} was created, and cannot be read: {reply.gap.detail}.", NO_SECOND_CHARGE
            )
        if reply.gap:
            raise not_found(request.id, reply.gap, "`coworld xp-request list` shows your requests and their ids.")
        rows = reply.value.pop("episodes", None) if isinstance(reply.value, dict) else None
        request.detail = reply = Reply(value=with_masked_error(reply.value))
        if isinstance(detail := reply.read(RequestDetail), Gap):
            return []
        rows = rows if isinstance(rows, list) else []
        if len(rows) < max(detail.episode_count, 1) or isinstance(Reply(value=rows).read(list[Row]), Gap):
            listed = await self.client.get_all(f"{path}/episodes")
            if listed.gap and listed.gap.is_passing:
                raise CannotJudgeError(
                    f"The episodes of {request.id} cannot be listed: {listed.gap.detail}.", NO_SECOND_CHARGE
                )
            rows = listed.value if isinstance(listed.value, list) and len(listed.value) >= len(rows) else rows
        return rows

    def _sort(
        self, request: RequestRecord, detail: RequestDetail, rows: list[Any]
    ) -> tuple[list[tuple[Row, Reply]], int]:
        """The rows that have ended and are not on disk yet, and how many have not ended."""
        ended, waiting, ours = {}, 0, (None, self.hosted.coworld_id)
        for number, raw in enumerate(rows, 1):
            reply = Reply(value=with_masked_error(raw))
            if isinstance(row := reply.read(Row), Gap):
                request.left_out[f"number {number}"] = row
                request.unread_rows[f"number {number}"] = reply.value
                waiting += detail.status in ACTIVE
            elif not self.hosted.request_only and (release := row.coworld_id or detail.coworld_id) not in ours:
                request.foreign[row.id] = str(release)
            elif row.status in TERMINAL:
                request.episodes.append(episode_name(row.id))
                if row.id not in self._taken:
                    ended[row.id] = row, reply
            elif row.status in ACTIVE or detail.status not in TERMINAL:
                request.left_out[row.id] = Gap(kind="pending", detail=f"it is still {row.status}")
                waiting += 1
            else:
                request.left_out[row.id] = Gap(kind="unreadable", detail=f"it has the unknown status {row.status!r}")
        return list(ended.values()), waiting

    def _report(self, request: RequestRecord, rows: list[Any], detail: RequestDetail) -> None:
        counts = Counter(str(row.get("status")) for row in rows if isinstance(row, dict))
        line = ", ".join(f"{count} {status}" for status, count in sorted(counts.items())) or detail.status
        if request.id not in self._said:
            self.events.emit(Planned(max(detail.episode_count, len(rows)) - len(request.foreign)))
        if self._said.get(request.id) != line:
            self._said[request.id] = line
            self.events.say(f"{request.id}: {line}")

    async def _unsealed(self, request: RequestRecord, ended: set[str]) -> set[str]:
        """The episodes whose files may still be arriving."""
        if not ended or not await self._still_collecting(request, ended):
            return set()
        # The official client asks for this before it waits, which may be what starts the sealing.
        query: Query = {"ids": request.id, "include": "results", "limit": 200}
        await self.client.get_all(route("v2", "episode-requests", "download-manifest"), query)
        return await self._still_collecting(request, ended)

    async def _still_collecting(self, request: RequestRecord, ended: set[str]) -> set[str]:
        query: Query = {"ids": request.id, "view": "progress", "limit": 200}
        states = (await self.client.get_all(route("v2", "episode-requests"), query)).read(list[EvidenceState])
        if isinstance(states, Gap):
            return ended if states.is_passing else set()
        return ended & {state.id for state in states if state.evidence_state == "pending"}

    def _worth_waiting_for(self, row: Row) -> bool:
        ended_at = self._ended_at.setdefault(row.id, time.monotonic())
        return self.deadline.lasts and time.monotonic() - ended_at < SEALING_SECONDS

    async def _download(self, rows: list[tuple[Row, Reply]], unsealed: set[str]) -> None:
        queue = iter(rows)

        async def work() -> None:
            for row, reply in queue:
                row, reply = await self._with_scores(row, reply)
                episode = already_here(self.output, row, reply)
                if episode is None:
                    episode = await Download(self.client, self.output, row, reply, sealed=row.id not in unsealed).run()
                self._taken.add(row.id)
                self.evidence.attempts.append(episode)
                self.events.emit(Ended(episode))

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self.jobs, len(rows))):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _with_scores(self, row: Row, reply: Reply) -> tuple[Row, Reply]:
        """A list's row may be a short one, or have been read just before its scores were recorded."""
        if row.status != "completed" or reply.value.get("participant_scores"):
            return row, reply
        fresh = Reply(value=with_masked_error((await self.client.get(route("v2", "episode-requests", row.id))).value))
        if isinstance(again := fresh.read(Row), Row) and (again.id, again.status) == (row.id, row.status):
            return again, fresh
        return row, reply
