"""What a chat request says about the shape of its reply, in either wire format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coworld_author.evidence.model_calls import Route
from coworld_author.harness.sidecar.exchange import Request


@dataclass(frozen=True)
class Shape:
    tools: Mapping[str, Any]
    """The schema of each tool that the reply may call."""
    must_call: bool
    results: int
    """How many rounds of tool results the conversation ends with."""
    schema: Any
    """Of the text. None if there is none."""
    wants_json: bool
    prefill: str
    """The start of the reply, which the caller has written itself."""


def shape_of(request: Request) -> Shape:
    body = request.body
    messages = [message for message in _listed(body.get("messages")) if isinstance(message, dict)]
    choice, results = body.get("tool_choice"), _rounds_of_results(messages)
    mode = choice if isinstance(choice, str) else _at(choice, "type")
    named = _at(choice, "name") or _at(choice, "function", "name")
    must_call = bool(named) or mode in ("required", "any")
    tools = {}
    # A loop of tools must end, so a result is answered in text wherever that is allowed.
    for tool in _listed(body.get("tools")) if must_call or (mode != "none" and not results) else ():
        name = _at(tool, "name") or _at(tool, "function", "name")
        schema = _at(tool, "input_schema") or _at(tool, "function", "parameters")
        # The provider runs a tool such as web search itself.
        if isinstance(name, str) and named in (None, name) and _at(tool, "type") in (None, "custom", "function"):
            tools[name] = {"type": "object", **schema} if isinstance(schema, dict) else {"type": "object"}
    places = (("response_format", "json_schema"), ("output_config", "format"), ("output_format",))
    schema = next((found for place in places if (found := _at(body, *place, "schema")) is not None), None)
    wants_json = _at(body, "response_format", "type") in ("json_object", "json_schema")
    is_prefilled = request.route == Route.MESSAGES and messages and messages[-1].get("role") == "assistant"
    return Shape(tools, must_call, results, schema, wants_json, _text_of(messages[-1]) if is_prefilled else "")


def _rounds_of_results(messages: list[dict[str, Any]]) -> int:
    rounds, is_answered = 0, False
    for message in reversed(messages):
        blocks = _listed(message.get("content"))
        if message.get("role") == "tool" or any(_at(block, "type") == "tool_result" for block in blocks):
            rounds, is_answered = rounds + (not is_answered), True
        elif message.get("role") == "assistant":
            is_answered = False
        else:
            break
    return rounds


def _text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    texts = [_at(block, "text") for block in content] if isinstance(content, list) else [content]
    return "".join(text for text in texts if isinstance(text, str))


def _at(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
