"""Puts an Anthropic Messages request as a chat completion, and reads a real endpoint's replies."""

from collections.abc import Iterator, Mapping
from typing import Any

from coworld_author.evidence.model_calls import Route, Source
from coworld_author.harness.sidecar.exchange import Reply, compact
from coworld_author.manifest.base import JsonObject

_CHAT_NAMES = {key: key for key in ("model", "max_tokens", "temperature", "top_p")} | {"stop_sequences": "stop"}
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}


def as_chat(body: Mapping[str, Any]) -> JsonObject:
    chat = {new: body[old] for old, new in _CHAT_NAMES.items() if body.get(old) is not None}
    chat["messages"] = [{"role": "system", "content": _text(body["system"])}] if body.get("system") else []
    chat["messages"] += [turn for message in body["messages"] for turn in _turns(message)]
    if tools := [tool for tool in _objects(body.get("tools")) if "input_schema" in tool]:
        choice = _object(body.get("tool_choice"))
        # Local servers ignore a choice by name, but can be made to call the only tool.
        named = [tool for tool in tools if choice.get("type") == "tool" and tool.get("name") == choice.get("name")]
        chat["tools"] = [_function(tool) for tool in named or tools]
        chat["tool_choice"] = "required" if named else _TOOL_CHOICES.get(str(choice.get("type")), "auto")
    wanted = _object(_object(body.get("output_config")).get("format") or body.get("output_format"))
    if "schema" in wanted:
        chat["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": wanted["schema"]}}
    return chat


def _function(tool: JsonObject) -> JsonObject:
    described = {"name": tool.get("name"), "description": tool.get("description", "")}
    return {"type": "function", "function": described | {"parameters": tool["input_schema"]}}


def _turns(message: JsonObject) -> Iterator[JsonObject]:
    content, calls, images = message.get("content"), [], []
    for block in _objects(content):
        if block.get("type") == "tool_result":
            yield {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": _text(block.get("content"))}
        elif block.get("type") == "tool_use":
            function = {"name": block.get("name"), "arguments": compact(block.get("input", {}))}
            calls.append({"id": block.get("id"), "type": "function", "function": function})
        elif block.get("type") == "image":
            source = _object(block.get("source"))
            url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
            images.append({"type": "image_url", "image_url": {"url": url}})
    text = _text(content)
    if text or calls or images or not _objects(content):
        said = [*images, {"type": "text", "text": text}] if images else text
        yield {"role": message.get("role", "user"), "content": said} | ({"tool_calls": calls} if calls else {})


def read_reply(route: Route, body: object) -> Reply | None:
    """None if the body is no model's reply on that route."""
    body = _object(body)
    usage = _object(body.get("usage"))
    read = usage.get("input_tokens", usage.get("prompt_tokens"))
    written = usage.get("output_tokens", usage.get("completion_tokens"))
    tokens = (read, written) if type(read) is int and type(written) is int and min(read, written) >= 0 else None
    if route == Route.SYSTEM_ONE:
        answers = body.get("answers")
        return Reply(Source.ENDPOINT, compact(answers), tokens=tokens) if isinstance(answers, dict) else None
    if route == Route.MESSAGES:
        if not isinstance(content := body.get("content"), list):
            return None
        call = next((block for block in _objects(content) if block.get("type") == "tool_use"), {})
        is_cut_off, given = body.get("stop_reason") == "max_tokens", call.get("input")
    else:
        choice = next(iter(_objects(body.get("choices"))), {})
        if not isinstance(message := choice.get("message"), dict):
            return None
        call = _object(next(iter(_objects(message.get("tool_calls"))), {}).get("function"))
        is_cut_off, given = choice.get("finish_reason") == "length", call.get("arguments")
        content = message.get("content") or message.get("refusal")
    if call.get("name"):
        arguments = given if isinstance(given, str) else compact(given or {})
        return Reply(Source.ENDPOINT, arguments, str(call["name"]), is_cut_off, tokens)
    return Reply(Source.ENDPOINT, _text(content), None, is_cut_off, tokens)


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(str(block["text"]) for block in _objects(content) if "text" in block)


def _object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
