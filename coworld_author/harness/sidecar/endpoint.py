"""Sends calls on to the real endpoint that `--model` names. Only this file uses the key."""

import asyncio
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import httpx

from coworld_author._version import __version__
from coworld_author.evidence.credentials import mask_credentials
from coworld_author.evidence.model_calls import Route
from coworld_author.harness.environment import secret_watchlist
from coworld_author.harness.sidecar.address import ANTHROPIC, Address
from coworld_author.harness.sidecar.exchange import Reply
from coworld_author.harness.sidecar.translation import as_chat, read_reply
from coworld_author.manifest.text import shortened
from coworld_author.runtimes.interface import MachineError

_GREETING_SECONDS = 20
_CALL_SECONDS = 300
_PAUSES = (1.0, 4.0)
_LONGEST_PAUSE = 30.0
_LARGEST_ANSWER = 16 * 2**20
_NO_ROUTE = (404, 405, 501)
_PASSING = (408, 429, 500, 502, 503, 504, 529)
_CHECK_THE_URL = "Check that --model is the address of an OpenAI-compatible or Anthropic API."


class EndpointError(MachineError):
    """The endpoint failed us; nobody's game is at fault."""


@dataclass(frozen=True)
class _Response:
    status: int
    headers: httpx.Headers
    data: bytes

    @cached_property
    def body(self) -> Any:
        try:
            return json.loads(self.data)
        except (ValueError, RecursionError):
            return None


