"""Serves the sidecar's routes to one episode's programs, each on a port of its own."""

import asyncio
import contextlib
import json
import math
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from aiohttp import web

from coworld_author.evidence.model_calls import ModelCall, Route, Rule, Source
from coworld_author.harness.environment import has_model_enabled, with_sidecar
from coworld_author.harness.services import serving
from coworld_author.harness.sidecar import formats, rules
from coworld_author.harness.sidecar.exchange import Answer, Model, Refusal, Reply, Request, token_limit
from coworld_author.harness.sidecar.journal import Journal
from coworld_author.harness.sidecar.limits import THINKING_SECONDS, HostedClock, Meter
from coworld_author.harness.sidecar.replies import made_up_reply
from coworld_author.manifest.base import JsonObject
from coworld_author.manifest.model_settings import SLOT_HEADER

if TYPE_CHECKING:
    from coworld_author.harness.live import LiveEpisode

_LARGEST_REQUEST = 32 * 2**20
_DEEPEST_REQUEST = 200
_BYTES_A_TOKEN = 4
_ROUTES = {route.value: route for route in Route}


class Sidecar:
    def __init__(self, live: "LiveEpisode") -> None:
        self._live, self._settings = live, live.context.model
        self._clock = HostedClock(live.now, self._settings.latency_seconds)
        self._serving = contextlib.AsyncExitStack()
        self.journal = Journal(live.folder, live.watchlist)
        self.meters = {
            caller: Meter(self._settings, len(live.seats), self._clock) for caller in (None, *range(len(live.seats)))
        }
        """By the slot of the player that calls; None for the game."""
        self.model: Model = self._made_up
        self.variant = 0
        """Which of the valid replies to make up."""
        self.serves_player: Callable[[Mapping[str, str]], bool] = has_model_enabled
        """Whether a player with this environment gets a sidecar."""
        self.more_variables: Callable[[str], dict[str, str]] = lambda endpoint: {}
        """What a program is given beside the hosted variables."""
        self._failure: Exception | None = None
        live.record.model_calls = self.journal.counts

    async def environment(self, slot: int | None, env: Mapping[str, str]) -> dict[str, str]:
        """What hosted would make of a program's environment. `slot` is None for the game."""
        if slot is not None:
            is_served, is_enabled = self.serves_player(env), has_model_enabled(env)
            # Left unknown where an offer passed it over, so that no check takes it to have had a sidecar.
            if is_served or self.serves_player is has_model_enabled:
                self._live.record.seats[slot].model_enabled = is_enabled
            if not is_served:
                return dict(env)
            env = {"COWORLD_LLM_MODEL": self._settings.name, **env}
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_route("*", "/{path:.*}", partial(self._serve, slot))
        runtime = self._live.runtime
        port = await self._serving.enter_async_context(serving(app, runtime.harness_bind, cancel_on_hang_up=True))
        endpoint = f"http://{runtime.harness_host}:{port}"
        return with_sidecar(env, endpoint) | self.more_variables(endpoint)

    async def close(self) -> None:
        await self._serving.aclose()
        self.journal.close()

    def raise_faults(self) -> None:
        if error := self._failure or self.journal.error:
            raise error

    async def _made_up(self, request: Request) -> Answer:
        reply, real = made_up_reply(request, self._settings, self.variant), self._live.context.real_model
        return await real.answer(request, reply, self._live) if real and not self.variant else reply

    async def _serve(self, caller: int | None, http: web.Request) -> web.Response:
        named = rules.seat_named(http.headers.getall(SLOT_HEADER, []), len(self._live.seats))
        seat = named if caller is None else caller
        if http.method == "POST":
            return await self._call(caller, seat, http)
        if http.path == "/healthz/core-v1":
            return web.Response(text="ok")
        if http.path != "/spend":
            return _error(None, _no_route(http), str(uuid.uuid4()))
        if isinstance(seat, Refusal):
            return _error(None, seat, str(uuid.uuid4()))
        return web.json_response(self.meters[caller].statement(seat))

    async def _call(self, caller: int | None, seat: int | Refusal | None, http: web.Request) -> web.Response:
        call = ModelCall(caller=caller, path=http.path, at=self._live.now())
        call.seat = None if isinstance(seat, Refusal) else seat
        self.journal.count(caller)
        route, call_id = _ROUTES.get(http.path), str(uuid.uuid4())
        try:
            body = await self._read(http, route, call)
            if route is None:
                answer: Answer = _no_route(http)
            else:
                answer = seat if isinstance(seat, Refusal) else await self._answer(route, body, call)
            if route and isinstance(answer, Reply):
                response = self._reply(route, answer, call, call_id)
            else:
                assert isinstance(answer, Refusal)
                response = _error(route, answer, call_id)
                call.category, call.broke, call.reply = answer.category, answer.broke, answer.message
            call.status, call.fault = response.status, answer.fault
            response.headers.update(self.meters[caller].headers(call.seat))
            return response
        except ConnectionError:
            raise
        except Exception as error:  # Ours, and a 500 would be taken for the model's.
            self._failure = error
            raise
        finally:
            call.ended_at = self._live.now()
            self.journal.write(call)

    async def _read(self, http: web.Request, route: Route | None, call: ModelCall) -> dict[str, Any] | None:
        try:
            data = await http.read()
            call.request_bytes = len(data)
            call.seat_tokens = [slot for slot, token in enumerate(self._live.tokens) if token.encode() in data]
            if not isinstance(body := json.loads(data), dict) or _is_too_deep(body):
                return None
            call.prompt = formats.prompt_of(route, body)
        except (ValueError, RecursionError, web.HTTPRequestEntityTooLarge, web.RequestPayloadError):
            return None
        call.model, call.max_tokens = str(body.get("model", "")), token_limit(body)
        # The model reads the tools and the schema too.
        described = [body[key] for key in ("tools", "response_format", "output_config") if body.get(key)]
        call.input_tokens = _tokens(call.prompt + "".join(map(str, described)))
        return body

    async def _answer(self, route: Route, body: dict[str, Any] | None, call: ModelCall) -> Answer:
        refusal = rules.refusal_of(route, body, self._settings.allowed)
        if refusal := refusal or self.meters[call.caller].admit(call.seat, route):
            return refusal
        assert body
        player = None if call.seat is None else self._live.record.seats[call.seat].player
        answer = await self.model(Request(route, body, call.prompt, call.caller, call.seat, player))
        # A local model that is quicker than a hosted one must not bring on the rate limit either.
        was_quick = self._live.now() - call.at < self._settings.latency_seconds
        if isinstance(answer, Reply) and (answer.source != Source.ENDPOINT or was_quick):
            with self._clock.holding():
                await asyncio.sleep(THINKING_SECONDS)
        return answer

    def _reply(self, route: Route, reply: Reply, call: ModelCall, call_id: str) -> web.Response:
        tokens = call.input_tokens, call.output_tokens = reply.tokens or (call.input_tokens, _tokens(reply.text))
        call.source, call.reply, call.tokens_are_counted = reply.source, reply.text, reply.tokens is not None
        cost = self._settings.cost(call.model, *tokens) or 0.0
        self.meters[call.caller].charge(call.seat, cost)
        body = formats.reply_body(route, reply, call.model, call_id, tokens, cost)
        return _json(body, 200, {"X-Softmax-Llm-Call-Id": call_id})


