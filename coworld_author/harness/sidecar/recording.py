"""The file in the project that keeps a real model's replies, one to a line."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from coworld_author.analysis.noise import mask_clocks
from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.credentials import mask_credentials
from coworld_author.evidence.model_calls import Route, Source
from coworld_author.evidence.output import write_atomically
from coworld_author.harness.sidecar.exchange import Reply, Request
from coworld_author.harness.sidecar.shapes import shape_of
from coworld_author.manifest.text import dotted, printable, two_ends
from coworld_author.runtimes.interface import MachineError

_LARGEST_FILE = 128 * 2**20
_PROMPT_KEPT = 4000
_QUESTION = 200
_MERGE_MARKER = re.compile(r"([<=>|])\1{6}( |$)")
_UUID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LABELS = ("user", "metadata", "session_id", "trace", "safety_identifier", "prompt_cache_key")
_SHAPING = ("tools", "tool_choice", "response_format", "output_config", "output_format", "questions")

Features = tuple[frozenset[object], ...]


class Recorded(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal[1]
    """On every line, so that the lines of two recordings can be joined."""
    request: str
    """A digest of the request."""
    caller: str
    route: Route
    shape: str
    """A digest of its tools, schema or questions."""
    model: str = ""
    reply: str
    tool: str | None = None
    is_cut_off: bool = False
    tokens: tuple[NonNegativeInt, NonNegativeInt] | None = None
    prompt: str
    """Of a long one, the two ends."""

    def as_reply(self, *, is_exact: bool) -> Reply:
        return Reply(Source.RECORDING, self.reply, self.tool, self.is_cut_off, self.tokens if is_exact else None)

    @cached_property
    def features(self) -> Features:
        return _features(self.prompt)


def digest_of(request: Request) -> str:
    """Clock times, UUIDs and labels for the provider's accounts do not make a request another one."""
    return _digest({"route": request.route, **{k: v for k, v in request.body.items() if k not in _LABELS}})


def kind_of(request: Request) -> tuple[str, Route, str]:
    """Its caller, route and shape. Only a reply to a request of the same kind can stand in for its own."""
    game = "game" if request.seat is None else "game, for a seat"
    caller = game if request.caller is None else f"player {printable(request.player or '')}"
    shape = {key: request.body[key] for key in _SHAPING if request.body.get(key)}
    if prefill := shape_of(request).prefill:
        shape["prefill"] = prefill
    return caller, request.route, _digest(shape)


def _digest(value: Mapping[str, Any]) -> str:
    text = json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(_UUID.sub(b"", mask_clocks(text))).hexdigest()[:24]


def _kept(prompt: str) -> str:
    return two_ends(mask_credentials(printable(prompt)), _PROMPT_KEPT)


def _features(prompt: str) -> Features:
    """The instructions and the closing question say what kind of reply is wanted, so their words count apart."""
    text = _UUID.sub(b"", mask_clocks(prompt.encode())).decode(errors="replace")
    words = re.findall(r"\w+", text)
    parts = (text.partition("\n\n[user]\n")[0], text[-_QUESTION:], text)
    plain_words = (frozenset[object](re.findall(r"[^\W\d]+", part)) for part in parts)
    return (*plain_words, frozenset(zip(words, words[1:], words[2:], strict=False)))


def _likeness(one: Features, other: Features) -> float:
    shares = [len(a & b) / len(a | b) if a or b else 1.0 for a, b in zip(one, other, strict=True)]
    return sum(shares) / len(shares)


def nearest(request: Request, entries: list[Recorded]) -> tuple[float, Recorded]:
    """The entry whose prompt is most like the request's, and how alike, up to 1. The lines' order decides nothing."""
    features = _features(_kept(request.prompt))
    scored = ((_likeness(features, entry.features), entry) for entry in entries)
    return min(scored, key=lambda pair: (-pair[0], pair[1].request))


