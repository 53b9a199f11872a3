"""The checks on whole replays and on the seated page, on visits that no browser had to make."""

import gzip
import json

import pytest

from coworld_author.analysis.ways_of_ending import other_endings
from coworld_author.evidence.browser import Fault, Playthrough, Shot, Visit, save_visits
from coworld_author.evidence.episode import Episode, Frame
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection, all_checks
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import load_source
from tests.support.specimen import manifest

PLAYING = [Shot(at=at, changed=at > 0) for at in range(4)]
NAMES = ["Ada 1", "Bo 2", "Cy 3"]
SCORES = [31, 12.456, 7]
AGREEING = ["Ada 1: 31", "Bo 2: 12.5", "Cy 3: 7"]


def episode(folder, name, scores=SCORES, *, kind="smoke", role="baseline", ending="finished", **results):
    seats = [SeatRecord(slot=slot, player="baseline", name=each) for slot, each in enumerate(NAMES)]
    seats[-1].role = role
    made = Episode(folder / "episodes" / name, EpisodeRecord(name=name, kinds=[kind], ending=ending, seats=seats))
    (made.folder / "frames").mkdir(parents=True)
    (made.folder / "results.json").write_text(json.dumps({"scores": scores, **results}))
    (made.folder / "replay").write_text('{"chat": ["we are out of sync"]}')
    frames = [Frame(0, "game", "text", 1, json.dumps({"points": each}).encode()) for each in ([20, 9, 5], scores)]
    (made.folder / "frames/global.jsonl").write_bytes(b"".join(frame.to_line() for frame in frames))
    return made


def shown(made, lines=(), earlier=(), ending="looped", fault=None, markup=None):
    seen = Playthrough(seconds=9, states=9, last_pictures=[list(lines)], earlier_lines=list(earlier), fault=fault)
    seen.markup = markup
    visit = Visit(shots=PLAYING, ending="unfinished" if fault else ending, playthrough=seen)
    save_visits(made.folder, "1", {"replay" if made.name == "smoke" else "ending": visit})
    return made


def judged(folder, *episodes):
    (folder / "coworld_manifest.json").write_text(json.dumps(manifest(image="specimen")))
    evidence = Evidence(folder, RunRecord(command="certify"), list(episodes))
    case = Case("certify", load_source(folder / "coworld_manifest.json"), SettingsSource(), evidence=evidence)
    ids = [check.id for check in all_checks(["replay", "pages"]) if "browser" in check.needs]
    return {result.id.removeprefix("replay.viewer-"): result for result in judge([case], Selection(ids))}


def findings(results):
    return [(name, found.severity, found.message) for name, result in results.items() for found in result.findings]


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        (["Ada 1: 31", "Bo 2: 12.5", "Cy 3: 19"], "31, 12.5, 19, which is right for only some seats"),
        (["Ada 1: 7", "Bo 2: 12.5", "Cy 3: 31"], "beside the wrong seats"),
        (["Ada 1", "20", "Bo 2", "9", "Cy 3", "5"], "the scores of an earlier moment"),
        ([*AGREEING, "BO 2 WINS THE MATCH"], "(seat 1), though seat 0 has the highest score"),
        (["red: Ada 1 31", "blue: Bo 2 12", "gold: Cy 3 7", "Winner: gold"], '"Winner: gold" (seat 2)'),
        (["Winner:", "Cy 3"], "(seat 2)"),
        (["Final scores. Winner: Cy 3", *AGREEING], "(seat 2)"),
        (["It's a draw!"], "seat 0 has the highest score"),
        ([*AGREEING, "Replay checksum mismatch in round 4"], "itself says"),
        (["DESYNC at tick 400"], "itself says"),
    ],
)
def test_a_last_picture_that_disagrees_is_one_warning(tmp_path, lines, says):
    [(name, severity, message)] = findings(judged(tmp_path, shown(episode(tmp_path, "smoke"), lines)))
    assert (name, severity) == ("results", "warn")
    assert says in message


