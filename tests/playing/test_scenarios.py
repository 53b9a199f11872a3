"""Scenarios played for real: behaviours that combine, and a certification behind a firewall."""

import pytest

from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.terms import Capability, Ending, Kind, Role
from coworld_author.harness.scenario import Scenario
from coworld_author.judge.declaration import NO_RELAY
from coworld_author.runtimes.containers import DockerRuntime
from coworld_author.scenarios.behaviours import Drop, Late
from coworld_author.scenarios.maker import fixture_seats
from coworld_author.scenarios.plan import HostedPlan
from tests.support.specimen import certify_specimen, complaints, config, unchecked

pytestmark = pytest.mark.slow


def test_two_behaviours_combine_in_one_scenario(tmp_path, monkeypatch):
    def plan(self):
        seats, brisk = fixture_seats(self.manifest, tmp_path), config(turn_timeout_seconds=0.5)
        return [Scenario("both", (Kind.LATE,), "Late, and cut off", brisk, seats, behaviours=(Late(1), Drop()))]

    monkeypatch.setattr(HostedPlan, "plan", plan)
    certify_specimen(tmp_path, scenarios=["both"], select=["seats.late"])
    (episode,) = Evidence.load(tmp_path / "out").episodes
    late, dropped = episode.record.seats
    assert (episode.record.ending, late.role, dropped.role) == (Ending.FINISHED, Role.LATE, Role.DROPPED)
    assert late.traffic.connected_at - dropped.traffic.connected_at > 0.9
    assert dropped.traffic.closed_by == "harness"
    assert 0 < dropped.traffic.sent < late.traffic.sent


@pytest.mark.parametrize("smoke", [["smoke"], []], ids=["smoke-as-control", "own-control"])
def test_behind_a_firewall_certify_plays_without_the_relay(tmp_path, specimen_image, monkeypatch, smoke):
    monkeypatch.setattr(DockerRuntime, "harness_bind", "127.0.0.1")
    scenarios = [*smoke, "seeded-1", "dropped-seat"]
    report = certify_specimen(
        tmp_path, image=specimen_image, scenarios=scenarios, select=["results", "players", "seats.dropped"]
    )
    assert (complaints(report), report.exit_code(), report.verdict) == ({}, 0, "partial")
    assert unchecked(report)["seats.dropped"] == NO_RELAY.reason

    evidence = Evidence.load(tmp_path / "out")
    assert Capability.RELAY not in evidence.run.capabilities
    standing = {each.name: (each.record.ending, each.record.relayed) for each in evidence.episodes}
    assert standing == dict.fromkeys(scenarios, (Ending.FINISHED, False))
    assert any(each.record.superseded and each.record.relayed for each in evidence.attempts)


def test_an_error_in_planning_one_experiment_leaves_its_check_unchecked(tmp_path, monkeypatch):
    monkeypatch.setattr("coworld_author.scenarios.wrong_moves.shapes_of", lambda *_: {}["shape"])
    report = certify_specimen(tmp_path, select=["seats.wrong-moves", "players.act"], scenarios=["wrong-moves"])
    assert "error of its own in planning wrong-moves (KeyError" in report.check("seats.wrong-moves").reason
    assert report.check("players.act").status == "pass"
