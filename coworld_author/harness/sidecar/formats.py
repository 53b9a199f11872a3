"""The three wire formats: the text of a request, and the bodies of replies and errors."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from coworld_author.evidence.model_calls import Route
from coworld_author.harness.sidecar.exchange import Refusal, Reply, compact, object_in
from coworld_author.manifest.base import JsonObject

RETRYABLE = frozenset({"request_rate_limit", "provider_rate_limit", "provider_unavailable"})

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def prompt_of(route: Route | None, body: Mapping[str, Any]) -> str:
    if route == Route.SYSTEM_ONE:
        return f"[state]\n{_text(body.get('state'))}\n\n[questions]\n{compact(body.get('questions'))}"
    messages = body.get("messages")
    turns = [("system", body["system"])] if body.get("system") else []
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict):
            turns.append((message.get("role", "user"), message.get("content") or message.get("tool_calls")))
    return "\n\n".join(f"[{role}]\n" + "\n".join(_parts(content)) for role, content in turns)


def _parts(content: object) -> Iterator[str]:
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            yield _text(part or "")
        elif part.get("type") in ("image", "image_url", "document", "input_audio", "file"):
            yield f"<{part['type']}>"
        else:
            yield _text(part.get("text", part))


def _text(value: object) -> str:
    return value if isinstance(value, str) else compact(value)


def reply_body(
    route: Route, reply: Reply, model: str, call_id: str, tokens: tuple[int, int], cost: float
) -> JsonObject:
    read, written = tokens
    common = {"id": f"gen-{call_id}", "model": model}
    usage = {"input_tokens": read, "output_tokens": written, "cost": cost}
    if route == Route.SYSTEM_ONE:
        return common | {"provider": "coworld-author", "answers": _object(reply.text), "usage": usage}
    if route == Route.MESSAGES:
        return common | _message(reply, call_id) | {"usage": usage}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written, "cost": cost}
    choices = [_choice(reply, call_id)]
    return common | {"object": "chat.completion", "created": int(time.time()), "choices": choices, "usage": usage}


def _message(reply: Reply, call_id: str) -> JsonObject:
    blocks: list[JsonObject] = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.tool:
        blocks = [{"type": "tool_use", "id": f"toolu_{call_id}", "name": reply.tool, "input": _object(reply.text)}]
    reason = "max_tokens" if reply.is_cut_off else "tool_use" if reply.tool else "end_turn"
    return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": reason, "stop_sequence": None}


def _choice(reply: Reply, call_id: str) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": reply.text, "refusal": None}
    if reply.tool:
        call = {"id": f"call_{call_id}", "type": "function", "function": {"name": reply.tool, "arguments": reply.text}}
        message |= {"content": None, "tool_calls": [call]}
    reason = "length" if reply.is_cut_off else "tool_calls" if reply.tool else "stop"
    return {"index": 0, "message": message, "finish_reason": reason, "logprobs": None}


def _object(text: str) -> JsonObject:
    """These formats carry an object, so of a broken one nothing arrives."""
    return object_in(text) or {}


def error_body(route: Route | None, refusal: Refusal, call_id: str) -> JsonObject:
    kind = _ERROR_TYPES.get(refusal.status, "api_error")
    if route == Route.SYSTEM_ONE:
        body: JsonObject = {"error": {"message": refusal.message, "code": refusal.status}}
    elif route == Route.MESSAGES:
        body = {"type": "error", "error": {"type": kind, "message": refusal.message}}
    else:
        body = {"error": {"type": kind, "code": refusal.category, "message": refusal.message}}
    diagnosis = {"category": refusal.category, "retryable": refusal.category in RETRYABLE}
    return body | {"softmax_error": diagnosis | {"upstream_status": refusal.upstream_status, "call_id": call_id}}