class Recording:
    def __init__(self, path: Path, name: str) -> None:
        """Raises `CannotJudgeError` for a file that is there and cannot be used."""
        self._path, self.name = path, name
        self._as_utf8: bytes | None = None
        """The file's content, if it must be written again before a line can be added."""
        self.entries: dict[str, Recorded] = {}
        """By digest. Of two lines for one request, the later holds."""
        for number, line in enumerate(self._read().split("\n"), 1):
            if line.strip():
                entry = self._parse(line.strip(), number)
                self.entries[entry.request] = entry

    def _read(self) -> str:
        try:
            if not os.path.lexists(self._path):
                return ""
            if not self._path.is_file() or self._path.stat().st_size > _LARGEST_FILE:
                raise self._damaged(f"is not a regular file of at most {_LARGEST_FILE // 2**20} MiB", "Move it aside.")
            data = self._path.read_bytes()
            text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
        except OSError as error:
            raise self._damaged(f"cannot be read ({error.strerror})", "Check its owner and permissions.") from None
        except UnicodeDecodeError:
            raise self._damaged("is not text in UTF-8", "Restore it, or delete it and record again.") from None
        tidy = (text if text.endswith("\n") or not text else f"{text}\n").encode(errors="replace")
        self._as_utf8 = None if tidy == data else tidy
        return text

    def _parse(self, line: str, number: int) -> Recorded:
        if _MERGE_MARKER.match(line):
            raise self._damaged(f"has a merge marker on line {number}", "Delete the markers, and keep both sides.")
        try:
            return Recorded.model_validate_json(line.lstrip("\ufeff"))
        except ValidationError as error:
            first = error.errors()[0]
        if first["loc"] == ("format",) and type(first["input"]) is int and first["input"] > 1:
            raise self._damaged(f"has format {first['input']} on line {number}", "Upgrade coworld-author.")
        problem = f"`{dotted(first['loc'])}`: {first['msg']}" if first["loc"] else "it is not one whole JSON object"
        remedy = "Delete that line, or delete the file and record again with --model."
        raise self._damaged(f"is damaged on line {number} ({problem})", remedy)

    def _damaged(self, problem: str, remedy: str) -> CannotJudgeError:
        return CannotJudgeError(printable(f"The recording of model replies, {self.name}, {problem}."), remedy)

    def require_writable(self) -> None:
        """Before anything is spent."""
        existing = next(path for path in (self._path, *self._path.parents) if os.path.lexists(path))
        if not os.access(existing, os.W_OK) or not (existing == self._path or existing.is_dir()):
            raise self._damaged("cannot be written", "Check its folder and its permissions.")

    def alike(self, request: Request) -> list[Recorded]:
        kind = kind_of(request)
        return [entry for entry in self.entries.values() if (entry.caller, entry.route, entry.shape) == kind]

    def add(self, request: Request, reply: Reply, model: str) -> Recorded:
        """The line is on disk when this returns."""
        caller, route, shape = kind_of(request)
        entry = Recorded(
            format=1,
            request=digest_of(request),
            caller=caller,
            route=route,
            shape=shape,
            model=model,
            reply=reply.text,
            tool=reply.tool,
            is_cut_off=reply.is_cut_off,
            tokens=reply.tokens,
            prompt=_kept(request.prompt),
        )
        earlier, self.entries[entry.request] = self.entries.get(entry.request), entry
        if earlier is None or earlier.as_reply(is_exact=False) != entry.as_reply(is_exact=False):
            self._append(entry.model_dump_json(exclude_defaults=True).encode() + b"\n")
        return entry

    def _append(self, line: bytes) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._as_utf8 is not None:
                write_atomically(self._path, self._as_utf8)
                self._as_utf8 = None
            with self._path.open("ab") as file:
                file.write(line)
        except OSError as error:
            message = f"The recording of model replies, {self.name}, cannot be written ({error.strerror})."
            raise MachineError(printable(message), "Free some space, or check its permissions.") from None