class Endpoint:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.sent = 0
        """The calls that it was given, whether or not it answered."""
        self.names: set[str] = set()
        """The models that it was asked for."""
        self._listed: list[str] = []
        self._lacks: set[Route] = set()
        self._key = secret_watchlist({address.key_variable: address.key})

    async def greet(self) -> None:
        """Asking for its models costs nothing. Many endpoints have no such list, which is no fault."""
        response = await self._request("/models", None, _GREETING_SECONDS)
        if response.status == 401 or 300 <= response.status < 400:
            raise self._refused(response, "/models")
        if response.status == 200 and response.body is None and "html" in response.headers.get("Content-Type", ""):
            raise self._error("answered with a web page, not as a model does", _CHECK_THE_URL)
        listed = response.body.get("data") if isinstance(response.body, dict) else None
        if response.status == 200 and isinstance(listed, list):
            self._listed = [self._clean(str(each["id"])) for each in listed if isinstance(each, dict) and "id" in each]

    async def ask(self, route: Route, body: Mapping[str, Any]) -> Reply | None:
        """None for System One where it is not served."""
        if route in self._lacks:
            return await self.ask(Route.CHAT, as_chat(body)) if route == Route.MESSAGES else None
        name, path = self.name_for(route, body), route.removeprefix("/v1")
        self.sent += 1
        response = await self._post(path, {**body, "model": name})
        if response.status == 200 and (reply := read_reply(route, response.body)):
            self.names.add(name)
            return replace(reply, text=self._clean(reply.text), tool=reply.tool and self._clean(reply.tool))
        # Some servers answer a route that they do not know with 200 and an error.
        if route != Route.CHAT and response.status in (200, *_NO_ROUTE, *((400,) if route == Route.SYSTEM_ONE else ())):
            self.sent -= 1
            self._lacks.add(route)
            return await self.ask(route, body)
        raise self._refused(response, path, name)

    def name_for(self, route: Route, body: Mapping[str, Any]) -> str:
        """A provider's own API knows a model without the provider, and a local server often has only one."""
        slug = str(body["model"])
        if route == Route.SYSTEM_ONE:
            return slug
        if self.address.name or slug in self._listed:
            return self.address.name or slug
        bare = slug.partition("/")[2]
        if self.address.base == ANTHROPIC:
            return bare.replace(".", "-")
        return bare if bare in self._listed else self._listed[0] if len(self._listed) == 1 else slug

    async def _post(self, path: str, body: Mapping[str, Any]) -> _Response:
        for pause in _PAUSES:
            response = await self._request(path, body, _CALL_SECONDS)
            if response.status not in _PASSING:
                return response
            asked = response.headers.get("Retry-After", "")
            await asyncio.sleep(min(float(asked), _LONGEST_PAUSE) if asked.isascii() and asked.isdigit() else pause)
        return await self._request(path, body, _CALL_SECONDS)

    async def _request(self, path: str, body: Mapping[str, Any] | None, seconds: float) -> _Response:
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            async with (
                asyncio.timeout(seconds),
                self._client() as client,
                client.stream(method, self.address.base + path, content=content, headers=self._headers(path)) as got,
            ):
                data = bytearray()
                async for chunk in got.aiter_bytes():
                    data += chunk
                    if len(data) > _LARGEST_ANSWER:
                        raise self._error(f"sent more than {_LARGEST_ANSWER // 2**20} MiB", _CHECK_THE_URL)
                return _Response(got.status_code, got.headers, bytes(data))
        except TimeoutError:
            raise self._error(f"gave no answer in {seconds:g} s", "Check it, or use a faster model.") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = self._quote(str(error) or type(error).__name__)
            raise self._error(f"cannot be reached ({cause})", "Start it, or correct --model.") from None

    def _client(self) -> httpx.AsyncClient:
        try:
            uses_proxies = not self.address.is_loopback
            # The auth that does nothing keeps a login in .netrc from taking the key's place.
            return httpx.AsyncClient(timeout=None, verify=self._certificates, trust_env=uses_proxies, auth=httpx.Auth())
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            # The error's own text may quote a proxy's password.
            problem = f"cannot be reached with the environment's proxy or certificates ({type(error).__name__})"
            raise self._error(problem, "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE.") from None

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    def _headers(self, path: str) -> dict[str, str]:
        headers = {"User-Agent": f"coworld-author/{__version__}", "Content-Type": "application/json"}
        key, may_be_anthropic = self.address.key, path in ("/messages", "/models")
        if may_be_anthropic:
            headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        if key and not (may_be_anthropic and self.address.base == ANTHROPIC):
            headers["Authorization"] = f"Bearer {key}"
        return headers

    def _refused(self, response: _Response, path: str, name: str = "") -> EndpointError:
        status, variable = response.status, self.address.key_variable
        if 300 <= status < 400:
            remedy = "Give its final address to --model; the key is sent nowhere else."
            return self._error(f"answered {path} with a redirect ({status}), which is not followed", remedy)
        if status == 401:
            # Providers quote a part of a wrong key.
            problem = f"refused the key in {variable}" if self.address.key else "wants a key"
            return self._error(f"{problem} (401)", f"Set {variable} to a valid key for it.")
        error = response.body.get("error") if isinstance(response.body, dict) else None
        words = error.get("message", error) if isinstance(error, dict) else error
        said = self._quote(str(words) if words else response.data.decode(errors="replace")) or "nothing"
        if status == 200:
            return self._error(f"answered {path} with no model's reply, but: {said}", _CHECK_THE_URL)
        if status in _PASSING or status >= 500:
            remedy = "Try again when it is well. The replies so far are recorded."
        elif status in (402, 403):
            remedy = f"Check that the key in {variable} may use that model, and has credit."
        elif self._listed and name not in self._listed:
            remedy = f"Name one of its models with --model-name: {self._quote(', '.join(self._listed))}."
        else:
            remedy = f"{_CHECK_THE_URL} --model-name names a model that it has, and that can take the request."
        return self._error(f"answered {path} for {self._quote(name)} with {status}: {said}", remedy)

    def _error(self, problem: str, remedy: str) -> EndpointError:
        return EndpointError(f"The model endpoint {self.address.base} {problem.rstrip('.')}.", remedy)

    def _clean(self, text: str) -> str:
        return self._key.redact_text(text).encode(errors="replace").decode()

    def _quote(self, text: str) -> str:
        text = mask_credentials(self._clean(text))
        if key := self.address.key:  # One that is too short for the watchlist.
            text = text.replace(key, "<key>")
        return shortened(" ".join(text.split()), 300)
