"""What the stand-in for the hosted model does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coworld_author.harness.environment import model_env
from coworld_author.harness.live import LiveEpisode

if TYPE_CHECKING:
    from aiohttp import web

_THROTTLED = {"type": "error", "error": {"type": "rate_limit_error", "message": "Rate limited"}}


@dataclass(frozen=True)
class ModelOutage:
    """Every call to the model gets 429, and is counted."""

    def install(self, live: LiveEpisode) -> None:
        if live.services is None:
            return
        from aiohttp import web

        calls = live.record.model_calls = {}

        async def throttle(caller: str, request: web.Request) -> "web.StreamResponse":
            calls[caller] = calls.get(caller, 0) + 1
            await request.release()
            return web.json_response(_THROTTLED, status=429)

        live.services.model, live.may_wait = throttle, True
        live.game_env |= model_env(live.services.model_url(None))
        for slot, seat in enumerate(live.seats):
            seat.env |= model_env(live.services.model_url(slot))
