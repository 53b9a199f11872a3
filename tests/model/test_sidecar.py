"""The sidecar over real sockets, with the providers' own clients."""

import asyncio
import contextlib
import json
from types import SimpleNamespace

import httpx
import pytest

from coworld_author.commands.model_option import model_for_players
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import MODEL_CALLS, Source, calls_of
from coworld_author.evidence.terms import Capability, Kind
from coworld_author.harness.events import Events
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import RunContext, Scenario, Seat
from coworld_author.harness.sidecar.address import Address
from coworld_author.harness.sidecar.exchange import Refusal, Reply
from coworld_author.harness.sidecar.limits import THINKING_SECONDS, HostedClock
from coworld_author.harness.sidecar.server import Sidecar
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.model_settings import ModelSettings
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.model import OfferModel
from tests.support.specimen import manifest

LOOPBACK = SimpleNamespace(harness_bind="127.0.0.1", harness_host="127.0.0.1")
SLUG, SLOT = "anthropic/claude-haiku-4.5", "X-Coworld-Player-Slot"
CHAT, MESSAGES, SYSTEM_ONE = "/v1/chat/completions", "/v1/messages", "/v1/systemone"
ASK = {"model": SLUG, "max_tokens": 50, "messages": [{"role": "user", "content": "Your move?"}]}
JUDGE = {"model": "typesafe/jev-1.13", "state": None, "questions": {"push": {"type": "noul"}}}
ENABLED = {"COWORLD_LLM_ENABLED": "true"}
A_DOLLAR_A_TOKEN = [{"input": 10**6, "output": 0}]


def visit(folder, visitor, secrets=None, **settings):
    """The visitor gets the live episode, and a client of the game's sidecar. Return the calls in the evidence."""
    game = Manifest.model_validate(manifest(image="specimen"))
    context = RunContext(game, resolve_profile(game, GameSettings()), LOOPBACK, {Capability.RELAY}, 10)
    context.model, context.secret_env = ModelSettings.model_validate(settings), secrets or {}

    async def serve():
        live = LiveEpisode(Scenario("test", (Kind.ORDINARY,), "", {}, (Seat(game.player[0]),) * 2), context, folder)
        live.sidecar = Sidecar(live)
        endpoint = (await live.with_model(None, {}))["COWORLD_LLM_ENDPOINT"]
        try:
            async with httpx.AsyncClient(base_url=endpoint, trust_env=False, timeout=60) as client:
                await visitor(live, client)
        finally:
            await live.sidecar.close()
        live.raise_faults()
        return calls_of(Episode(folder, live.record))

    return asyncio.run(serve())


def always(answer):
    async def model(request):
        return answer

    return model


def test_only_an_enabled_or_offered_player_gets_one_and_loses_its_own_keys(tmp_path):
    async def visitor(live, game):
        own = {"OPENAI_API_KEY": "mine", "AWS_ACCESS_KEY_ID": "mine", "OPENROUTER_API_KEY": "mine", "LEVEL": "3"}
        assert await live.with_model(0, own | {"COWORLD_LLM_ENABLED": "True"}) == own | {"COWORLD_LLM_ENABLED": "True"}
        env = await live.with_model(1, own | ENABLED)
        origin = env["COWORLD_LLM_ENDPOINT"]
        assert httpx.URL(origin).raw_path == b"/" and origin != str(game.base_url)
        assert env == {
            **dict.fromkeys(("COWORLD_LLM_ENDPOINT", "ANTHROPIC_BASE_URL"), origin),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"), "sidecar"),
            "OPENAI_BASE_URL": f"{origin}/v1",
            "COWORLD_LLM_MODEL": SLUG,
            "LEVEL": "3",
            **ENABLED,
        }
        OfferModel().install(live)
        assert (await live.with_model(0, {"COWORLD_LLM_MODEL": "a/b"}))["COWORLD_LLM_MODEL"] == "a/b"
        assert [seat.model_enabled for seat in live.record.seats] == [False, True]
        assert "COWORLD_LLM_MODEL" not in await live.with_model(None, {})

    visit(tmp_path, visitor)


