"""A real model's replies, for all the episodes of one run: from the endpoint in a few, and else from the recording."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from coworld_author.evidence.model_calls import Route, Source
from coworld_author.evidence.terms import Kind
from coworld_author.harness.sidecar.exchange import Reply, Request
from coworld_author.harness.sidecar.formats import prompt_of
from coworld_author.harness.sidecar.instances import fits
from coworld_author.harness.sidecar.recording import Recorded, Recording, digest_of, kind_of, nearest
from coworld_author.harness.sidecar.shapes import shape_of
from coworld_author.report.record import ModelUse
from coworld_author.runtimes.interface import MachineError

if TYPE_CHECKING:
    from coworld_author.harness.live import LiveEpisode
    from coworld_author.harness.sidecar.endpoint import Endpoint

# Another seed is among them, since what made-up replies changed would be taken for the seed's effect.
_SENT_ON = frozenset({Kind.ORDINARY, Kind.SEEDED, Kind.RESEEDED, Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.PLAY})
_NEVER_SENT_ON = frozenset({Kind.OUTAGE, Kind.MODEL_FAULT, Kind.MODEL_PACE})
_MOST_AT_ONCE = 16
_NEARLY_THE_SAME = 0.95
_TICK_SECONDS = 0.25

_Call = asyncio.Task[Recorded | None]


class RealModel:
    def __init__(self, recording: Recording, endpoint: "Endpoint | None") -> None:
        self.recording, self.endpoint = recording, endpoint
        self.failure: MachineError | None = None
        """Once the endpoint has failed, nothing more is sent."""
        self._use = ModelUse(recording=recording.name)
        self._calls: dict[Hashable, _Call] = {}
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)
        self._asked: WeakKeyDictionary[LiveEpisode, Counter[Hashable]] = WeakKeyDictionary()
        self._stand_ins: dict[Hashable, Recorded | None] = {}

    @property
    def use(self) -> ModelUse | None:
        if (endpoint := self.endpoint) is None:
            return self._use if self._use.exact or self._use.nearest or self._use.made_up else None
        facts = {"endpoint": endpoint.address.base, "models": sorted(endpoint.names), "sent": endpoint.sent}
        return self._use.model_copy(update=facts)

    async def answer(self, request: Request, made_up: Reply, live: "LiveEpisode") -> Reply:
        """`made_up` is given when no real reply fits."""
        body = _redacted(request.body, live.watchlist.redact_text)
        request, kinds = replace(request, body=body, prompt=prompt_of(request.route, body)), live.record.kinds
        is_sent_on = not _SENT_ON.isdisjoint(kinds) and _NEVER_SENT_ON.isdisjoint(kinds)
        if self.endpoint and is_sent_on and (reply := await self._from_endpoint(request, live)):
            return reply
        digest = digest_of(request)
        if entry := self.recording.entries.get(digest):
            self._use.exact += 1
            return entry.as_reply(is_exact=True)
        # The recording may grow meanwhile, and two episodes that ask the same must still be told the same.
        if (key := (digest, kind_of(request))) not in self._stand_ins:
            found = await asyncio.to_thread(stand_in, request, self.recording.alike(request), made_up)
            self._stand_ins.setdefault(key, found)
        if entry := self._stand_ins[key]:
            self._use.nearest += 1
            return entry.as_reply(is_exact=False)
        self._use.made_up += 1
        return made_up

    async def _from_endpoint(self, request: Request, live: "LiveEpisode") -> Reply | None:
        keys = [digest_of(request), *self._places(request, live)]
        shared = next((self._calls[key] for key in keys if key in self._calls), None)
        call = shared or asyncio.create_task(self._send(request))
        for key in keys:
            self._calls.setdefault(key, call)
        if not call.done() or call.exception():
            live.spawn(_attend(call, live))
        await asyncio.wait([call])  # A caller that hangs up does not end it: the reply is paid for.
        if call.exception():
            # The episode is about to end. An error of ours would be taken for the model's, and might crash the game.
            await asyncio.Event().wait()
        if (entry := call.result()) is None:
            return None
        self._use.shared += shared is not None
        reply = entry.as_reply(is_exact=True)
        return reply if shared else replace(reply, source=Source.ENDPOINT)

    def _places(self, request: Request, live: "LiveEpisode") -> list[Hashable]:
        """The episodes of one seed are compared, so their nth calls share a reply even if an id sets them apart."""
        if Kind.SEEDED not in live.record.kinds:
            return []
        asked, asker = self._asked.setdefault(live, Counter()), (kind_of(request), request.seat)
        asked[asker] += 1
        return [(live.record.seed, asker, asked[asker])]

    async def _send(self, request: Request) -> Recorded | None:
        assert self.endpoint
        async with self._room:
            if self.failure:
                raise self.failure
            try:
                reply = await self.endpoint.ask(request.route, request.body)
                if reply:  # Some servers repeat what the caller has written of the reply.
                    reply = replace(reply, text=reply.text.removeprefix(shape_of(request).prefill))
                name = self.endpoint.name_for(request.route, request.body)
                return self.recording.add(request, reply, name) if reply else None
            except MachineError as error:
                self.failure = self.failure or error
                raise

    async def settle(self) -> None:
        """End the calls that no episode waits for any more."""
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)
        self._calls = {key: call for key, call in self._calls.items() if not call.cancelled()}
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)


async def _attend(call: _Call, live: "LiveEpisode") -> None:
    """An episode has not stalled while the model thinks. The endpoint's failure ends it as one of this machine."""
    while not call.done():
        await asyncio.wait([call], timeout=_TICK_SECONDS)
        live.note_progress()
    call.result()


def stand_in(request: Request, alike: list[Recorded], made_up: Reply) -> Recorded | None:
    """The nearest request's entry. None if `made_up` fits better."""
    if not alike:
        return None
    likeness, entry = nearest(request, alike)
    if likeness >= _NEARLY_THE_SAME or made_up.source == Source.PLAIN:
        return entry
    return entry if made_up.source == Source.SCHEMA and _fits_its_schema(entry, request) else None


def _fits_its_schema(entry: Recorded, request: Request) -> bool:
    shape = shape_of(request)
    try:
        value = json.loads(shape.prefill + entry.reply)
    except (ValueError, RecursionError):
        return False
    if request.route == Route.SYSTEM_ONE:
        return isinstance(value, dict) and value.keys() == request.body["questions"].keys()
    schema = shape.tools.get(entry.tool) if entry.tool else None if shape.must_call else shape.schema
    return schema is not None and fits(schema, value)


def _redacted(value: Any, redact: Callable[[str], str], depth: int = 100) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [_redacted(item, redact, depth - 1) for item in value] if depth else []
    if isinstance(value, dict):
        return {redact(key): _redacted(item, redact, depth - 1) for key, item in value.items()} if depth else {}
    return value if (text := redact(str(value))) == str(value) else text
