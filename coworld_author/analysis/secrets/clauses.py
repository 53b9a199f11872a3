"""Takes a prompt apart into clauses: the fields of any JSON in it, and the sentences of the rest."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from coworld_author.analysis.differences import leaves
from coworld_author.analysis.secrets.fields import Roster, fields_of, is_blank, root_of, spelled

_OPENS_JSON = re.compile(r'\{\s*"|\[\s*[\[{"\d]')
_SENTENCE_END = re.compile(r"\n|[.!?;](?=\s)")
_MOST_JSON_STARTS = 200
_LONGEST_CLAUSE = 400
_MOST_VALUES = 12
_WORDS_OF_A_KIND = 8


class Clause(NamedTuple):
    kind: str
    """What its like in other prompts have in common: a JSON path, or its words without names and values."""
    about: int | None
    """The one seat that it names."""
    values: tuple[str, ...]
    """The values of the secret that stand in it."""
    text: str


def words_of(value: Any) -> list[str]:
    return [spelled(leaf) for _, leaf in leaves(value) if not is_blank(leaf)]


class ClauseReader:
    """Finds the clauses that hold one of a secret's values."""

    def __init__(self, values: Collection[str], roster: Roster) -> None:
        self._values, self._roster = values, roster
        self._value = re.compile(rf"(?<!\w)(?:{_any_of(values)})(?!\w|\.\d)", re.IGNORECASE)
        names = _any_of([name for name in roster.names if name]) or "(?!)"
        self._seat = re.compile(rf"(?<!\w)(?:({names})|(?i:slot|seat|player|agent|p)[ _#-]?(\d{{1,3}}))(?!\w)")
        self._sentences: dict[str, list[Clause]] = {}

    def clauses(self, text: str, viewer: int) -> list[Clause]:
        found, read_to, decoder = list[Clause](), 0, json.JSONDecoder()
        for start in [match.start() for match in _OPENS_JSON.finditer(text)][:_MOST_JSON_STARTS]:
            try:
                value, end = decoder.raw_decode(text, start) if start >= read_to else (None, 0)
            except (ValueError, RecursionError):
                continue
            # A bare list takes its meaning from the sentence around it.
            if isinstance(value, dict) or (value and isinstance(value[0], dict)):
                found += [*self._in_prose(text[read_to:start]), *self._in_json(value, viewer)]
                read_to = end
        return found + self._in_prose(text[read_to:])

    def _in_json(self, value: Any, viewer: int) -> Iterator[Clause]:
        for field in fields_of(root_of(value, self._roster, viewer), self._roster):
            words = words_of(field.value)
            if words and len(words) <= _MOST_VALUES and all(word in self._values for word in words):
                text = f"{field.pattern} = {json.dumps(field.value, ensure_ascii=False)}"
                yield Clause(field.place, field.seat, tuple(words), text)
            elif isinstance(field.value, str):
                for clause in self._in_prose(field.value):
                    about = field.seat if clause.about is None else clause.about
                    yield clause._replace(kind=f"{field.place} {clause.kind}", about=about)

    def _in_prose(self, text: str) -> list[Clause]:
        sentences = _SENTENCE_END.split(text)
        for sentence in set(sentences) - self._sentences.keys():
            self._sentences[sentence] = list(self._in_sentence(sentence)) if self._value.search(sentence) else []
        return [clause for sentence in sentences for clause in self._sentences[sentence]]

    def _in_sentence(self, sentence: str) -> Iterator[Clause]:
        """One that names several seats is cut before each name."""
        mentions = list(self._seat.finditer(sentence))
        slots = [self._roster.slot_of(match[1] or match[2]) for match in mentions]
        parts = [(slots[0] if slots else None, sentence)]
        if len(set(slots)) > 1:
            starts = [match.start() for match in mentions]
            parts = [(slot, sentence[a:b]) for slot, a, b in zip(slots, starts, [*starts[1:], None], strict=True)]
        for about, part in parts:
            unnamed = self._seat.sub(" ", part)
            values = tuple(each.casefold() for each in self._value.findall(unnamed))
            if 0 < len(values) <= _MOST_VALUES:
                words = re.findall(r"[^\W\d_]+", self._value.sub(" ", unnamed).casefold())
                kind = " ".join([word for word in words if word not in ("a", "an", "the")][:_WORDS_OF_A_KIND])
                yield Clause(kind, about, values, part.strip()[:_LONGEST_CLAUSE])


def _any_of(texts: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