@pytest.mark.parametrize(
    ("env", "address", "is_served"),
    [
        ({}, None, True),
        ({"COWORLD_LLM_ENABLED": "false"}, None, False),
        ({"COWORLD_LLM_ENABLED": "false"}, Address("http://127.0.0.1:1/v1"), False),
        ({"OPENAI_BASE_URL": "mine"}, None, False),
        ({"OPENAI_BASE_URL": "mine"}, Address("http://127.0.0.1:1/v1"), True),
        ({"OPENAI_BASE_URL": "mine", **ENABLED}, None, True),
    ],
)
def test_an_offer_passes_over_a_player_that_switches_it_off_or_has_its_own_model(tmp_path, env, address, is_served):
    async def visitor(live, game):
        model_for_players(address, None, Events(None)).install(live)
        assert (await live.with_model(0, env) != env) == is_served
        assert (live.record.seats[0].model_enabled is not None) == is_served

    visit(tmp_path, visitor)


@contextlib.contextmanager
def hosted_environment(env):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (env | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}).items():
            patch.setenv(name, value)
        yield


@pytest.mark.long
def test_the_anthropic_client_works_from_the_environment_alone(tmp_path):
    import anthropic

    async def visitor(live, game):
        with hosted_environment(await live.with_model(1, ENABLED)):
            client = anthropic.AsyncAnthropic(_strict_response_validation=True)
        assert client.base_url.host == "127.0.0.1"
        async with client:
            raw = await client.messages.with_raw_response.create(**ASK, system="Be brief.")
            assert float(raw.headers["X-Coworld-Spend-Usd"]) == 0
            reply = await client.messages.create(**ASK)
            assert (reply.stop_reason, bool(reply.content[0].text)) == ("end_turn", True)
            live.sidecar.model = always(Reply(Source.SAMPLE, '{"bid": 3}', tool="bid"))
            assert (await client.messages.create(**ASK)).content[0].input == {"bid": 3}
            with pytest.raises(anthropic.BadRequestError, match="stream"):
                await client.messages.create(**ASK, stream=True)
            with pytest.raises(anthropic.PermissionDeniedError, match="permission_error"):
                await client.messages.create(**ASK | {"model": "haiku"})
            live.sidecar.meters[1].spend_limit = 0
            with pytest.raises(anthropic.RateLimitError, match="spend limit"):
                await client.messages.create(**ASK)

    calls = visit(tmp_path, visitor)
    # One 429, because the client is told not to try a spent budget again.
    assert [(call.caller, call.seat, call.status) for call in calls] == [
        (1, 1, s) for s in (200,) * 3 + (400, 403, 429)
    ]
    assert calls[0].prompt == "[system]\nBe brief.\n\n[user]\nYour move?"


@pytest.mark.long
def test_the_openai_client_works_from_the_environment_alone(tmp_path):
    import openai

    async def visitor(live, game):
        with hosted_environment(await live.with_model(None, {})):
            client = openai.AsyncOpenAI(_strict_response_validation=True, max_retries=1)
        assert client.base_url.host == "127.0.0.1"
        async with client:
            reply = await client.chat.completions.create(**ASK, extra_headers={SLOT: "1"})
            assert reply.choices[0].message.content and reply.usage.total_tokens > reply.usage.prompt_tokens > 0
            live.sidecar.model = always(Reply(Source.SAMPLE, '{"bid": 3}', tool="bid"))
            (call,) = (await client.chat.completions.create(**ASK)).choices[0].message.tool_calls
            assert (call.function.name, call.function.arguments) == ("bid", '{"bid": 3}')
            live.sidecar.model = always(Refusal(503, "provider_unavailable", "Busy", retry_after=0.01))
            with pytest.raises(openai.InternalServerError, match="Busy"):
                await client.chat.completions.create(**ASK)

    calls = visit(tmp_path, visitor)
    assert [(call.seat, call.status) for call in calls] == [(1, 200), (None, 200), (None, 503), (None, 503)]


