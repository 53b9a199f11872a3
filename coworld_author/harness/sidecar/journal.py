"""Writes an episode's model calls to its evidence: redacted, and in bounded space."""

from pathlib import Path

from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall, caller_name
from coworld_author.evidence.recorders import CappedFile, Watchlist
from coworld_author.manifest.text import two_ends

_LONGEST_TEXT = 2**16
# Past this much, a call keeps only the ends of its texts; past twice as much, it is only counted.
_ROOMY_BYTES = 8 * 2**20
_SHORT_TEXT = 200


class Journal:
    def __init__(self, folder: Path, watchlist: Watchlist) -> None:
        self._folder, self._watchlist = folder, watchlist
        self._file: CappedFile | None = None
        self.counts: dict[str, int] = {}
        self.has_unanswered = False

    @property
    def error(self) -> OSError | None:
        return self._file.error if self._file else None

    def count(self, caller: int | None) -> None:
        name = caller_name(caller)
        self.counts[name] = self.counts.get(name, 0) + 1

    def write(self, call: ModelCall) -> None:
        self.has_unanswered |= not call.was_answered
        file = self._file = self._file or CappedFile(self._folder / MODEL_CALLS)
        if file.written >= 2 * _ROOMY_BYTES:
            return
        room = _LONGEST_TEXT if file.written < _ROOMY_BYTES else _SHORT_TEXT
        prompt, reply = self._redacted(call.prompt), self._redacted(call.reply)
        call.prompt, call.reply = two_ends(prompt, room), two_ends(reply, room)
        call.prompt_is_cut = len(prompt) > room
        call.path, call.model = (self._redacted(text)[:_SHORT_TEXT] for text in (call.path, call.model))
        file.write(call.model_dump_json(exclude_defaults=True).encode() + b"\n")

    def _redacted(self, text: str) -> str:
        # JSON can spell half of a character, which UTF-8 cannot.
        return self._watchlist.redact_text(text).encode(errors="replace").decode()

    def close(self) -> None:
        if self._file:
            self._file.close()
