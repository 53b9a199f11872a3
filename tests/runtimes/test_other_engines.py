"""Docker Desktop and rootless engines, simulated on the real engine."""

import asyncio
import copy
from collections import Counter

import docker
import pytest

from coworld_author.harness.gate import Gate
from tests.support.specimen import certify_specimen, complaints, unchecked


def test_a_port_that_is_reported_late_is_waited_for(tmp_path, specimen_image, monkeypatch):
    inspect, asked = docker.APIClient.inspect_container, Counter()

    def late(api, container):
        found = copy.deepcopy(inspect(api, container))
        asked[container] += 1
        if asked[container] < 4:
            found["NetworkSettings"]["Ports"] = [None, {"8080/tcp": []}, {"8080/tcp": [{"HostPort": "0"}]}][
                asked[container] - 1
            ]
        return found

    monkeypatch.setattr(docker.APIClient, "inspect_container", late)
    report = certify_specimen(tmp_path, image=specimen_image, select=["contract.finishes"])
    assert report.check("contract.finishes").status == "pass"
    assert max(asked.values()) >= 4


def test_an_engine_whose_containers_cannot_reach_our_loopback_fails_no_game(tmp_path, specimen_image, monkeypatch):
    monkeypatch.setattr("coworld_author.runtimes.networks.is_our_address", lambda address: False)
    report = certify_specimen(tmp_path, image=specimen_image, scenarios=["smoke", "seeded-1", "silent-seat"])
    assert (complaints(report), report.exit_code()) == ({}, 0)
    assert report.check("seats.silent").status == "pass"
    assert "relay" in unchecked(report)["players.act"]


@pytest.mark.parametrize(("weights", "most"), [([3, 3, 3], 6), ([5, 5], 5), ([33, 1], 33), ([1] * 9, 8)])
def test_episodes_take_room_by_their_programs(weights, most):
    inside, peaks = [], []

    async def play(gate, weight):
        async with gate.holding(weight):
            inside.append(weight)
            await asyncio.sleep(0.01)
            peaks.append(sum(inside))
            inside.remove(weight)

    async def play_all():
        gate = Gate(8)
        await asyncio.gather(*(play(gate, weight) for weight in weights))

    asyncio.run(play_all())
    assert max(peaks) == most


def test_an_awaited_episode_goes_first_and_one_that_gives_up_leaves_its_place():
    order = []

    async def play(gate, name, **options):
        async with gate.holding(1, **options):
            order.append(name)

    async def play_all():
        gate = Gate(1)
        async with gate.holding(1):
            tasks = [asyncio.create_task(play(gate, name, first=name == "awaited")) for name in ("a", "b", "awaited")]
            await asyncio.sleep(0)
            tasks[0].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    asyncio.run(play_all())
    assert order == ["awaited", "b"]
