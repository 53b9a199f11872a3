"""What the platform does to every game: a viewer that leaves, short time limits, and players who come at once."""

import pytest

from tests.support.cases import CASE_FIELDS, trips
from tests.support.specimen import certify_specimen, complaints, official

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("contract.finishes", "fail", "needs-its-viewers wall-clock", "status 1", quick=True),
        trips("contract.finishes", "fail", "needs-its-viewers wall-clock", "status 1", scenarios=["seeded-1"]),
        trips("contract.starts", "fail", "slow-health", "timed out after 1 s", quick=True, timeout_seconds=2),
        trips("contract.global-frame", "fail", "empty-greeting", "empty message", quick=True),
        trips("contract.valid-token", "fail", "green-too-soon", "(HTTP 503)", scenarios=["early-seat"]),
        trips(
            "contract.valid-token",
            "fail",
            "off-by-one",
            "Seat 1 (baseline) came with its valid token and got HTTP 403",
            scenarios=["early-seat", "seeded-1", "late-seat", "variant-league"],
        ),
    ],
)
def test_one_fault_gives_one_complaint(tmp_path, check_id, status, switches, says, options):
    report = certify_specimen(tmp_path, switches, **options)
    assert complaints(report) == {check_id: status}
    assert says in report.check(check_id).findings[0].message


def test_a_baseline_that_exits_without_connecting_is_named_with_no_wait_for_the_join_window(tmp_path):
    report = certify_specimen(
        tmp_path, "never-connects", scenarios=["smoke", "seeded-1", "variant-league"], timeout_seconds=100
    )
    assert complaints(report) == {"players.act": "fail"}
    assert {episode.ending for episode in report.episodes} == {"player-crashed"}
    assert official(report)["smoke-episode"] != "pass"
