"""A policy's memory passes as private only where it was searched for."""

import json

import pytest

from coworld_author.evidence.optional_files import MEMORY_INPUT, memory_input
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from tests.secrets.tables import played
from tests.support.specimen import manifest

CHECK, POLICY = "artifacts.memory-private", "sha256:" + "ab" * 32


def judged(folder, spoil, *, deals=1):
    evidence = played(folder, lambda game: game.turn(lambda me: {"you": me}, {"turn": 1}), deals=deals)
    for episode in evidence.attempts:
        (episode.folder / MEMORY_INPUT).write_bytes(memory_input([POLICY]))
    spoil(evidence.attempts[0].record)
    document = manifest(image="specimen")
    document["game"]["memory"] = {"protocol": "append-v1"}
    source = source_from_bytes(json.dumps(document).encode(), "manifest.json")
    case = Case("certify", source, SettingsSource(Settings()), source, evidence)
    return next(result for result in judge([case], Selection([CHECK])) if result.id == CHECK)


def without_a_relay(record):
    for seat in record.seats:
        seat.traffic = None


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (without_a_relay, "No frame to a seat was seen"),
        (lambda record: setattr(record.spectator, "first_received_at", None), "before /global showed"),
        (lambda record: setattr(record.spectator, "capped", True), "more than its recordings keep"),
    ],
)
def test_frames_that_were_not_searched_leave_it_unchecked_unless_another_episode_was(tmp_path, spoil, says):
    alone = judged(tmp_path / "one", spoil)
    assert (alone.status, says in alone.reason) == ("unchecked", True)
    assert judged(tmp_path / "two", spoil, deals=2).status == "pass"
