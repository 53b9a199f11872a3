"""Looks up the links in a manifest. This is the only part of `certify` that leaves the machine by itself."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx

from coworld_author._version import __version__
from coworld_author.evidence.folder import LinkRecord, Pointer
from coworld_author.manifest.model import Manifest


def look_up_links(manifest: Manifest) -> list[LinkRecord]:
    links = dict(reversed(list(_links(manifest))))
    headers = {"User-Agent": f"coworld-author/{__version__}"}
    with httpx.Client(headers=headers, timeout=15, follow_redirects=True) as client, ThreadPoolExecutor(4) as threads:
        return list(threads.map(lambda link: _look_up(client, *link), reversed(links.items())))


def _links(manifest: Manifest) -> Iterator[tuple[str, Pointer]]:
    for path, role in manifest.roles():
        if role.source_url:
            yield role.source_url, [*path, "source_url"]
    game = manifest.game.model_dump(by_alias=True, include={"docs", "protocols"})
    yield from _linked_docs(game, ["game"])


def _linked_docs(node: object, path: Pointer) -> Iterator[tuple[str, Pointer]]:
    if isinstance(node, dict) and node.get("type") == "uri":
        yield node["value"], [*path, "value"]
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _linked_docs(child, [*path, key])


def _look_up(client: httpx.Client, url: str, used_at: Pointer) -> LinkRecord:
    try:
        with client.stream("GET", url) as response:
            return LinkRecord(url=url, used_at=used_at, status=response.status_code)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return LinkRecord(url=url, used_at=used_at, error=str(error) or type(error).__name__)