@pytest.mark.parametrize(
    ("lines", "results", "status"),
    [
        ([*AGREEING, "Ada 1 wins with 31 points"], {}, "pass"),
        (["31", "Ada 1", "12", "Bo 2", "7", "Cy 3", "31"], {}, "pass"),
        ([*AGREEING, "Bo 2 wins the auction", "Mismatch!", "Desyncs:", "0", "No hash mismatch"], {}, "pass"),
        ([*AGREEING, "Bo 2: we are out of sync"], {}, "pass"),
        ([*AGREEING, "Bo 2 wins"], {"winner": 1}, "pass"),
        ([*AGREEING, "Bo 2 wins"], {"win": [False, True, False]}, "pass"),
        (["Ada 1: 31", "Bo 2: 12.5", "Cy 3: 19"], {"harvest": [31, 12.456, 19]}, "skip"),
        (["Ada 1: 31 coins", "Bo 2: 12.5 coins", "Cy 3: 19 coins"], {}, "skip"),
        (["Ada 1: 310", "Bo 2: 125", "Cy 3: 70"], {}, "skip"),
        (["Ada 1: 31", "Bo 2: 12.5", "Cy 3: out"], {}, "skip"),
        ([], {}, "skip"),
    ],
)
def test_a_viewer_that_rounds_shows_other_things_or_draws_no_text_is_spared(tmp_path, lines, results, status):
    assert judged(tmp_path, shown(episode(tmp_path, "smoke", **results), lines))["results"].status == status


def test_what_is_said_after_every_round_is_not_the_verdict(tmp_path):
    smoke = shown(episode(tmp_path, "smoke"), [*AGREEING, "Bo 2 wins", "Draw"], earlier=["Cy 3 wins", "Draw"])
    assert judged(tmp_path, smoke)["results"].status == "pass"


def test_one_replay_shows_where_the_scores_stand_in_another(tmp_path):
    smoke = shown(episode(tmp_path, "smoke"), ["Red 31", "Blue 12", "Gold 7"])
    forfeit = episode(tmp_path, "absent-seat", [40, 22, -10], kind="absent", role="absent")
    [(_, _, message)] = findings(judged(tmp_path, smoke, shown(forfeit, ["Red 40", "Blue 22", "Gold 0"])))
    assert "shows 0 for seat 2, where the replay of smoke shows its score" in message


def thrown(control="repeated", turn=3):
    return Fault(kind="raised", message=f"TypeError: no turn {turn}", at=40, control=control)


@pytest.mark.parametrize(
    ("faulty", "owner"), [("smoke league draw", "errors"), ("league draw", "league"), ("draw again", "endings")]
)
def test_one_error_in_many_replays_is_one_failure(tmp_path, faulty, owner):
    kinds = {"smoke": "smoke", "league": "league", "draw": "idle", "again": "silent"}
    episodes = [
        shown(episode(tmp_path, name, kind=kind), fault=thrown(turn=len(name)) if name in faulty.split() else None)
        for name, kind in kinds.items()
    ]
    assert [found[:2] for found in findings(judged(tmp_path, *episodes))] == [(owner, "fail")]


@pytest.mark.parametrize("seen", [{"fault": thrown("did-not-repeat")}, {"fault": thrown("out-of-reach")}, {}])
def test_a_replay_that_was_not_seen_to_its_end_says_so(tmp_path, seen):
    results = judged(tmp_path, shown(episode(tmp_path, "smoke"), ending="unfinished", **seen))
    assert findings(results) == []
    assert "was not seen to its end" in results["loops"].reason


def test_the_endings_that_are_opened_are_those_that_add_something(tmp_path):
    smoke = episode(tmp_path, "smoke", reason="turns", finished_at="12:01")
    others = [
        episode(tmp_path, "same", [1, 2, 3], reason="turns", finished_at="12:02"),
        episode(tmp_path, "silent", role="silent", reason="turns"),
        episode(tmp_path, "silent-draw", [0, 0, 0], role="silent", reason="turns"),
        episode(tmp_path, "clock", reason="deadline"),
        episode(tmp_path, "blamed", ending="declared-failure", reason="turns"),
    ]
    for ordered in (others, others[::-1]):
        assert [each.name for each in other_endings(ordered, [smoke], 9)] == ["silent-draw", "blamed", "clock"]


