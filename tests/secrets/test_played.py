import pytest

from coworld_author.analysis.secrets.sealed import Change, with_change
from tests.support.specimen import certify_specimen, complaints


def chatty(manifest):
    manifest["game"]["runnable"]["run"] = ["python", "chatty.py"]
    manifest["certification"]["game_config"]["turns"] = 3


def names(report):
    return {episode.name for episode in report.episodes}


@pytest.mark.slow
@pytest.mark.trips("privacy.sealed")
@pytest.mark.parametrize(
    ("switches", "says", "episodes"),
    [
        ("shows-moves", "move is on /global", 2),
        ("logs-moves binary", "move is in the game's log", 2),
        ("shows-pot", "move changes what is on /global", 3),
        ("", None, 2),
    ],
)
def test_a_move_may_be_announced_but_not_shown(tmp_path, switches, says, episodes):
    report = certify_specimen(tmp_path, switches, edit=chatty, select=["privacy.sealed"], scenarios=["sealed-moves"])
    result = report.check("privacy.sealed")
    assert result.status == ("warn" if says else "pass")
    assert all(says in finding.message for finding in result.findings)
    assert sum(name.startswith("sealed-moves") for name in names(report)) == episodes


@pytest.mark.slow
def test_a_game_on_the_clock_has_no_sealed_moves(tmp_path):
    report = certify_specimen(
        tmp_path, "wall-clock shows-moves", edit=chatty, select=["privacy.sealed"], scenarios=["sealed-moves"]
    )
    assert report.check("privacy.sealed").status == "skip"


@pytest.mark.long
def test_a_telltale_is_found_in_play(tmp_path):
    report = certify_specimen(tmp_path, "telltale", select=["privacy.tracking"])
    assert complaints(report) == {"privacy.tracking": "warn"}
    assert sum(name.startswith(("sealed-moves", "more-deals")) for name in names(report)) <= 4


@pytest.mark.parametrize(
    ("data", "place", "new", "changed"),
    [
        (b'{"a": [1, 2]}', ("a", 1), 7, b'{"a": [1, 7]}'),
        (b'{"a": 1}\n', ("a",), 7, b'{"a": 7}\n'),
        (b'{"a": 1}\n{"b": 2}\n', (1, "b"), 7, b'{"a": 1}\n{"b": 7}\n'),
        (b"BID 12", (1,), "9", b"BID 9"),
        (b"\xff\x02", (1,), 5, b"\xff\x05"),
    ],
)
def test_a_move_is_changed_in_any_protocol(data, place, new, changed):
    assert with_change(data, Change(0, 0, place, None, new), is_text=data[0] != 255) == changed