@pytest.mark.parametrize(
    ("path", "body", "slots", "status", "broke"),
    [
        (CHAT, ASK | {"stream": True}, [], 400, "stream"),
        (CHAT, ASK | {"stream": False}, ["1"], 200, None),
        (MESSAGES, ASK | {"model": "claude-haiku-4-5"}, [], 403, "model-name"),
        (MESSAGES, ASK | {"model": "us.anthropic.claude-haiku-4-5-v1:0"}, [], 403, "model-name"),
        (SYSTEM_ONE, JUDGE | {"model": "~typesafe/jev-latest"}, [], 403, "model-name"),
        (CHAT, ASK | {"model": "amazon/nova-micro-v1"}, [], 403, "model-not-allowed"),
        *((CHAT, ASK, slots, 400, "slot-header") for slots in (["2"], ["-1"], ["one"], [""], ["0", "1"])),
        (CHAT, {"model": SLUG}, [], 400, "body"),
        (CHAT, b"{", [], 400, "body"),
        (CHAT, b"\xff\xfe{", [], 400, "body"),
        pytest.param(CHAT, b"[" * 100_000, [], 400, "body", id="deep"),
        (CHAT, ASK | {"messages": [{"role": 3, "content": [None, 4, {"text": "\ud800"}]}]}, [], 200, None),
        (SYSTEM_ONE, JUDGE, [], 200, None),
        (SYSTEM_ONE, JUDGE | {"questions": {}}, [], 400, "body"),
        (SYSTEM_ONE, JUDGE | {"questions": {"rank": {"type": "score", "criteria": {"a": "b"}}}}, [], 400, "body"),
        ("/v1/responses", ASK, [], 404, "route"),
    ],
)
def test_what_hosted_refuses_is_refused_in_its_own_shape(tmp_path, path, body, slots, status, broke):
    async def visitor(live, game):
        content = body if isinstance(body, bytes) else json.dumps(body)
        response = await game.post(path, content=content, headers=[(SLOT, slot) for slot in slots])
        assert response.status_code == status
        if broke:
            error, diagnosis = response.json()["error"], response.json()["softmax_error"]
            assert error["message"] and ("type" in response.json()) == (path == MESSAGES)
            assert (error.get("code") == status) == (path == SYSTEM_ONE)
            assert response.headers["X-Softmax-Llm-Error-Category"] == diagnosis["category"]
            assert response.headers["X-Softmax-Llm-Call-Id"] == diagnosis["call_id"]
            assert response.headers["x-should-retry"] == response.headers["X-Softmax-Llm-Retryable"] == "false"

    (call,) = visit(tmp_path, visitor, allowed=[SLUG, JUDGE["model"]])
    assert (call.status, call.broke, call.path) == (status, broke, path)


def test_each_seat_the_game_and_system_one_have_a_rate_limit_of_their_own(tmp_path):
    async def visitor(live, game):
        async def statuses(count, path=CHAT, body=ASK, headers=None):
            return [(await game.post(path, json=body, headers=headers)).status_code for _ in range(count)]

        assert await statuses(2, headers={SLOT: "0"}) == await statuses(2, headers={SLOT: "1"}) == [200, 429]
        assert await statuses(3) == [200, 200, 429]
        assert await statuses(5, SYSTEM_ONE, JUDGE, {SLOT: "0"}) == [200] * 4 + [429]
        refused = await game.post(MESSAGES, json=ASK, headers={SLOT: "0"})
        assert refused.json()["error"]["type"] == "rate_limit_error" and refused.headers["x-should-retry"] == "true"
        assert 0 < int(refused.headers["Retry-After-Ms"]) <= 1000 * int(refused.headers["Retry-After"]) <= 60_000
        spend = (await game.get("/spend", headers={SLOT: "0"})).json()
        assert (spend["rate_limited_requests"], spend["system_one_request_limit_per_minute"]) == (3, 4)

    visit(tmp_path, visitor, calls_per_minute=1, latency_seconds=0)


