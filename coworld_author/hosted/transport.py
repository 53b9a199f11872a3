"""Keeps connections open between calls, and reads a response in bounded memory with the token taken out."""

import contextlib
import ipaddress
import json
import ssl
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from functools import cache
from typing import Any

import httpx
from pydantic_core import from_json

from coworld_author._version import __version__
from coworld_author.errors import CannotJudgeError

TOKEN_MARK = b"<your Softmax token>"

_CHUNK = 1 << 18
# Anything shorter would be found by chance in what a game wrote.
_SHORTEST_TOKEN = 8


class Connections:
    """One small pool for each call in flight: httpx's work per call grows with the square of a pool's size."""

    def __init__(self, server: str) -> None:
        self._uses_proxies = not _is_loopback(httpx.URL(server).host)
        self._idle: list[httpx.AsyncClient] = []

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, url: httpx.URL, body: Mapping[str, Any] | None, headers: Mapping[bytes, bytes]
    ) -> AsyncIterator[httpx.Response]:
        pool = self._idle.pop() if self._idle else self._new_pool()
        try:
            async with pool.stream(method, url, json=body, headers=headers) as response:
                yield response
        finally:
            self._idle.append(pool)

    def _new_pool(self) -> httpx.AsyncClient:
        try:
            return httpx.AsyncClient(
                headers={"User-Agent": f"coworld-author/{__version__}", "Accept-Encoding": "gzip"},
                timeout=httpx.Timeout(120, connect=15),
                verify=_certificates(),
                trust_env=self._uses_proxies,
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            # The error's own text may quote a proxy's password.
            raise CannotJudgeError(
                f"The environment's proxy or certificate settings cannot be used ({type(error).__name__}).",
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE; a SOCKS proxy needs the `socksio` package.",
            ) from None

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class UnusableBodyError(Exception):
    """Asking again would not help. The message is a clause."""


async def read_body(response: httpx.Response, write: Callable[[bytes], object], limit: int, token: bytes) -> None:
    """Write the decoded body. `limit` counts decoded bytes, so it stops a compression bomb too."""
    size, held = 0, b""
    async for chunk in _decoded(response):
        size += len(chunk)
        if size > limit:
            raise UnusableBodyError(f"it is larger than the cap of {limit / 2**20:g} MiB")
        data = without_token(held + chunk, token)
        cut = max(0, len(data) - len(token))
        write(data[:cut])
        held = data[cut:]
    write(held)


def without_token(data: bytes, token: bytes) -> bytes:
    return data.replace(token, TOKEN_MARK) if len(token) >= _SHORTEST_TOKEN else data


async def _decoded(response: httpx.Response) -> AsyncIterator[bytes]:
    # httpx inflates each chunk whole, a thousand times its size at worst.
    encoding = response.headers.get("Content-Encoding", "").strip().lower() or "identity"
    if encoding not in ("identity", "gzip", "deflate"):
        raise UnusableBodyError(f"it came in the unknown encoding {encoding[:40]!r}")
    inflater = None if encoding == "identity" else zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        async for data in response.aiter_raw():
            if inflater is None:
                yield data
                continue
            while not inflater.eof and (content := inflater.decompress(data, _CHUNK)):
                yield content
                data = inflater.unconsumed_tail
            if inflater.unused_data:
                raise UnusableBodyError("it goes on after the end of its compressed stream")
    except zlib.error as error:
        raise httpx.DecodingError(str(error)) from None
    if inflater and not inflater.eof:
        raise httpx.DecodingError("the compressed body was cut short")


def parse_json(data: bytes) -> Any:
    """Parse to values that a record can store. Raises `ValueError`."""
    try:
        return from_json(data)
    except ValueError:
        # Text that was cut in the middle of a character is still worth having.
        try:
            mended = json.dumps(json.loads(data.decode(errors="replace")), ensure_ascii=False)
        except RecursionError:
            raise ValueError("nested too deep") from None
        return from_json(mended.encode(errors="replace"))
