"""Spoils a sound reply in the ways in which a real model's can be."""

import json
import re
from dataclasses import replace
from typing import Any

from coworld_author.evidence.model_faults import LONG_TEXT_MARK, WIDE_CHARACTER, ModelFault
from coworld_author.evidence.wrong_moves import MARKUP
from coworld_author.harness.sidecar.exchange import Reply, Request, compact, token_limit
from coworld_author.harness.sidecar.prefill import rest_of
from coworld_author.harness.sidecar.shapes import shape_of

_MOST_TOKENS = 8192
_LETTERS_A_TOKEN = 5
_SENTENCE = "On the other hand, there is rather more to be said about this position. "
_LONG_WORD = "a_name_with_no_place_to_break_such_as_models_copy_from_their_prompts"
_TEXT_KEY = re.compile("say|text|message|chat|speech|reason|note|comment|thought|rationale|summary", re.IGNORECASE)
_DEEPEST = 20

Place = tuple[Any, Any]
"""A JSON object or array, and a key of it."""


def spoiled(reply: Reply, fault: ModelFault, request: Request, earlier: int) -> Reply:
    """`earlier` is how often the caller has had this fault."""
    reply = replace(reply, fault=fault, tokens=None)
    match fault:
        case ModelFault.EMPTY:
            return replace(reply, text="", tool=None)
        case ModelFault.CUT_OFF:
            return replace(reply, text=reply.text[: len(reply.text) * 2 // 3], is_cut_off=True)
        case ModelFault.PROSE:
            text = f"Let me think this through.\n\nHere is my answer: {reply.text}\n\nI hope that helps!"
            return replace(reply, text=text, tool=None)
        case ModelFault.FENCED:
            return replace(reply, text=f"```json\n{reply.text}\n```", tool=None)
    # A reply that goes on from the caller's own first words is whole only with them.
    prefill = "" if reply.tool else shape_of(request).prefill
    # A caller may rely on its limit to bound a reply.
    tokens = min(token_limit(request.body) or _MOST_TOKENS, _MOST_TOKENS)
    text = _with_odd_text(prefill + reply.text, fault, tokens, earlier)
    rest = rest_of(text, prefill)
    return replace(reply, text=text if rest is None else rest)


def _odd_text(fault: ModelFault, tokens: int, earlier: int) -> str:
    if fault == ModelFault.MARKUP:
        return f"{MARKUP} & </script> is 'what' I \\ say"
    if fault == ModelFault.MULTI_BYTE:
        # Characters start at odd bytes, so a cut at any even length splits one. The next time it is the other way.
        return "Oh"[: 1 + earlier % 2] + WIDE_CHARACTER * max(tokens, 1)
    letters = tokens * _LETTERS_A_TOKEN
    return f"{LONG_TEXT_MARK} " + f"{_LONG_WORD} {MARKUP} {_SENTENCE * (letters // len(_SENTENCE))}"[:letters]


def _with_odd_text(text: str, fault: ModelFault, tokens: int, earlier: int) -> str:
    """JSON keeps its shape and its choices, so that the move is still taken and its words are passed on."""
    start, end = text.find("{"), text.rfind("}") + 1
    try:
        document = json.loads(text[start:end] if 0 <= start < end else "")
    except (ValueError, RecursionError):
        return _odd_text(fault, tokens, earlier)
    places = _free_texts(document, "", 0) or [(document, "reasoning")]
    for holder, key in places:
        holder[key] = _odd_text(fault, tokens // len(places), earlier)
    return text[:start] + compact(document) + text[end:]


def _free_texts(node: Any, name: str, depth: int) -> list[Place]:
    """A single word is taken for a choice, unless its key says otherwise."""
    items = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    places: list[Place] = []
    for key, value in items if depth < _DEEPEST else ():
        label = key if isinstance(key, str) else name
        if not isinstance(value, str):
            places += _free_texts(value, label, depth + 1)
        elif " " in value or _TEXT_KEY.search(label):
            places.append((node, key))
    return places
