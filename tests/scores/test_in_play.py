"""The experiments on scores, played against the specimen."""

import pytest

from tests.support.cases import CASE_FIELDS, trips
from tests.support.specimen import brisk, certify_specimen, complaints

pytestmark = pytest.mark.slow


@pytest.mark.long
@pytest.mark.parametrize(
    CASE_FIELDS,
    [
        trips("results.slots", "fail", "scores-by-arrival", "order of joining", scenarios=["join-order"]),
        trips("results.meaningful", "warn", "idle-draws", "forces a draw", scenarios=["idle"]),
    ],
)
def test_one_fault_gives_one_complaint(tmp_path, check_id, status, switches, says, options):
    report = certify_specimen(tmp_path, switches, edit=brisk, timeout_seconds=4, **options)
    assert complaints(report) == {check_id: status}
    assert says in report.check(check_id).findings[0].message
