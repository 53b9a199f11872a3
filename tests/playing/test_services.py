"""The stand-ins for the platform's HTTP services, over real sockets."""

import asyncio
from types import SimpleNamespace

import httpx

from coworld_author.harness.services import Services

LOOPBACK = SimpleNamespace(harness_bind="127.0.0.1", harness_host="127.0.0.1")


def with_services(folder, visit):
    async def serve():
        async with Services(folder).serve(LOOPBACK) as services, httpx.AsyncClient(trust_env=False) as client:
            await visit(services, client)

    asyncio.run(serve())


def test_an_upload_needs_a_length_and_a_refused_one_keeps_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr("coworld_author.harness.services.ARTIFACT_LIMIT", 10)

    async def chunks():
        yield b"second"

    async def visit(services, client):
        url = services.artifact_url(1)
        assert (await client.post(url, content=b"zip")).status_code == 501
        assert (await client.put(url, content=b"first")).status_code == 201
        assert services.refusals == {}
        assert (await client.put(url, content=b"x" * 11)).status_code == 413
        assert (await client.put(url, content=chunks())).status_code == 411
        assert (services.uploads, services.refusals) == ({1: 5}, {1: 411})

    with_services(tmp_path, visit)
    assert (tmp_path / "policy_artifact_1.zip").read_bytes() == b"first"
