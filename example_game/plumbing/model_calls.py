"""One call to the platform's model sidecar: made here, or by the game for a seat that it hosts."""

import functools
import json
import os
import socket
import time
from collections.abc import Sequence
from typing import NamedTuple

from plumbing.wire import encode

ENDPOINT = "COWORLD_LLM_ENDPOINT"
# Set in a seat's process: the number of the socket on which the game takes its calls.
CHANNEL = "SEAT_MODEL_CHANNEL"

# A `role` and its `content`.
Message = dict[str, str]


class Outcome(NamedTuple):
    text: str = ""
    # Why there is no text.
    problem: str | None = None
    # The seconds after which the same call may work, or None if it would not.
    retry_after: float | None = None
    # Whether every later call would fail too.
    final: bool = False


TOO_SLOW = Outcome(problem="the model did not answer in time")


def call(messages: Sequence[Message], max_tokens: int, seconds: float) -> Outcome:
    """Returns within `seconds`, and reports a failure rather than raise it."""
    if CHANNEL in os.environ:
        return _channel().call(messages, max_tokens, seconds)
    if not os.environ.get(ENDPOINT):
        return Outcome(problem="no model is offered here", final=True)
    # Imported here because they slow the start of a player that never calls.
    import asyncio

    from plumbing.model_http import post

    return asyncio.run(post(messages, max_tokens, seconds))


class Channel:
    """A seat's end of its socket to the game: a line of JSON for each call, and one for each outcome."""

    def __init__(self, game: socket.socket) -> None:
        self._game = game
        self._unread = b""
        self._owed = 0

    def call(self, messages: Sequence[Message], max_tokens: int, seconds: float) -> Outcome:
        deadline = time.monotonic() + seconds
        request = {"messages": messages, "max_tokens": max_tokens, "seconds": seconds}
        try:
            self._game.settimeout(max(seconds, 0.001))
            self._game.sendall(f"{encode(request)}\n".encode())
            self._owed += 1
            # The outcomes of calls that were given up on come first.
            while self._owed:
                line = self._read_line(deadline)
                self._owed -= 1
        except TimeoutError:
            return TOO_SLOW
        except OSError:
            return Outcome(problem="the game makes no more calls for this seat", final=True)
        return Outcome(**json.loads(line))

    def _read_line(self, deadline: float) -> bytes:
        while b"\n" not in self._unread:
            self._game.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (chunk := self._game.recv(64 * 1024)):
                raise ConnectionResetError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return line


@functools.cache
def _channel() -> Channel:
    return Channel(socket.socket(fileno=int(os.environ[CHANNEL])))
