"""Learns whether a program that never calls the model is waiting for variables that hosted no longer sets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from coworld_author.analysis.model_reach import ModelUses
from coworld_author.evidence.model_calls import caller_name
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Scenario
from coworld_author.scenarios.maker import ScenarioMaker
from coworld_author.scenarios.model import CALLING, OfferModel

_NAME = "model-retired"
_ENDPOINTS = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "OPENROUTER_BASE_URL")
_KEYS = ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "OPENROUTER_API_KEY")
_SWITCHES = {"USE_BEDROCK": "true", "CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1"}


@dataclass(frozen=True)
class SetRetiredVariables:
    """They point at our sidecar, and the episode ends once each of these slots has called. None is the game."""

    slots: tuple[int | None, ...]

    def install(self, live: LiveEpisode) -> None:
        def variables(endpoint: str) -> dict[str, str]:
            routes = dict.fromkeys(_ENDPOINTS, endpoint)
            # A key, even a made-up one, would send a program on an open network to the provider itself.
            return routes | dict.fromkeys(_KEYS, "sidecar") | _SWITCHES if live.record.closed else routes

        def has_called(slot: int | None) -> bool:
            record = live.record
            tried_a_host = any(call.slot == slot for call in record.outside_calls)
            return tried_a_host or caller_name(slot) in (record.model_calls or {})

        async def end_once_called(_: int) -> None:
            await live.until(lambda: all(map(has_called, self.slots)), math.inf)
            live.has_shown_enough = True

        if live.sidecar:
            live.sidecar.more_variables = variables
            live.visitors.append(end_once_called)


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    def plan(so_far: SoFar) -> Iterator[Scenario]:
        offered = so_far.finished(Kind.MODEL_OFFERED)
        if _NAME in so_far.scenarios or not offered or any(map(so_far.is_pending, (*CALLING, Kind.VARIANT))):
            return
        suspects = ModelUses(
            maker.manifest, [*offered, *so_far.ended(Kind.LEAGUE), *so_far.ended(Kind.VARIANT)], so_far.profile
        ).suspects()
        slots = [place.slot for use in suspects for place in use.offered[:1] if place.episode is offered[0]]
        if slots and so_far.fits(offered[0]):
            purpose = "The retired variables of other providers are set"
            yield maker.scenario(
                _NAME, [Kind.RETIRED_VARIABLES], purpose, OfferModel(), SetRetiredVariables(tuple(slots))
            )

    yield Experiment(_NAME, (Kind.RETIRED_VARIABLES,), plan, after=CALLING, why_not="")
