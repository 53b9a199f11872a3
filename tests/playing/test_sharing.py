"""Copies of one player in one container, and what happens when they upset each other."""

import pytest

from coworld_author.evidence.episode import Episode, seat_artifact
from coworld_author.evidence.episode_record import EpisodeRecord, FileRecord, ProgramRecord, SeatRecord, Traffic
from coworld_author.harness.sharing import may_be_spoiled
from tests.support.specimen import certify_specimen, complaints, config, unchecked


def seat(role="baseline", *, reached=True, sent=3, closed_by=None, player="baseline", **program):
    program = ProgramRecord(**{"shared": True, "exit_code": 0, **program})
    traffic = Traffic(reached=reached, sent=sent, closed_by=closed_by)
    return SeatRecord(slot=0, player=player, role=role, program=program, traffic=traffic)


KILLED = {"exit_code": 137, "stopped_by_us": True}


@pytest.mark.parametrize(
    ("ending", "last", "is_spoiled"),
    [
        ("finished", seat(), False),
        ("finished", seat(exit_code=1), True),
        ("finished", seat(exit_code=1, shared=False), False),
        ("finished", seat(sent=0), True),
        ("finished", seat(sent=0, player="idler"), False),
        ("finished", seat(**KILLED), True),
        ("finished", seat("dropped", exit_code=1), False),
        ("finished", seat("late", sent=0), False),
        ("player-crashed", seat(reached=False, sent=0), True),
        ("player-crashed", seat("dropped", reached=False, exit_code=1), True),
        ("game-exited", seat(exit_code=1, closed_by="game"), False),
        ("game-exited", seat(exit_code=1, closed_by="seat"), True),
        ("game-exited", seat(reached=False, exit_code=1), True),
        ("stalled", seat(reached=False, **KILLED), True),
        ("stalled", seat(sent=0, **KILLED), False),
        ("opened", seat(reached=False, sent=0, **KILLED), False),
        ("interrupted", seat(exit_code=1), False),
    ],
)
def test_which_episodes_sharing_may_have_changed(ending, last, is_spoiled):
    assert may_be_spoiled(EpisodeRecord(name="one", ending=ending, seats=[seat(), seat(), last])) == is_spoiled


def test_a_player_that_makes_an_artifact_may_have_met_anothers_file():
    files = {seat_artifact(0): FileRecord(size=9)}
    assert may_be_spoiled(EpisodeRecord(name="one", ending="finished", seats=[seat()] * 3, files=files))


def certify_four(folder, image, before=""):
    def edit(manifest):
        manifest["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = 4
        fixture = config(4, turns=3, turn_timeout_seconds=30)
        manifest["certification"] = {"game_config": fixture, "players": [{"player_id": "baseline"}] * 4}
        manifest["player"][0]["run"] = ["python", "-c", f"{before}\nimport player"]

    report = certify_specimen(
        folder, image=image, edit=edit, select=["players.exit"], scenarios=["seeded-1", "seeded-2"], jobs=1
    )
    assert (complaints(report), unchecked(report)) == ({}, {})
    episodes = {each.name: Episode(folder / "out/episodes" / each.name) for each in report.episodes}
    assert episodes["seeded-1"].scores == episodes["seeded-2"].scores
    return {name: [seat.program.shared for seat in each.record.seats] for name, each in episodes.items()}


def test_copies_share_a_container_but_for_one_in_the_ordinary_episode(tmp_path, specimen_image):
    assert certify_four(tmp_path, specimen_image) == {"seeded-1": [False, True, True, True], "seeded-2": [True] * 4}


def test_a_player_that_needs_a_container_to_itself_is_given_one_and_not_blamed(tmp_path, specimen_image):
    assert certify_four(tmp_path, specimen_image, "open('/tmp/mine', 'x')") == {
        "seeded-1.attempt-1": [False, True, True, True],
        "seeded-1": [False] * 4,
        "seeded-2": [False] * 4,
    }