def test_a_caller_that_waits_for_each_reply_is_limited_as_at_the_stated_latency(tmp_path):
    async def visitor(live, game):
        for _ in range(40):
            await game.post(CHAT, json=ASK, headers={SLOT: "0"})

    assert {call.status for call in visit(tmp_path, visitor)} == {200}


def test_replies_that_are_held_together_take_the_latency_once():
    now = [0.0]
    clock = HostedClock(lambda: now[0], 2.0)
    with clock.holding(), clock.holding():
        now[0] += THINKING_SECONDS + 0.5
    now[0] += 1
    assert clock() == pytest.approx(3.5)


def test_a_seat_is_cut_off_at_its_spend_limit_and_the_game_is_not(tmp_path):
    async def visitor(live, game):
        seat = [await game.post(CHAT, json=ASK, headers={SLOT: "1"}) for _ in range(3)]
        assert [response.status_code for response in seat] == [200, 200, 429]
        assert [float(response.headers["X-Coworld-Spend-Usd"]) for response in seat] == [5, 10, 10]
        assert float(seat[0].headers["X-Coworld-Spend-Limit-Usd"]) == 8
        assert {(await game.post(CHAT, json=ASK)).status_code for _ in range(3)} == {200}
        spend = (await game.get("/spend", headers={SLOT: "1"})).json()
        assert (spend["spend_by_slot"], spend["remaining_usd"], spend["spend_limit_usd"]) == ({"1": 10}, 0, 8)

    visit(tmp_path, visitor, price=A_DOLLAR_A_TOKEN, spend_limit_usd=8)


def test_the_routes_that_reach_no_model_are_no_calls(tmp_path):
    async def visitor(live, game):
        assert (await game.get("/healthz/core-v1")).text == "ok"
        assert (await game.get("/v1/models")).status_code == 404
        assert (await game.get("/spend")).json()["spend_limit_usd"] is None
        assert live.record.model_calls == {}

    assert visit(tmp_path, visitor) == ()
    assert not (tmp_path / MODEL_CALLS).exists()


def test_the_evidence_is_redacted_and_cut(tmp_path):
    async def visitor(live, game):
        prompt = f"{live.tokens[1]} hunter2-hunter2 {'é' * 200_000} the question"
        await game.post(CHAT, json=ASK | {"messages": [{"role": "user", "content": prompt}]})

    (call,) = visit(tmp_path, visitor, secrets={"KEY": "hunter2-hunter2"})
    assert call.prompt.startswith("[user]\n<token 1> <secret KEY> é") and call.prompt.endswith("é the question")
    assert (call.seat_tokens, call.prompt_is_cut) == ([1], True) and len(call.prompt) < 70_000
    assert call.input_tokens > 100_000


def test_a_caller_that_hangs_up_is_recorded_with_no_status(tmp_path):
    async def visitor(live, game):
        asked = asyncio.Event()

        async def silence(request):
            asked.set()
            await asyncio.Event().wait()

        live.sidecar.model = silence
        calling = asyncio.create_task(game.post(CHAT, json=ASK))
        await asked.wait()
        calling.cancel()
        assert await live.until(lambda: live.sidecar.journal.has_unanswered, 30)

    (call,) = visit(tmp_path, visitor)
    assert call.status is None and call.prompt.endswith("Your move?")


def test_a_request_that_is_nested_too_deeply_is_refused(tmp_path):
    async def visitor(live, game):
        asked = json.dumps(JUDGE | {"questions": {"push": {"type": "score", "criteria": "here"}}})
        for depth in (100, *range(900, 1000, 3)):
            await game.post(SYSTEM_ONE, content=asked.replace('"here"', "[" * depth + "]" * depth))

    shallow, *deep = visit(tmp_path, visitor)
    assert (shallow.status, {call.status for call in deep}) == (200, {400})
