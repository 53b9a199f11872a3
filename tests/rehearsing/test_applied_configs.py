"""Whether a variant's config reached the game, judged from evidence written by hand."""

import json

import pytest

from tests.rehearsing.scripts import Run, to_all


@pytest.mark.trips("variants.applied")
@pytest.mark.parametrize(
    ("in_the_fixture", "in_the_variant", "status"),
    [
        pytest.param([7, 7], [7, 7], "warn", id="ignored"),
        pytest.param([7, 7], [13, 13], "pass", id="applied"),
        pytest.param([7, 7], [11, 11], "pass", id="clamped"),
        pytest.param([7, 6], [7, 7], "skip", id="a-count-of-the-same-name"),
        pytest.param([2, 2], [2, 2], "skip", id="something-else-of-that-name"),
    ],
)
def test_frames_that_repeat_a_setting(tmp_path, in_the_fixture, in_the_variant, status):
    run = Run(tmp_path)
    for kind, size, told in (("ordinary", 7, in_the_fixture), ("variant", 13, in_the_variant)):
        record = run.episode(kind, [line for value in told for line in to_all(size=value, seed=1)], variant="wide")
        (tmp_path / record.name / "config.json").write_text(json.dumps({"board": {"size": size}, "seed": size // 6}))
    result = run.judged("variants.applied")["variants.applied"]
    assert result.status == status
    assert all("sets `board.size` to 13" in finding.message for finding in result.findings)
