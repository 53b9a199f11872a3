"""What the hosted sidecar refuses before any model sees the call."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from coworld_author.evidence.model_calls import Route, Rule
from coworld_author.harness.sidecar.exchange import Refusal
from coworld_author.manifest.model_settings import MODEL_SLUG, SLOT_HEADER


def seat_named(headers: Sequence[str], seats: int) -> int | Refusal | None:
    """The seat that a game's slot headers charge the call to."""
    if not headers:
        return None
    values = sorted({value.strip() for value in headers})
    if len(values) == 1 and re.fullmatch(r"[0-9]{1,9}", values[0]) and int(values[0]) < seats:
        return int(values[0])
    shown = " and ".join(repr(value[:40]) for value in values[:3])
    return _invalid(Rule.SLOT_HEADER, f"{SLOT_HEADER} must be one number from 0 to {seats - 1}, not {shown}.")


def refusal_of(route: Route, body: Mapping[str, Any] | None, allowed: Sequence[str]) -> Refusal | None:
    if body is None:
        return _invalid(Rule.BODY, "The body is not a JSON object in UTF-8, or is far too large or deep.")
    if body.get("stream") is True:
        return _invalid(Rule.STREAM, "`stream: true` is not supported.")
    model = body.get("model")
    if not isinstance(model, str):
        return _invalid(Rule.BODY, "The request has no `model`.")
    if not MODEL_SLUG.fullmatch(model):
        message = f"The model {model[:100]!r} is not a canonical provider/model slug."
        return Refusal(403, "model_denied", message, broke=Rule.MODEL_NAME)
    if allowed and model not in allowed:
        message = f"The league does not allow the model {model[:100]!r}."
        return Refusal(403, "model_denied", message, broke=Rule.MODEL_NOT_ALLOWED)
    if model.startswith("self-hosted/") and route != Route.CHAT:
        return _invalid(Rule.BODY, f"A self-hosted model is served only at {Route.CHAT}.")
    problem = _system_one_problem(body) if route == Route.SYSTEM_ONE else _chat_problem(body)
    return _invalid(Rule.BODY, problem) if problem else None


def _chat_problem(body: Mapping[str, Any]) -> str | None:
    messages = body.get("messages")
    if isinstance(messages, list) and messages and all(isinstance(message, dict) for message in messages):
        return None
    return "`messages` must be a list of at least one message."


def _system_one_problem(body: Mapping[str, Any]) -> str | None:
    questions = body.get("questions")
    if "state" not in body:
        return "The request has no `state`."
    if not isinstance(questions, dict) or not questions:
        return "`questions` must be an object with at least one question."
    for name, question in questions.items():
        kind, criteria = (
            (question.get("type"), question.get("criteria")) if isinstance(question, dict) else (None, None)
        )
        path = f"questions.{name[:60]}"
        if kind not in ("noul", "choice", "score"):
            return f"`{path}.type` must be noul, choice or score."
        if kind == "noul" and not (criteria is None or isinstance(criteria, dict)):
            return f"`{path}.criteria` must be an object or null."
        if kind == "choice" and not (criteria and isinstance(criteria, dict)):
            return f"`{path}.criteria` must be an object with at least one option."
        if kind == "score" and not (criteria and isinstance(criteria, list)):
            return f"`{path}.criteria` must be a list of at least one level."
    return None


def _invalid(rule: Rule, message: str) -> Refusal:
    return Refusal(400, "invalid_request", message, broke=rule)
