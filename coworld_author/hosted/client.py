"""The Observatory API over HTTP. What cannot be had comes back as a `Gap`; only a lost login or server raises."""

import asyncio
import contextlib
import io
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.hosted_record import Gap, GapKind, Reply
from coworld_author.evidence.output import replacing
from coworld_author.hosted.credentials import LOG_IN
from coworld_author.hosted.transport import Connections, UnusableBodyError, parse_json, read_body, without_token
from coworld_author.manifest.text import shortened

ATTEMPTS = 5
FIRST_BACKOFF_SECONDS = 0.5
JSON_LIMIT = 32 * 2**20

_LONGEST_RETRY_AFTER = 120.0
_LONGEST_TRANSFER = 900.0
_MOST_REDIRECTS = 5
_MOST_PAGES = 200
# This many calls in a row that ran out of attempts mean an outage, which waiting for the rest would only prolong.
_OUTAGE = 8
_GAPS: dict[int, GapKind] = {
    **dict.fromkeys((401, 402, 403), "denied"),
    **dict.fromkeys((404, 410), "absent"),
    **dict.fromkeys((408, 429), "unreachable"),
}

Query = Mapping[str, str | int]
_Sink = Callable[[], contextlib.AbstractContextManager[IO[bytes]]]


class _NoAnswerError(Exception):
    def __init__(self, gap: Gap, retry_after: float | None = None) -> None:
        self.gap, self.retry_after = gap, retry_after


def server_address(given: str) -> str:
    """The server as the credential file spells it: no trailing slash, and no `/observatory`."""
    try:
        url = httpx.URL(given := given.strip())
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise UsageError("--server must be an http(s) URL with no login and no query.", "Leave it out for Softmax.")
    if not 0 < (url.port or 80) < 2**16:
        raise UsageError(f"--server names port {url.port}, which does not exist.", "Give a port from 1 to 65535.")
    return given.rstrip("/").removesuffix("/observatory")


def route(*segments: str | int) -> str:
    """A path in which no id, whoever chose it, can be more than one segment."""
    return "".join(f"/{quote(str(segment), safe='').replace('.', '%2E')}" for segment in segments)


