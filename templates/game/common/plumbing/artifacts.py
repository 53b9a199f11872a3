"""Reading and writing the platform's URIs: `file://`, `http://` and `https://`."""

import os
import time
from urllib.parse import unquote, urlsplit

HTTP_ATTEMPTS = 3
HTTP_TIMEOUT_SECONDS = 30


class TransferError(OSError):
    """Its message is safe for the public log."""


def read(uri: str) -> bytes:
    if is_http(uri):
        return _request("GET", uri, None)
    try:
        with open(local_path(uri), "rb") as file:
            return file.read()
    except OSError as error:
        raise TransferError(f"reading a file failed: {error}") from None


def write(uri: str, data: bytes, http_method: str = "PUT") -> None:
    if is_http(uri):
        _request(http_method, uri, data)
        return
    try:
        _write_whole(local_path(uri), data)
    except OSError as error:
        raise TransferError(f"writing a file failed: {error}") from None


def _write_whole(path: str, data: bytes) -> None:
    # The platform collects a file as soon as it exists, so it must appear whole.
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{name}.partial")
    with open(partial, "wb") as file:
        file.write(data)
    os.replace(partial, os.path.join(folder, name))


def is_http(uri: str) -> bool:
    return urlsplit(uri).scheme in ("http", "https")


def local_path(uri: str) -> str:
    parts = urlsplit(uri)
    if parts.scheme not in ("file", ""):
        raise OSError(f"unsupported URI scheme {parts.scheme!r}")
    return unquote(parts.path) if parts.scheme else uri


def _request(method: str, url: str, data: bytes | None) -> bytes:
    # Imported here because most episodes use files, and these slow the start.
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    request = Request(url, data, {"Content-Type": "application/json"} if data else {}, method=method)
    for attempt in range(HTTP_ATTEMPTS):
        time.sleep(attempt * 0.5)
        try:
            with urlopen(request, timeout=HTTP_TIMEOUT_SECONDS) as response:
                return bytes(response.read())
        except HTTPError as error:
            problem = f"HTTP {error.code}"
            if error.code < 500 and error.code != 429:
                break
        except (OSError, HTTPException) as error:
            problem = type(error).__name__
    # A signed URL is a credential and the log is public, so name the host only.
    raise TransferError(f"{method} to {urlsplit(url).hostname} failed: {problem}")
