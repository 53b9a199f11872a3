"""The sidecar's chat route. On asyncio, one deadline covers the whole call, and no proxy variable applies."""

import asyncio
import contextlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from plumbing.model_calls import ENDPOINT, TOO_SLOW, Message, Outcome
from plumbing.wire import encode

USUAL_MODEL = "anthropic/claude-haiku-4.5"
MAX_RESPONSE_BYTES = 1024 * 1024


async def post(messages: Sequence[Message], max_tokens: int, seconds: float, slot: int | None = None) -> Outcome:
    """The game gives a `slot` to charge the call to that seat."""
    model = os.environ.get("COWORLD_LLM_MODEL") or USUAL_MODEL
    body = encode({"model": model, "max_tokens": max_tokens, "messages": messages})
    try:
        async with asyncio.timeout(seconds):
            return _outcome(*await _exchange(body, slot))
    except TimeoutError:
        return TOO_SLOW
    except (OSError, EOFError, ValueError, IndexError, asyncio.LimitOverrunError) as error:
        return Outcome(problem=f"the call to the model broke off ({type(error).__name__})", retry_after=0)


async def _exchange(body: str, slot: int | None) -> tuple[int, dict[str, str], bytes]:
    url = urlsplit(os.environ[ENDPOINT])
    secure = url.scheme == "https"
    if not url.hostname:
        raise ValueError(f"{ENDPOINT} is not a URL")
    # HTTP/1.0, so that the reply does not come in chunks.
    head = [f"POST {url.path.rstrip('/')}/v1/chat/completions HTTP/1.0", f"Host: {url.netloc}"]
    head += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    if slot is not None:
        head.append(f"X-Coworld-Player-Slot: {slot}")
    reader, writer = await asyncio.open_connection(url.hostname, url.port or (443 if secure else 80), ssl=secure)
    try:
        writer.write("\r\n".join([*head, "", body]).encode())
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        size = min(int(headers.get("content-length", MAX_RESPONSE_BYTES)), MAX_RESPONSE_BYTES)
        try:
            data = await reader.readexactly(size)
        except asyncio.IncompleteReadError as ended:
            data = ended.partial
        return int(status.split()[1]), headers, data
    finally:
        writer.transport.abort()


def _outcome(status: int, headers: Mapping[str, str], data: bytes) -> Outcome:
    if status == 200:
        try:
            text = json.loads(data)["choices"][0]["message"]["content"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return Outcome(problem="the model's answer was no chat completion", retry_after=0)
        # A filtered reply has no text.
        return Outcome(text if isinstance(text, str) else "")
    category = headers.get("x-softmax-llm-error-category")
    problem = f"the model call got HTTP {status}" + (f" ({category})" if category else "")
    if category == "spend_limit" or status in (401, 402, 403, 404):
        return Outcome(problem=problem, final=True)
    retryable = headers.get("x-softmax-llm-retryable", str(status in (408, 429) or status >= 500))
    if retryable.lower() != "true":
        return Outcome(problem=problem)
    return Outcome(problem=problem, retry_after=_pause(headers, usual=1.0 if status == 429 else 0.0))


def _pause(headers: Mapping[str, str], usual: float) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * unit) < math.inf:
                return seconds
    return usual
