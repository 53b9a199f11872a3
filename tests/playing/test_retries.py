"""Which episodes are played again, decided from made-up evidence with nothing started."""

import json
from dataclasses import replace

import pytest

from coworld_author.evidence.episode import RESULTS, Episode, Frame, seat_frames, seat_log
from coworld_author.evidence.episode_record import (
    EpisodeRecord,
    Probe,
    ProgramRecord,
    ScriptedPlay,
    SeatRecord,
    Traffic,
)
from coworld_author.evidence.terms import Capability, Ending, Kind, Role
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.scenario import HOSTED, OFFICIAL, Scenario
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.retries import next_retry
from tests.support import specimen

SECONDS = 30
STALLED_IN_A_CROWD = {"ending": Ending.STALLED, "crowded": True}
UNANSWERED = Probe(ok=False, detail="no pong came")
KILLED = ProgramRecord(out_of_memory=True, exit_code=137)
SMOKE = {"kinds": [Kind.SMOKE], "relayed": False, "official_limits": True}


@pytest.fixture
def played(tmp_path):
    """Makes an episode: by default a relayed one, which finished with the machine to itself."""

    def episode(name="one", log="", frames=(), **fields):
        usual = {"kinds": [Kind.ORDINARY], "ending": Ending.FINISHED, "relayed": True, "seats": [seat()]}
        record = EpisodeRecord(name=name, seconds=SECONDS, **usual | fields)
        lines = [Frame(at, by, "text", 9, json.dumps(said).encode()).to_line() for at, (by, said) in enumerate(frames)]
        for file, content in ((seat_log(0), log.encode()), (seat_frames(0), b"".join(lines))):
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).write_bytes(content)
        return Episode(tmp_path / name, record)

    return episode


def seat(connected_at=0.0, **program):
    traffic = Traffic(reached=connected_at is not None, connected_at=connected_at)
    return SeatRecord(slot=0, player="baseline", program=ProgramRecord(**program), traffic=traffic)


def scenario_of(episode, behaviours=()):
    record = episode.record
    rules = OFFICIAL if Kind.SMOKE in record.kinds else HOSTED
    rules = replace(rules, relayed=record.relayed, official_limits=record.official_limits)
    return Scenario(episode.name, tuple(record.kinds), "", {}, (), rules, behaviours)


def retry_after(
    *attempts, of=None, time_left=300, relay_reached=True, capabilities=frozenset(Capability), behaviours=(), **hints
):
    """With `of`, only those episodes may be played again."""
    so_far = SoFar(
        attempts=attempts,
        scenarios={each.name: scenario_of(each, behaviours) for each in of or attempts if not each.record.superseded},
        capabilities=capabilities,
        time_left=time_left,
        profile=resolve_profile(None, GameSettings(**hints)),
        relay_reached=relay_reached,
    )
    return next_retry(so_far)


def names(retry):
    return [scenario.name for scenario in retry.scenarios]


def test_episodes_that_went_well_are_not_played_again(played):
    assert retry_after() is None
    assert retry_after(played("one", crowded=True), played("two", crowded=True)) is None


@pytest.mark.parametrize(
    "timed_out",
    [
        pytest.param({"ending": Ending.STALLED}, id="stalled"),
        pytest.param({"ending": Ending.UNHEALTHY}, id="never-healthy"),
        pytest.param({"probes": {"player-pong": UNANSWERED}}, id="no-pong"),
        pytest.param({"join_window": 5, "seats": [seat(connected_at=9)]}, id="missed-the-window"),
        pytest.param({"game": ProgramRecord(ignored_sigterm_for=10, exit_code=0)}, id="slow-to-stop"),
        pytest.param({**SMOKE, "probes": {"global-pong": UNANSWERED}}, id="smoke-no-pong"),
        pytest.param({**SMOKE, "seated_at": 1, "ended_at": 70, "game": ProgramRecord(exited_at=70)}, id="smoke-slow"),
    ],
)
def test_load_must_not_decide_a_verdict(played, timed_out):
    crowded = played(crowded=True, **timed_out)
    retry = retry_after(played("sound", crowded=True), crowded)
    again = scenario_of(crowded)
    if crowded.record.ending == Ending.STALLED:
        again = replace(again, rules=replace(again.rules, shared=False))
    assert (retry.scenarios, retry.side_by_side, retry.is_control) == ((again,), False, False)
    assert retry_after(played(crowded=False, **timed_out)) is None
    assert retry_after(crowded, time_left=SECONDS) is None


def test_a_hang_is_believed_only_once_it_has_come_with_a_container_for_each_seat(played):
    shared = played(ending=Ending.STALLED, seats=[seat(shared=True)] * 3)
    assert [scenario.rules.shared for scenario in retry_after(shared).scenarios] == [False]
    assert retry_after(shared, played("two", ending=Ending.STALLED)) is None


