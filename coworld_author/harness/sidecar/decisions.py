"""Answers to System One's typed questions."""

from collections.abc import Mapping
from typing import Any

from coworld_author.manifest.base import JsonObject

# High enough for any threshold under which a caller would rather play its script.
_SURE = 0.97


def answers_to(questions: Mapping[str, JsonObject], variant: int, given: Mapping[str, Any]) -> JsonObject:
    """`given` holds the author's answers: whole, or as a probability, an option or a level alone."""
    return {name: _answer(question, variant, given.get(name)) for name, question in questions.items()}


def _answer(question: JsonObject, variant: int, given: Any) -> JsonObject:
    kind, criteria = question["type"], question.get("criteria") or ()
    written = given if isinstance(given, dict) else {}
    value: Any = written.get(kind) if isinstance(given, dict) else given
    if kind == "noul":
        is_yes = value if isinstance(value, bool) else variant % 2 == 0
        chance = value if type(value) in (int, float) else _SURE if is_yes else round(1 - _SURE, 2)
        return {"type": kind, kind: float(chance)} | written
    if kind == "choice":
        labels = list(criteria)
        chosen = labels[variant % len(labels)] if value is None else str(value)
        rest = (1 - _SURE) / max(1, len(labels) - 1)
        chances = dict.fromkeys(labels, rest) | {chosen: _SURE if len(labels) > 1 else 1.0}
        return {"type": kind, kind: chosen, "probabilities": chances, "confidence": _SURE} | written
    # The two ends come first, so that a threshold falls between two variants.
    levels = list(dict.fromkeys([len(criteria) - 1, *range(len(criteria))]))
    score = float(value if type(value) in (int, float) else levels[variant % len(levels)])
    chances = {str(level): max(0.0, 1 - abs(level - score)) for level in range(len(criteria))}
    legend = {str(level): meaning for level, meaning in enumerate(criteria)}
    return {"type": kind, kind: score, "legend": legend, "probabilities": chances, "confidence": _SURE} | written
