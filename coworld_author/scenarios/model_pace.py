"""The league's variant with replies that take their time, to learn what waits for them."""

import asyncio
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle

from coworld_author.analysis.pace import playing_time
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.model_calls import caller_name
from coworld_author.evidence.model_pace import MODEL_PACE, ModelPace
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Seat
from coworld_author.harness.sidecar.exchange import Answer, Model, Request
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.model import CALLING, Calling, OfferModel, calling_scenario

NAME = "model-pace"

_LONGEST_HOLD = 5.0
# Long enough for calls that are made at once to overlap on a busy machine.
_HURRIED_HOLD = 0.1
_SHORTEST_TELLING_HOLD = 0.3
_AT_ONCE_SECONDS = 0.5
_WAITS_TO_BE_SURE = 2
_PLAY_SECONDS = 30.0
_SHORT_SECONDS = 15.0
_SPARE_SECONDS = 6.0
_LOOK_SECONDS = 0.05


@dataclass(frozen=True)
class PaceModel:
    """Each reply takes the stated latency, until the game is known to wait for it. The rest can then be reckoned."""

    usual_seconds: float = math.inf
    """How long the same config plays with instant replies."""

    def install(self, live: LiveEpisode) -> None:
        if live.sidecar:
            pacer = _Pacer(live, live.sidecar.model, self.usual_seconds)
            live.sidecar.model, live.may_wait = pacer, True
            live.visitors.append(lambda _: pacer.watch())


class _Pacer:
    def __init__(self, live: LiveEpisode, model: Model, usual_seconds: float) -> None:
        self._live, self._model, self._usual_seconds = live, model, usual_seconds
        self._pace = ModelPace(held_seconds=min(_LONGEST_HOLD, live.context.model.latency_seconds))
        self._shown_at: list[float] = []
        self._held: list[tuple[str | None, float, float]] = []
        # By the id of the player that called; None for the game.
        self._awoke_at: defaultdict[str | None, list[float]] = defaultdict(list)
        self._went_on = Counter[str | None]()

    async def __call__(self, request: Request) -> Answer:
        pace, began = self._pace, self._live.now()
        is_hurried = pace.outlasted or request.caller in pace.waited_for
        seconds = min(_HURRIED_HOLD, pace.held_seconds) if is_hurried else pace.held_seconds
        try:
            answer = await self._model(request)
            await asyncio.sleep(began + seconds - self._live.now())
            return answer
        finally:  # A caller that hangs up has waited too.
            if not is_hurried and self._live.now() - began >= _SHORTEST_TELLING_HOLD:
                self._held.append((None if request.caller is None else request.player, began, self._live.now()))

    async def watch(self) -> None:
        live = self._live
        try:
            began = await live.until_seated()
            patience = 2 * self._usual_seconds + self._pace.held_seconds + _SPARE_SECONDS
            # A short game is played out, held and then hurried: its end is near, and says more than a projection.
            enough = max(_PLAY_SECONDS, 2 * patience) if self._usual_seconds <= _SHORT_SECONDS else _PLAY_SECONDS
            while live.record.ended_at is None:
                self._look()
                played = live.now() - began
                self._pace.outlasted |= played > patience
                live.has_shown_enough |= played > enough
                await asyncio.sleep(_LOOK_SECONDS)
        finally:
            write_record(live.folder / MODEL_PACE, self._pace)

    def _look(self) -> None:
        record = self._live.record
        sockets = filter(None, (record.spectator, *(seat.traffic for seat in record.seats)))
        latest = max((traffic.last_received_at or 0 for traffic in sockets), default=0)
        if latest > (self._shown_at[-1] if self._shown_at else 0):
            self._shown_at.append(latest)
        while self._held and self._live.now() > self._held[0][2] + _AT_ONCE_SECONDS:
            self._weigh(*self._held.pop(0))

    def _weigh(self, player: str | None, began: float, ended: float) -> None:
        """Frames early or late in a call may be news of the other seats' moves."""
        seconds, awoke = ended - began, self._awoke_at[player]
        index = bisect_right(self._shown_at, began + seconds / 3)
        next_frame = self._shown_at[index] if index < len(self._shown_at) else math.inf
        if next_frame < ended - seconds / 5:
            self._went_on[player] += 1
        elif next_frame < ended + _AT_ONCE_SECONDS and (not awoke or next_frame > awoke[-1] + seconds / 2):
            awoke.append(next_frame)
        if len(awoke) >= max(_WAITS_TO_BE_SURE, 2 * self._went_on[player]):
            slots = [seat.slot for seat in self._live.record.seats if seat.player == player]
            callers: list[int | None] = [None] if player is None else [*slots]
            self._pace.waited_for += [caller for caller in callers if caller not in self._pace.waited_for]


def _model_seats(calling: Calling, seats: tuple[Seat, ...]) -> tuple[Seat, ...]:
    """In a league, every seat may be a model's."""
    counts = calling.episode.record.model_calls or {}
    callers = [seat for slot, seat in enumerate(calling.scenario.seats) if caller_name(slot) in counts]
    stand_ins = cycle(callers)
    return tuple(seat if seat in callers or not callers else next(stand_ins) for seat in seats)


def _plan(so_far: SoFar) -> Iterator[Planned]:
    kinds = [Kind.MODEL_PACE]
    for calling in calling_scenario(so_far, NAME, kinds):
        league = next((each for each in so_far.scenarios.values() if Kind.LEAGUE in each.kinds), None)
        played = next(iter(so_far.ended(Kind.LEAGUE)), None)
        if isinstance(calling, Unplayed):
            yield calling
        elif league is None:
            yield Unplayed(name=NAME, kinds=kinds, reason="It is made from the first variant, which was not played.")
        elif played and played.record.ending not in (Ending.FINISHED, Ending.OUT_OF_TIME, Ending.OPENED):
            yield Unplayed(name=NAME, kinds=kinds, reason=f"It is made from episode {played.name}, which failed.")
        elif played or so_far.pending.get(league.name, 0) > _SHORT_SECONDS:
            usual = playing_time(played) if played and played.record.ending == Ending.FINISHED else math.inf
            yield replace(
                league,
                name=NAME,
                kinds=tuple(kinds),
                purpose=f"Variant {league.variant}, with a model that takes its time",
                seats=_model_seats(calling, league.seats),
                behaviours=(OfferModel(), PaceModel(usual)),
            )


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    why_not = "It is made from the episodes that show who calls the model, and they did not end."
    yield Experiment(NAME, (Kind.MODEL_PACE,), _plan, after=CALLING, why_not=why_not)
