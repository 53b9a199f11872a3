"""The behaviours of a model that fails, keeps its caller waiting, or spoils its replies."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from coworld_author.analysis.pestering import turn_deadline
from coworld_author.evidence.model_faults import FAULTS_RECORD, WAITS, CallSite, FaultsRecord, ModelFault, Served
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.sidecar.exchange import Answer, Refusal, Reply, Request
from coworld_author.harness.sidecar.spoiling import spoiled

if TYPE_CHECKING:
    from coworld_author.harness.sidecar.server import Sidecar

_REFUSALS = {
    ModelFault.THROTTLED: Refusal(429, "provider_rate_limit", "Rate limited", upstream_status=429),
    ModelFault.SERVER_ERROR: Refusal(500, "provider_error", "Internal server error", upstream_status=500),
    ModelFault.UNAVAILABLE: Refusal(503, "provider_unavailable", "No provider is available", upstream_status=503),
    ModelFault.NO_ANSWER: Refusal(504, "provider_transport", "The provider did not answer"),
}
_BUDGET_USD = 1.0
_MOST_RECORDED = 500
_LOOK_SECONDS = 0.05
_SLOW_SECONDS = (2.0, 10.0)
_PAST_THE_DEADLINE_SECONDS = 1.0
# A caller's limit is often the same round number as ours.
_PATIENCE = 1.1


@dataclass(frozen=True)
class Misbehave:
    """Each call site meets these faults in turn, again and again; a wait, only once. With none, it is the control."""

    faults: tuple[ModelFault, ...] = ()

    def install(self, live: LiveEpisode) -> None:
        if live.sidecar:
            model = _FaultyModel(live, live.sidecar, self.faults)
            live.sidecar.model, live.may_wait = model.answer, True
            live.save_at_the_end(FAULTS_RECORD, model.record)


@dataclass(frozen=True)
class WithoutModel:
    """No program is given a sidecar."""

    def install(self, live: LiveEpisode) -> None:
        live.sidecar = None
        live.save_at_the_end(FAULTS_RECORD, FaultsRecord(without_sidecar=True))


class _FaultyModel:
    def __init__(self, live: LiveEpisode, sidecar: "Sidecar", faults: tuple[ModelFault, ...]) -> None:
        self._live, self._sidecar, self._sound = live, sidecar, sidecar.model
        self._calls = Counter[CallSite]()
        self._holding, self._kept_alive_at, self._moved_at = 0, 0.0, 0.0
        self._counting_was_progress = live.counting_is_progress
        self.record = FaultsRecord(planned=list(faults))
        for meter in sidecar.meters.values() if ModelFault.SPENT in faults else ():
            meter.spend_limit = meter.spend_limit or _BUDGET_USD

    async def answer(self, request: Request) -> Answer:
        site = CallSite(None if request.caller is None else request.player, request.seat is not None, request.route)
        faults = list(filter(site.can_meet, self.record.planned))
        if not faults or self._live.record.ended_at is not None:
            return await self._sound(request)
        laps, turn = divmod(self._calls[site], len(faults))
        self._calls[site] += 1
        # Each lap starts one further on, so that a fault does not always fall on the same phase of the game.
        fault = faults[(laps + turn) % len(faults)]
        if fault in WAITS:
            return await (self._sound(request) if laps else self._keep_waiting(request, fault))
        if fault in _REFUSALS or fault == ModelFault.SPENT:
            self._note(request, fault)
            return replace(_REFUSALS.get(fault) or self._use_up_the_budget(request), fault=fault)
        if not isinstance(answer := await self._sound(request), Reply):
            return answer
        self._note(request, fault)
        return spoiled(answer, fault, request, laps)

    def _note(self, request: Request, fault: ModelFault) -> Served:
        served = Served(fault=fault, caller=request.caller, seat=request.seat, path=request.route, at=self._live.now())
        if len(self.record.served) < _MOST_RECORDED:
            self.record.served.append(served)
        return served

    def _use_up_the_budget(self, request: Request) -> Refusal:
        """It goes at the seat's first call, since a caller that saw nothing left on /spend would make none."""
        meter = self._sidecar.meters[request.caller]
        meter.charge(request.seat, meter.spend_limit or 0)
        refusal = meter.admit(request.seat, request.route)
        assert refusal
        return replace(refusal, broke=None)

    async def _keep_waiting(self, request: Request, fault: ModelFault) -> Answer:
        live, served = self._live, self._note(request, fault)
        config, context = live.scenario.config, live.context
        if fault == ModelFault.SLOW:
            least, most = _SLOW_SECONDS
            late = turn_deadline(config, context.profile) + _PAST_THE_DEADLINE_SECONDS
            await self._hold(served, min(max(late, least), most))
            return replace(await self._sound(request), fault=fault)
        own_wait = max(context.profile.other_waits(config).values(), default=0)
        if await self._hold(served, _PATIENCE * context.timeout + min(own_wait, context.timeout)):
            served.end = "outwaited"
            live.has_shown_enough |= served.meanwhile != "play"
        return replace(_REFUSALS[fault], fault=fault)

    async def _hold(self, served: Served, seconds: float) -> bool:
        """Return whether the time ran out. The caller's hanging up cancels it."""
        live, activity, played_at = self._live, self._activity(), 0.0
        # Neither a log line nor a countdown shows that the game goes on.
        self._sidecar.journal.has_unanswered, live.counting_is_progress = True, False
        self._holding += 1
        served.end = "episode-ended"
        try:
            while served.seconds < seconds and live.record.ended_at is None:
                self._put_off_a_stall()
                await asyncio.sleep(_LOOK_SECONDS)
                served.seconds = round(live.now() - served.at, 2)
                if activity != (activity := self._activity()):
                    played_at = live.now()
                halfway = served.at + served.seconds / 2
                moved = self._moved_at > halfway
                served.meanwhile = "play" if played_at > halfway else "frames" if moved else "nothing"
        except asyncio.CancelledError:
            served.end = "hung-up" if live.record.ended_at is None else served.end
            raise
        finally:
            self._holding -= 1
            live.counting_is_progress = self._counting_was_progress and not self._holding
        if live.record.ended_at is None:
            served.end = "answered"
        return served.end == "answered"

    def _activity(self) -> int:
        return sum(seat.sent for seat in self._live.seats) + self._calls.total()

    def _put_off_a_stall(self) -> None:
        """The wait is of our making. It is done seldom, since frames just after any progress are not looked at."""
        live = self._live
        if live.last_progress != self._kept_alive_at:
            self._moved_at = live.last_progress
        if live.now() - live.last_progress > live.context.timeout / 2:
            live.note_progress()
            self._kept_alive_at = live.last_progress
