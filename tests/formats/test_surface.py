"""What a release made public stays. The saved lists are never edited; a release adds its own."""

from pathlib import Path

from tests.formats.surface import surface
from tests.support.specimen import REPOSITORY


def test_everything_public_in_a_release_is_still_there():
    lists = Path(__file__).parent.glob("surface-*.txt")
    promised = {fact for file in lists for fact in file.read_text(encoding="utf-8").splitlines()}
    assert "check seed.repeats is run by certify" in promised
    lost = sorted(promised - set(surface(REPOSITORY)))
    assert not lost, "\n".join(["No longer true:", *lost])
