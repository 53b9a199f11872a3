"""A model that misbehaves."""

from collections.abc import Iterator
from dataclasses import dataclass

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.sidecar.exchange import Answer, Refusal, Request
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.model import OfferModel


@dataclass(frozen=True)
class ModelOutage:
    def install(self, live: LiveEpisode) -> None:
        async def throttle(request: Request) -> Answer:
            return Refusal(429, "provider_rate_limit", "Rate limited", upstream_status=429, fault="throttled")

        if live.sidecar:
            live.sidecar.model, live.may_wait = throttle, True


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    def plan(so_far: SoFar) -> Iterator[Planned]:
        for episode in so_far.ended(Kind.MODEL_OFFERED):
            if episode.record.model_calls:
                purpose = "Every call to the model is throttled"
                yield maker.scenario("model-outage", [Kind.OUTAGE], purpose, OfferModel(), ModelOutage())
            elif episode in so_far.finished(Kind.MODEL_OFFERED):
                reason = "Nothing called the model."
                yield Unplayed(name="model-outage", kinds=[Kind.OUTAGE], reason=reason, applies=False)

    yield Experiment("model-outage", (Kind.OUTAGE,), plan, after=(Kind.MODEL_OFFERED,))