class Client:
    def __init__(self, server: str, token: str) -> None:
        self.server, self._token, self._origin = server, token.encode(), _origin(httpx.URL(server))
        self._connections = Connections(server)
        self._quiet_until = 0.0
        self._answers = self._lost = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.close()

    def url(self, path: str) -> str:
        return f"{self.server}/observatory{path}"

    async def get(self, path: str, query: Query | None = None) -> Reply:
        return (await self._json("GET", path, query))[0]

    async def post(self, path: str, body: Mapping[str, Any]) -> Reply:
        """Retried like any other call, so the body must be safe to send twice."""
        return (await self._json("POST", path, None, body))[0]

    async def get_all(self, path: str, query: Query | None = None) -> Reply:
        """Every entry of a list, whether it comes in pages or as bare arrays continued by a header."""
        query = query or {}
        entries: list[Any] = []
        cursors: list[str] = []
        while len(cursors) < _MOST_PAGES:
            reply, cursor = await self._json("GET", path, {**query, "cursor": cursors[-1]} if cursors else query)
            page = reply.value
            if isinstance(page, dict) and "entries" in page:
                page, cursor = page["entries"], page.get("next_cursor")
            if not isinstance(page, list):
                return reply
            entries += page
            if not cursor:
                return Reply(value=entries)
            if str(cursor) in cursors:
                break
            cursors.append(str(cursor))
        return Reply(gap=Gap(kind="unreadable", detail="the list's pages never end"))

    async def download(self, url: str, target: Path, limit: int) -> Gap | None:
        """Stream a file to disk. It appears whole or not at all."""
        try:
            with replacing(target) as partial:
                await self._call("GET", url, None, lambda: partial.open("wb"), limit)
        except _NoAnswerError as error:
            return error.gap
        return None

    async def _json(
        self, method: str, path: str, query: Query | None, body: Mapping[str, Any] | None = None
    ) -> tuple[Reply, str | None]:
        buffer = io.BytesIO()

        def emptied() -> contextlib.nullcontext[io.BytesIO]:
            buffer.truncate(buffer.seek(0))
            return contextlib.nullcontext(buffer)

        url = self.url(path) + (f"?{httpx.QueryParams(query)}" if query else "")
        try:
            headers = await self._call(method, url, body, emptied, JSON_LIMIT)
            return Reply(value=parse_json(buffer.getvalue())), headers.get("X-Next-Cursor")
        except _NoAnswerError as error:
            return Reply(gap=error.gap), None
        except ValueError:
            return Reply(gap=Gap(kind="unreadable", detail="the reply is not JSON")), None

    async def _call(
        self, method: str, url: str, body: Mapping[str, Any] | None, sink: _Sink, limit: int
    ) -> httpx.Headers:
        failures = 0
        while True:
            answers = self._answers
            await asyncio.sleep(self._quiet_until - time.monotonic())
            try:
                headers = await self._attempt(method, url, body, sink, limit)
            except _NoAnswerError as error:
                if error.gap.kind != "unreachable":
                    raise
                # Losing the race for a shared budget to our own other calls is no sign of trouble.
                failures += error.gap.status != 429 or self._answers == answers
                await self._pause_or_give_up(error, failures)
            else:
                self._answers, self._lost = self._answers + 1, 0
                return headers

    async def _pause_or_give_up(self, error: _NoAnswerError, failures: int) -> None:
        if (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
            raise CannotJudgeError(
                f"The server asks for a pause of {error.retry_after:.0f} s: {error.gap.detail}.",
                "Run the same command again after that.",
            )
        if failures >= ATTEMPTS:
            self._lost += 1
            if self._lost >= _OUTAGE:
                raise CannotJudgeError(f"The server keeps failing: {error.gap.detail}.", "Try again later.")
            raise error
        pause = (error.retry_after or 0) + FIRST_BACKOFF_SECONDS * 2 ** (failures - 1) * random.uniform(0.5, 1)
        if error.gap.status == 429:
            self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
        else:
            await asyncio.sleep(pause)

    async def _attempt(
        self, method: str, url: str, body: Mapping[str, Any] | None, sink: _Sink, limit: int
    ) -> httpx.Headers:
        try:
            async with asyncio.timeout(_LONGEST_TRANSFER), self._opened(method, url, body) as response:
                if response.status_code not in (200, 201, 202):
                    raise await self._refusal(response)
                with sink() as stream:
                    await read_body(response, stream.write, limit, self._token)
                return response.headers
        except UnusableBodyError as error:
            raise _NoAnswerError(Gap(kind="unreadable", detail=str(error))) from None
        except (httpx.InvalidURL, UnicodeError, OverflowError):
            raise _NoAnswerError(Gap(kind="unreadable", detail="its address is not a URL")) from None
        except (httpx.HTTPError, TimeoutError) as error:
            cause = without_token(str(error).encode(errors="replace"), self._token).decode() or type(error).__name__
            raise _NoAnswerError(Gap(kind="unreachable", detail=f"the connection failed ({cause})")) from None

    @contextlib.asynccontextmanager
    async def _opened(self, method: str, url: str, body: Mapping[str, Any] | None) -> AsyncIterator[httpx.Response]:
        # When httpx follows a redirect itself, it reads that body whole, and may take the token to another origin.
        target = httpx.URL(url)
        for _ in range(_MOST_REDIRECTS + 1):
            if target.scheme not in ("https", self._origin[0]):
                raise UnusableBodyError("its address is not an https URL")
            headers = {b"Authorization": b"Bearer " + self._token} if _origin(target) == self._origin else {}
            async with self._connections.stream(method, target, body, headers) as response:
                if method != "GET" or response.next_request is None:
                    yield response
                    return
                target = response.next_request.url
        raise UnusableBodyError("it redirects without end")

    async def _refusal(self, response: httpx.Response) -> _NoAnswerError:
        status, said = response.status_code, bytearray()
        with contextlib.suppress(UnusableBodyError, httpx.HTTPError):
            await read_body(response, said.extend, 1 << 16, self._token)
        detail = f"the server answered {status}{_explanation(bytes(said))}"
        if status == 401 and _origin(response.url) == self._origin:
            raise CannotJudgeError(f"The token was refused: {detail}.", LOG_IN)
        gap = Gap(
            kind="unreachable" if status >= 500 else _GAPS.get(status, "unreadable"), detail=detail, status=status
        )
        return _NoAnswerError(gap, _retry_after(response.headers.get("Retry-After", "")))


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _explanation(body: bytes) -> str:
    try:
        said = parse_json(body)
    except ValueError:
        return ""
    for key in ("detail", "message"):
        said = said.get(key, said) if isinstance(said, dict) else said
    return f" ({shortened(str(said), 300)})" if said else ""


def _retry_after(header: str) -> float | None:
    """Seconds, or an HTTP date."""
    try:
        return max(0.0, float(header))
    except ValueError:
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    return None
