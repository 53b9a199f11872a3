"""What the stand-in for the hosted model does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coworld_author.harness.environment import model_env
from coworld_author.harness.live import LiveEpisode

if TYPE_CHECKING:
    from aiohttp import web

_THROTTLED = {"type": "error", "error": {"type": "rate_limit_error", "message": "Rate limited"}}
_NOTHING_SPENT = {
    "spend_usd": 0.0,
    "spend_by_slot": {},
    "spend_limit_usd": None,
    "remaining_usd": None,
    "request_limit_per_minute": 30,
    "system_one_request_limit_per_minute": 120,
}


@dataclass(frozen=True)
class ModelOutage:
    """Every call to the model gets 429, and is counted. The routes that reach no model answer as usual."""

    def install(self, live: LiveEpisode) -> None:
        if live.services is None:
            return
        from aiohttp import web

        calls = live.record.model_calls = {}

        async def throttle(caller: str, request: web.Request) -> "web.StreamResponse":
            if request.method != "POST":
                if request.path.endswith("/spend"):
                    return web.json_response({**_NOTHING_SPENT, "rate_limited_requests": calls.get(caller, 0)})
                if request.path.endswith("/healthz/core-v1"):
                    return web.Response(text="ok")
                return web.Response(status=404)
            calls[caller] = calls.get(caller, 0) + 1
            await request.release()
            return web.json_response(_THROTTLED, status=429)

        live.services.model, live.may_wait = throttle, True
        live.game_env |= model_env(live.services.model_url(None))
        for slot, seat in enumerate(live.seats):
            seat.env |= model_env(live.services.model_url(slot))
