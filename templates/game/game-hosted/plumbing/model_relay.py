"""Makes a seat's model calls. The seat supplies the messages; the game names the model and the slot to charge."""

import asyncio
import contextlib
import json
import os
import socket

from plumbing.model_calls import Message, Outcome
from plumbing.model_http import post
from plumbing.wire import encode

MAX_REQUEST_BYTES = 256 * 1024
MAX_TOKENS = 4096
MAX_SECONDS = 120
# As many as the sidecar's 30 a minute allow in an episode of 20 minutes.
USUAL_CALLS = 600


async def relay(channel: socket.socket, slot: int) -> None:
    """Serve one call at a time, until the seat hangs up or passes a limit."""
    reader, writer = await asyncio.open_connection(sock=channel, limit=MAX_REQUEST_BYTES)
    # A line that is too long raises ValueError.
    with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
        for _ in range(int(os.environ.get("SEAT_MODEL_CALLS", USUAL_CALLS))):
            if not (line := await reader.readline()):
                return
            try:
                request = _checked(line)
            except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
                outcome = Outcome(problem="the game could not read the call")
            else:
                outcome = await post(*request, slot)
            writer.write(f"{encode(outcome._asdict())}\n".encode())
            await writer.drain()


def _checked(line: bytes) -> tuple[list[Message], int, float]:
    request = json.loads(line)
    messages = [{"role": message["role"], "content": message["content"]} for message in request["messages"]]
    max_tokens, seconds = int(request["max_tokens"]), float(request["seconds"])
    is_text = all(isinstance(value, str) for message in messages for value in message.values())
    if not (messages and is_text and max_tokens > 0 and seconds > 0):
        raise ValueError("not a call")
    return messages, min(max_tokens, MAX_TOKENS), min(seconds, MAX_SECONDS)