def test_scores_that_a_careless_ranking_gets_wrong_are_opened_and_another_winner_is_preferred(tmp_path):
    smoke = episode(tmp_path, "smoke", [31, 12, 17])
    others = [
        episode(tmp_path, "another-winner", [12, 31, 17]),
        episode(tmp_path, "silent-1", [31, 12, 0], role="silent"),
        episode(tmp_path, "silent-2", [12, 31, 0], role="silent"),
        episode(tmp_path, "negative", [31, 12, -1]),
        episode(tmp_path, "widths-1", [15, 4, 11]),
        episode(tmp_path, "widths-2", [16, 5, 11]),
    ]
    assert [each.name for each in other_endings(others, [smoke], 9)] == ["silent-2", "negative", "widths-1"]


def test_an_ending_that_is_never_opened_leaves_nothing_unchecked(tmp_path):
    smoke, seated = shown(episode(tmp_path, "smoke")), episode(tmp_path, "seat-page", [0, 0, 0], kind="seat-page")
    explored = episode(tmp_path, "explored", kind="explored", reason="deadline")
    assert other_endings([seated, explored], [smoke], 9) == []
    assert judged(tmp_path, smoke, seated, explored)["endings"].status == "skip"


def test_an_error_of_the_start_is_one_warning_though_a_fast_clock_meets_it_in_other_replays(tmp_path):
    smoke = episode(tmp_path, "smoke")
    shots = [Shot(at=at, changed=at > 0) for at in range(6)]
    noted = {"errors": ["TypeError: no turn 3\n at start"], "raised_at": 0.5, "playthrough": Playthrough()}
    save_visits(smoke.folder, "1", {"replay": Visit(shots=shots, ending="looped", **noted)})
    league = shown(episode(tmp_path, "league", kind="league"), fault=thrown())
    assert [found[:2] for found in findings(judged(tmp_path, smoke, league))] == [("errors", "warn")]


def chatty(folder, name, replay=rb'{"say": "\u003cb id=\"cwa-markup\"\u003ex"}'):
    made = episode(folder, name, kind="wrong-moves", role="wrong-moves")
    (made.folder / "replay").write_bytes(replay)
    return made


@pytest.mark.parametrize(
    ("seen", "status"),
    [
        pytest.param({"markup": "element"}, "warn", marks=pytest.mark.trips("replay.viewer-markup")),
        ({"markup": "element", "ending": "unfinished"}, "warn"),
        ({"markup": "text"}, "pass"),
        ({}, "skip"),
        ({"ending": "unfinished"}, "unchecked"),
    ],
)
def test_markup_that_a_seat_wrote_must_stay_text(tmp_path, seen, status):
    results = judged(tmp_path, shown(episode(tmp_path, "smoke")), shown(chatty(tmp_path, "moves"), **seen))
    assert results["markup"].status == status


def test_markup_costs_one_visit_and_none_where_no_replay_holds_it(tmp_path):
    smoke, plain = shown(episode(tmp_path, "smoke")), chatty(tmp_path, "moves-1", b"{}")
    packed = chatty(tmp_path, "moves-2", gzip.compress(b'{"say": "<B ID=\'CWA-MARKUP\'>"}'))
    assert other_endings([plain, packed, chatty(tmp_path, "moves-3")], [smoke], 9) == [packed]
    assert judged(tmp_path, smoke, shown(plain))["markup"].status == "skip"


@pytest.mark.parametrize(
    ("seen", "status"),
    [
        ({"turn_came": True}, "pass"),
        ({}, "unchecked"),
        ({"turn_came": True, "errors": ["NotSupportedError: no codec"]}, "pass"),
        ({"turn_came": True, "errors": ["TypeError: no turn 3\n at draw"]}, "unchecked"),
        ({"turn_came": True, "errors": ["ReferenceError: x"]}, "fail"),
    ],
)
def test_the_seated_page_fails_only_for_an_error_of_its_own(tmp_path, seen, status):
    seated = episode(tmp_path, "seat-page", kind="seat-page", ending="opened")
    save_visits(seated.folder, "1", {"in-play": Visit(shots=PLAYING, **seen)})
    smoke = shown(episode(tmp_path, "smoke"), fault=thrown())
    assert judged(tmp_path, smoke, seated)["pages.in-play"].status == status
