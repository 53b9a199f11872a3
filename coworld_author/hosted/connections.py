"""Keeps connections open between calls."""

import contextlib
import ipaddress
import ssl
from collections.abc import AsyncIterator, Mapping
from functools import cache
from typing import Any

import httpx

from coworld_author._version import __version__
from coworld_author.errors import CannotJudgeError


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
