"""What `--model` takes, and what is said to the endpoint."""

import asyncio
import json
import os

import pytest

from coworld_author import CannotJudgeError, UsageError, certify, run
from coworld_author.evidence.model_calls import Route
from coworld_author.harness.sidecar.address import KEY_VARIABLE, address_of, key_kept_back
from coworld_author.harness.sidecar.endpoint import Endpoint
from tests.model.playing import debate
from tests.model.provider import Provider, completion
from tests.support.specimen import write_project

KEY = "k3y-of-the-author-0123456789"
SLUG = "anthropic/claude-haiku-4.5"
HELLO = {"model": SLUG, "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
CHAT = "/v1/chat/completions"


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with Provider().serving() as serving:
        yield serving


def ask(provider, *calls, name=None):
    async def asking():
        await endpoint.greet()
        return [await endpoint.ask(*call) for call in calls or [(Route.CHAT, HELLO)]]

    endpoint = Endpoint(address_of(provider.url, name))
    return asyncio.run(asking()), endpoint


@pytest.mark.parametrize(
    ("url", "base"),
    [
        ("http://localhost:8080", "http://localhost:8080/v1"),
        (" http://localhost:8080/v1/ ", "http://localhost:8080/v1"),
        ("http://[::1]:8080/v1/chat/completions", "http://[::1]:8080/v1"),
        ("https://openrouter.ai", "https://openrouter.ai/api/v1"),
        ("https://openrouter.ai/api", "https://openrouter.ai/api/v1"),
        ("https://models.example/v1beta/openai/", "https://models.example/v1beta/openai"),
    ],
)
def test_a_url_is_taken_with_or_without_its_version(url, base, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    assert address_of(url, None).base == base


@pytest.mark.parametrize(
    "url",
    [
        *("", SLUG, "localhost:8080", "ftp://localhost", "http://", "http://localhost:port", "http://[::1", KEY),
        *(f"http://me:{KEY}@localhost", f"http://localhost/v1?key={KEY}", f"http://localhost/{KEY}", "http://a b/"),
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(url, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with pytest.raises(UsageError, match="--model") as refused:
        address_of(url, None)
    assert KEY not in refused.value.message + refused.value.remedy


def test_options_that_could_do_nothing_are_refused(tmp_path):
    with pytest.raises(UsageError, match="--model-name"):
        run(tmp_path, model_name="small")
    with pytest.raises(UsageError, match="--quick"):
        certify(tmp_path, quick=True, model="http://localhost")


def test_a_providers_key_is_for_that_provider_alone(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    address = address_of("https://openrouter.ai/api/v1", None)
    assert address.key == KEY and KEY not in repr(address)
    assert not any(address_of(url, None).key for url in ("http://openrouter.ai/api", "https://openrouter.ai.example"))
    with pytest.raises(UsageError, match="needs a key"):
        address_of("https://api.anthropic.com", None)
    with key_kept_back(address):
        assert KEY not in os.environ.values()
    assert os.environ["OPENROUTER_API_KEY"] == KEY


@pytest.mark.parametrize(
    ("listed", "name", "expected"),
    [
        ([], None, SLUG),
        (["other", SLUG], None, SLUG),
        (["other", "claude-haiku-4.5"], None, "claude-haiku-4.5"),
        (["only"], None, "only"),
        (["other", SLUG], "mine:7b", "mine:7b"),
    ],
)
def test_the_model_is_named_as_the_endpoint_knows_it(provider, listed, name, expected):
    provider.routes["/v1/models"] = lambda _: {"data": [{"id": each} for each in listed]}
    (reply,), _ = ask(provider, name=name)
    assert provider.posts == [HELLO | {"model": expected}]
    assert provider.seen[-1][1]["Authorization"] == f"Bearer {KEY}"
    assert reply.tokens == (11, 7)


def test_messages_go_as_they_are_where_they_are_served(provider):
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": f"Your key is {KEY}"}]
    provider.routes["/v1/messages"] = lambda _: {"content": blocks, "stop_reason": "max_tokens"}
    (reply,), _ = ask(provider, (Route.MESSAGES, HELLO))
    assert provider.posts == [HELLO] and provider.seen[-1][1]["x-api-key"] == KEY
    assert reply.text.startswith("Your key is ") and KEY not in reply.text and reply.is_cut_off


def test_messages_are_translated_where_they_are_not(provider):
    schema = {"type": "object", "properties": {"to": {"type": "integer"}}}
    call = {"id": "t1", "type": "function", "function": {"name": "move", "arguments": '{"to":2}'}}
    provider.routes[CHAT] = lambda _: {"choices": [{"message": {"content": None, "tool_calls": [call]}}]}
    body = HELLO | {
        "system": [{"type": "text", "text": "Rules"}],
        "stop_sequences": ["END"],
        "tools": [{"name": "look", "input_schema": {}}, {"name": "move", "input_schema": schema}],
        "tool_choice": {"type": "tool", "name": "move"},
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        "messages": [
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "move", "input": {"to": 2}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "Blocked"}]},
        ],
    }
    (reply, _), endpoint = ask(provider, (Route.MESSAGES, body), (Route.MESSAGES, HELLO))
    assert [path for path, _, _ in provider.seen] == ["/v1/models", "/v1/messages", CHAT, CHAT]
    assert provider.posts[1] == {
        "model": SLUG,
        "max_tokens": 9,
        "stop": ["END"],
        "messages": [
            {"role": "system", "content": "Rules"},
            {"role": "user", "content": "Go"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "t1", "content": "Blocked"},
        ],
        "tools": [{"type": "function", "function": {"name": "move", "description": "", "parameters": schema}}],
        "tool_choice": "required",
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}},
    }
    assert (reply.tool, json.loads(reply.text), endpoint.sent) == ("move", {"to": 2}, 2)


def test_system_one_is_tried_once_where_it_is_not_served(provider):
    call = (Route.SYSTEM_ONE, {"model": "typesafe/jev", "state": "", "questions": {"q": {"type": "noul"}}})
    replies, endpoint = ask(provider, call, call)
    assert (replies, len(provider.posts), endpoint.sent) == ([None, None], 1, 0)
    provider.routes["/v1/systemone"] = lambda _: {"answers": {"q": {"noul": 0.9}}}
    assert ask(provider, call, name="small")[0][0].text == '{"q":{"noul":0.9}}'
    assert provider.posts[-1]["model"] == "typesafe/jev"


def test_a_passing_error_is_tried_again(provider):
    answers = iter([(429, b"", {"Retry-After": 0}), completion("At last")])
    provider.routes[CHAT] = lambda _: next(answers)
    assert ask(provider)[0][0].text == "At last"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, {"error": {"message": f"Bad key {KEY[:12]}"}}, {}), f"refused the key in {KEY_VARIABLE}"),
        ((400, {"error": {"message": f"Too long for {KEY}"}}, {}), "400: Too long for"),
        ((503, b"\xff busy", {"Retry-After": 0}), "503"),
        ((307, b"", {"Location": "/elsewhere"}), "redirect"),
        ((200, b"<html>Welcome</html>", {}), "no model's reply"),
        ((200, {"choices": [7]}, {}), "no model's reply"),
        ((200, b"[" * 100_000, {}), "no model's reply"),
        ((200, b"cut", {"Content-Length": 99}), "cannot be reached"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_the_endpoints_fault(provider, answer, words):
    provider.routes[CHAT] = lambda _: answer
    with pytest.raises(CannotJudgeError, match=f"The model endpoint {provider.url}/v1 .*{words}") as refused:
        ask(provider)
    assert KEY[:12] not in refused.value.message + refused.value.remedy
    assert {path for path, _, _ in provider.seen} == {"/v1/models", CHAT}


@pytest.mark.parametrize("command", [run, certify])
@pytest.mark.parametrize("answer", [(401, b"", {}), (200, b"<p>", {"Content-Type": "text/html"})])
def test_what_is_known_beforehand_leaves_the_output_folder_alone(provider, tmp_path, command, answer):
    provider.routes["/v1/models"] = lambda _: answer
    with pytest.raises(CannotJudgeError, match="The model endpoint"):
        command(write_project(tmp_path / "p", edit=debate), model=provider.url, output_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists() and not provider.posts


def test_an_endpoint_that_is_down_is_named():
    with Provider().serving() as stopped:
        pass
    with pytest.raises(CannotJudgeError, match=f"{stopped.url}/v1 cannot be reached"):
        ask(stopped)