def _is_too_deep(body: JsonObject) -> bool:
    """Python can read JSON that is nested too deeply for it to write again."""
    level: list[Any] = [body]
    for _ in range(_DEEPEST_REQUEST):
        parts = (part for each in level for part in (each.values() if isinstance(each, dict) else each))
        level = [part for part in parts if isinstance(part, dict | list)]
    return bool(level)


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / _BYTES_A_TOKEN)


def _no_route(http: web.Request) -> Refusal:
    return Refusal(404, "invalid_request", f"There is no route {http.method} {http.path[:200]}.", broke=Rule.ROUTE)


def _error(route: Route | None, refusal: Refusal, call_id: str) -> web.Response:
    retryable = json.dumps(refusal.category in formats.RETRYABLE)
    headers = {
        "X-Softmax-Llm-Error-Category": refusal.category,
        "X-Softmax-Llm-Retryable": retryable,
        "X-Softmax-Llm-Call-Id": call_id,
        "x-should-retry": retryable,
    }
    if (wait := refusal.retry_after) is not None:
        headers |= {"Retry-After": str(math.ceil(wait)), "Retry-After-Ms": str(math.ceil(wait * 1000))}
    return _json(formats.error_body(route, refusal, call_id), refusal.status, headers)


def _json(body: JsonObject, status: int, headers: Mapping[str, str]) -> web.Response:
    """Providers send characters as UTF-8, and a game that cuts them in half should do so here too."""
    data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")
