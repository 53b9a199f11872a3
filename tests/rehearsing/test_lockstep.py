"""What two episodes in lockstep may vouch for, when those on the clock parted."""

import pytest

from tests.rehearsing.scripts import Run, to_all, turns

DEAL = to_all(kind="deal", hand=[1, 2, 3, 4])
PLAY, OTHER_PLAY = (DEAL + turns((11, 22, pot), lambda pot: pot) for pot in (33, 44))


@pytest.mark.parametrize(
    ("variant", "script", "status"), [(None, PLAY, "pass"), ("other", PLAY, "unchecked"), (None, (), "unchecked")]
)
def test_a_pair_in_lockstep_speaks_only_for_its_variant_and_only_if_it_left_something(
    tmp_path, variant, script, status
):
    run = Run(tmp_path)
    run.episode("seeded", PLAY, seed=1)
    run.episode("seeded", OTHER_PLAY, seed=1, scores=(5, 2))
    run.episode("reseeded", to_all(kind="deal", hand=[5, 6, 7, 8]) + turns((1, 2, 3)), seed=2, waits_for_actions=False)
    for name in ("lockstep-1", "lockstep-2"):
        run.episode("lockstep", script, name=name, seed=1, variant=variant)
        if not script:
            for file in ("results.json", "replay"):
                (tmp_path / name / file).unlink()
    assert run.statuses("seed.trajectory") == status