@pytest.mark.parametrize("ending", [Ending.GAME_EXITED, Ending.PLAYER_CRASHED, Ending.OUT_OF_TIME, Ending.NOT_STARTED])
def test_load_does_not_excuse_what_is_no_timeout(played, ending):
    assert retry_after(played(ending=ending, crowded=True)) is None


@pytest.mark.parametrize(
    ("window", "longest", "wider"), [(8, 999, 24), (24, 999, 60), (60, 999, None), (8, 10, 10), (8, 8, None)]
)
def test_a_join_window_that_players_missed_is_widened_as_far_as_the_game_allows(played, window, longest, wider):
    key, document = "player_connect_timeout_seconds", specimen.manifest(image="specimen")
    document["game"]["config_schema"]["properties"][key]["maximum"] = longest
    manifest = Manifest.model_validate(document)
    missed = played(join_window=window, seats=[seat(connected_at=window + 1)])
    scenario = replace(scenario_of(missed), config=specimen.config(**{key: window}), seats=(None, None))
    profile = resolve_profile(manifest, GameSettings())
    retry = next_retry(SoFar([missed], {"one": scenario}, frozenset(Capability), 300, profile, True, manifest))
    assert (retry and retry.scenarios[0].config[key]) == wider


def test_only_the_last_attempt_counts(played):
    assert retry_after(played("one.attempt-1", superseded=True, **STALLED_IN_A_CROWD), played("one")) is None


def crashed_seat(closed_by, **fields):
    crashed = seat(exit_code=1)
    crashed.traffic.closed_by = closed_by
    return crashed.model_copy(update=fields)


def test_a_baseline_that_crashes_on_a_closed_socket_in_a_crowd_is_tried_alone(played):
    crowded = played("crowded", crowded=True, seats=[crashed_seat("game")])
    assert names(retry_after(crowded)) == ["crowded"]
    assert retry_after(crowded, played("alone", seats=[crashed_seat("game")])) is None
    assert retry_after(played("in-play", crowded=True, seats=[crashed_seat("seat")])) is None
    assert retry_after(played("slowed", crowded=True, seats=[crashed_seat("game", role=Role.SLOW)])) is None


def test_one_stall_alone_confirms_the_other_stalls_and_nothing_else(played):
    alone = played("alone", ending=Ending.STALLED)
    assert retry_after(alone, played("two", **STALLED_IN_A_CROWD)) is None
    assert names(retry_after(alone, played("three", ending=Ending.UNHEALTHY, crowded=True))) == ["three"]


@pytest.mark.parametrize("reached", [True, False])
def test_a_stalled_smoke_episode_is_watched_through_a_relay_that_works(played, reached):
    smoke = played(**SMOKE, **STALLED_IN_A_CROWD, seats=[SeatRecord(slot=0, player="baseline")])
    (again,) = retry_after(smoke, relay_reached=reached).scenarios
    assert again.rules == replace(OFFICIAL, relayed=reached)


@pytest.mark.parametrize("victim", [{"game": KILLED}, {"seats": [seat(out_of_memory=True)]}], ids=["game", "player"])
def test_the_official_memory_ceiling_is_lifted_once(played, victim):
    killed = played(**SMOKE, ending=Ending.GAME_EXITED, **victim)
    (again,) = retry_after(killed).scenarios
    assert again.rules == replace(OFFICIAL, official_limits=False)
    assert retry_after(killed, time_left=SECONDS) is None
    assert retry_after(played(**SMOKE | {"official_limits": False}, ending=Ending.GAME_EXITED, **victim)) is None


def test_a_declared_memory_limit_is_not_lifted(played):
    game = KILLED.model_copy(update={"memory_limit_declared": True})
    assert retry_after(played(**SMOKE, ending=Ending.GAME_EXITED, game=game)) is None


REFUSED = {"ending": Ending.PLAYER_CRASHED, "seats": [seat(None, exit_code=1)], "log": "ConnectionRefusedError"}
STILL_TRYING = {"ending": Ending.STALLED, "seats": [seat(None, stopped_by_us=True)]}
DIRECT = {"relayed": False, "seats": [SeatRecord(slot=0, player="baseline", program=ProgramRecord())]}


@pytest.mark.parametrize("kept_out", [REFUSED, STILL_TRYING], ids=["refused", "still-trying"])
def test_a_firewall_is_suspected_and_one_control_is_played(played, kept_out):
    episodes = played("one", **kept_out), played("two", **kept_out)
    retry = retry_after(*episodes, relay_reached=False)
    assert (names(retry), retry.is_control, retry.without) == (["one"], True, None)
    assert retry.scenarios[0].rules == replace(HOSTED, relayed=False)
    assert retry_after(*episodes, relay_reached=False, time_left=SECONDS) is None


