"""The two checks that follow an upload: smoke episodes and hosted certification. They settle separately."""

from collections.abc import Callable
from typing import Any

from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.hosted_record import Gap, HostedRecord, Reply
from coworld_author.evidence.hosted_shapes import CANCELLED, PLATFORM_FAULTS, TERMINAL, Certification, RowStatus
from coworld_author.evidence.terms import Need
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.following import PollDeadline
from coworld_author.hosted.logs import with_masked_error

UPLOAD_CHECKS = frozenset({Need.UPLOAD_SMOKE, Need.UPLOAD_CERTIFICATION})


async def fetch_upload_checks(client: Client, hosted: HostedRecord, needs: frozenset[str]) -> "UploadChecks":
    base = route("v2", "coworlds", hosted.coworld_id)
    if Need.UPLOAD_CERTIFICATION in needs:
        hosted.certification = await client.get(f"{base}/certification")
    if Need.UPLOAD_SMOKE in needs:
        hosted.smoke = await _smoke_rows(client, f"{base}/episode-requests", hosted.coworld_id)
    return UploadChecks(hosted)


async def await_upload_checks(
    client: Client, hosted: HostedRecord, needs: frozenset[str], deadline: PollDeadline, say: Callable[[str], None]
) -> bool:
    """Return whether there was anything to wait for."""
    said = None
    while pending := (await fetch_upload_checks(client, hosted, needs)).pending:
        if not deadline.lasts:
            raise CannotJudgeError(f"The platform has not finished {pending}.", deadline.advice)
        if said != pending:
            said = pending
            say(f"Waiting for {pending}")
        await deadline.pause()
    return said is not None


async def _smoke_rows(client: Client, path: str, coworld_id: str) -> Reply:
    smoke = await client.get_all(path, {"source": "coworld_upload", "limit": 100})
    if not isinstance(rows := smoke.read(list[RowStatus]), Gap):
        # The server has been known to ignore a filter, and the short rows do not say why an episode failed.
        ours = [(row, raw) for row, raw in zip(rows, smoke.value, strict=True) if row.coworld_id == coworld_id]
        smoke.value = [raw if row.status != "failed" else await _in_full(client, row, raw) for row, raw in ours]
    return smoke


async def _in_full(client: Client, row: RowStatus, short: Any) -> Any:
    full = await client.get(route("v2", "episode-requests", row.id))
    return short if isinstance(full.read(RowStatus), Gap) else with_masked_error(full.value)


class UploadChecks:
    """Enough of their state to decide whether to wait, and whether to spend. One that was not asked for is no bar."""

    def __init__(self, hosted: HostedRecord) -> None:
        certification = hosted.certification.read(Certification) if hosted.certification else None
        rows = hosted.smoke.read(list[RowStatus]) if hosted.smoke else None
        self._gaps = [read for read in (certification, rows) if isinstance(read, Gap)]
        self._certification = certification if isinstance(certification, Certification) else None
        self._rows = rows if isinstance(rows, list) else None

    @property
    def pending(self) -> str:
        """What is still to come. Once one has failed, the other is not worth waiting for."""
        statuses = {row.status for row in self._rows or ()}
        refused = self._certification and self._certification.state == "failed"
        if refused or not statuses.isdisjoint(("failed", *CANCELLED)):
            return ""
        running = []
        if self._rows is not None and (not statuses or not statuses.issubset(TERMINAL)):
            running.append("upload smoke")
        if self._certification is not None and self._certification.is_pending:
            running.append("hosted certification")
        return " and ".join(running)

    @property
    def passed(self) -> bool:
        smoked = self._rows is None or {row.status for row in self._rows} == {"completed"}
        return smoked and (self._certification is None or self._certification.passed) and not self._gaps

    @property
    def undecided(self) -> str | None:
        """Why neither has given a verdict."""
        certification = self._certification
        if self._rows or (certification and (certification.passed or certification.state == "failed")):
            return None
        why = self._gaps[0].detail if self._gaps else "the platform gives no verdict that this version knows"
        return f"No episode was judged, and the upload's own checks could not be read: {why}."

    @property
    def outage(self) -> str | None:
        gap = next((gap for gap in self._gaps if gap.is_passing), None)
        return f"The upload's own checks could not be read: {gap.detail}. Try again later." if gap else None

    @property
    def obstacle(self) -> str | None:
        """What keeps them from deciding, through no fault of the game."""
        if self.outage:
            return self.outage
        failure = self._certification.failure if self._certification and not self._certification.passed else None
        if "config_error" in (failure and failure.kind, *(row.error_type for row in self._rows or ())):
            return "The platform could not prepare an episode of the upload's own checks (config_error)."
        if self._certification and self._certification.failed_on_the_platform:
            return "Hosted certification failed on the platform's side, and has to be run again."
        if any(row.error_type in PLATFORM_FAULTS or row.status in CANCELLED for row in self._rows or ()):
            return "Upload smoke was cut short on the platform's side, and has to be run again."
        return None