def test_a_direct_episode_that_finished_proves_the_firewall(played):
    episodes = played("smoke", **SMOKE | DIRECT), played("one", **REFUSED), played("two", **REFUSED)
    retry = retry_after(*episodes, relay_reached=False)
    assert (names(retry), retry.without, retry.side_by_side) == (["one", "two"], Capability.RELAY, True)


def test_a_follower_that_met_the_firewall_beside_the_smoke_episode_is_played_again(played):
    smoke, follower = played("smoke", **SMOKE | DIRECT), played("one", **REFUSED)
    # The scheduler asks about the leaders first, and then about all.
    first = retry_after(smoke, follower, of=[smoke], relay_reached=False)
    left = frozenset(Capability) - {first and first.without}
    retry = retry_after(smoke, follower, relay_reached=False, capabilities=left)
    assert retry and names(retry) == ["one"]


def test_no_firewall_is_blamed_when_something_speaks_against_it(played):
    refused = played("one", **REFUSED)
    failed_control = played("control", superseded=True, ending=Ending.PLAYER_CRASHED, **DIRECT)
    assert retry_after(refused, relay_reached=True) is None
    assert retry_after(refused, relay_reached=False, capabilities=frozenset({Capability.RELAY})) is None
    assert retry_after(refused, failed_control, relay_reached=False) is None
    assert retry_after(played("two", **REFUSED | {"log": "KeyError: 'hand'"}), relay_reached=False) is None


@pytest.fixture
def pair(played):
    """Two episodes of one seed. The keywords change the second."""

    def frames(board="abcdef", move=1, score=0):
        opening = {"type": "turn", "board": list(board)}
        return [("game", opening), ("seat", {"move": move}), ("game", {"type": "turn", "score": score})]

    def episodes(ending=Ending.FINISHED, **changes):
        traffic = Traffic(reached=True, connected_at=0, sent=1, received=2, first_sent_at=1, last_sent_at=1)
        seeded = {"kinds": [Kind.SEEDED], "seats": [seat().model_copy(update={"traffic": traffic})]}
        first = played("seeded-1", frames=frames(), **seeded)
        second = played("seeded-2", frames=frames(**changes), ending=ending, **seeded)
        for episode, score in ((first, 0), (second, changes.get("score", 0))):
            (episode.folder / RESULTS).write_text(json.dumps({"scores": [score]}))
        return first, second

    return episodes


def test_a_seed_that_parts_ways_is_played_three_times_with_one_script(pair, played):
    parted = pair(score=1)
    retry = retry_after(*parted)
    assert names(retry) == ["same-actions-1", "same-actions-2", "same-actions-3"]
    (scripted,) = retry.scenarios[0].behaviours
    assert [line.data for line in scripted.script.lines] == [b'{"move": 1}']
    assert retry_after(*parted, played("same-actions-1", kinds=[Kind.SAME_ACTIONS])) is None
    assert retry_after(*parted, time_left=SECONDS) is None


def test_a_game_that_can_wait_is_played_in_lockstep_before_any_script(pair, played):
    parted, lockstep = pair(score=1), {"wait": True}
    retry = retry_after(*parted, lockstep=lockstep)
    assert [(each.name, each.config) for each in retry.scenarios] == [(f"lockstep-{n}", lockstep) for n in (1, 2)]
    alike = [played(name, kinds=[Kind.LOCKSTEP]) for name in names(retry)]
    assert retry_after(*parted, *alike, lockstep=lockstep) is None
    assert retry_after(*pair(), lockstep=lockstep) is None


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({}, id="alike"),
        pytest.param({"board": "uvwxyz", "score": 1}, id="another-opening"),
        pytest.param({"ending": Ending.GAME_EXITED, "score": 1}, id="unfinished"),
    ],
)
def test_scripts_are_not_tried_where_they_would_explain_nothing(pair, changes):
    assert retry_after(*pair(**changes)) is None


def test_a_game_on_the_clock_is_played_again_with_no_actions(pair, played):
    retry = retry_after(*pair(score=1), played("other-seed", waits_for_actions=False))
    assert [scenario.behaviours[0].script.lines for scenario in retry.scenarios] == [()] * 3


@pytest.mark.parametrize(("move", "is_explained"), [(2, True), (1, False)])
def test_a_control_that_repeats_explains_a_parting_only_if_the_baselines_acted_otherwise(pair, move, is_explained):
    first, second = pair(move=move, score=1)
    control = Episode(first.folder, first.record.model_copy(update={"name": "control", "kinds": [Kind.CONTROL]}))
    control.record.scripted = ScriptedPlay(source=first.name)
    assert (retry_after(first, second, control) is None) == is_explained
