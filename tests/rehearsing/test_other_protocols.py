"""Games in other styles than the specimen's, judged from evidence written by hand."""

import pytest

from coworld_author.evidence.episode_record import Probe, ProgramRecord, Sighting
from tests.rehearsing.scripts import Run, sent, to, to_all, turns

pytestmark = pytest.mark.slow

SEED_CHECKS = ("seed.repeats", "seed.trajectory", "seed.matters")
POTS = (11, 22, 33, 44)
HANDSHAKE = to_all(kind="hello") + sent(0, kind="ready") + sent(1, kind="ready")
DEAL, OTHER_DEAL, THIRD_DEAL = (to_all(kind="deal", hand=[n, n + 1, n + 2, n + 3]) for n in (1, 5, 9))
PLAY = DEAL + turns(POTS)
OTHER_PLAY = DEAL + turns(POTS, lambda pot: 0)
BEAT = to_all(kind="heartbeat", n=1)


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def lobby(ticks, **label):
    return [line for tick in range(ticks) for line in to_all(**label, tick=tick, connected=list(range(tick)))]


def numbered(script, first):
    return [(slot, sender, {**message, "seq": first + n}) for n, (slot, sender, message) in enumerate(script)]


def moved(*slots):
    return [line for slot in slots for line in to_all(kind="moved", seat=slot)]


def session(value):
    return to_all(kind="hello", session=value)


def seeded(run, one, other, replays=(None, None)):
    for script, replay in zip((one, other), replays, strict=True):
        run.episode("seeded", script, seed=1, replay=replay)
    run.episode("reseeded", HANDSHAKE + THIRD_DEAL + turns((5, 6)), seed=2, scores=(1, 2), waits_for_actions=True)


SEED_CASES = {
    "handshake": (HANDSHAKE + PLAY, HANDSHAKE + PLAY, "pass pass pass"),
    "handshake, seed ignored": (HANDSHAKE + PLAY, HANDSHAKE + OTHER_DEAL + turns(POTS), "fail unchecked unchecked"),
    "a greeting that chooses": (
        sent(0, kind="join", side="red") + PLAY,
        sent(0, kind="join", side="blue") + OTHER_DEAL + turns(POTS),
        "pass unchecked pass",
    ),
    "lobby": (lobby(2, kind="lobby") + PLAY, lobby(70, kind="lobby") + PLAY, "pass pass pass"),
    "lobby with no label": (lobby(2) + PLAY, lobby(70) + PLAY, "pass pass pass"),
    "lobby, seed ignored": (lobby(2) + PLAY, lobby(70) + OTHER_DEAL + turns(POTS), "fail unchecked unchecked"),
    "a counter that began in the lobby": (numbered(PLAY, 3), numbered(PLAY, 40), "pass pass pass"),
    "heartbeats": (BEAT + PLAY, DEAL + turns(POTS[:2]) + BEAT + turns(POTS[2:]), "pass pass pass"),
    "heartbeats, later dice unseeded": (PLAY, DEAL + turns(POTS[:2]) + BEAT + turns((7, 8)), "pass fail pass"),
    "moves announced in either order": (PLAY + moved(0, 1), PLAY + moved(1, 0), "pass pass pass"),
    "session id, random baseline": (
        session("a3f9c2d1") + PLAY,
        session("77b0e1aa") + OTHER_PLAY,
        "pass pass pass",
    ),
}


@pytest.mark.parametrize(("one", "other", "statuses"), SEED_CASES.values(), ids=SEED_CASES)
def test_two_runs_of_one_seed(run, one, other, statuses):
    seeded(run, one, other)
    assert run.statuses(*SEED_CHECKS) == statuses


@pytest.mark.parametrize(("values", "status"), [((41, 56), "warn"), (("a3f9c2d1", "77b0e1aa"), "pass")])
def test_a_lone_value_that_the_replay_keeps_is_the_game_unless_it_looks_like_an_id(run, values, status):
    seeded(run, *(to_all(secret=value) + turns(POTS) for value in values), [{"secret": value} for value in values])
    assert run.statuses("seed.repeats") == status


def test_an_id_does_not_hide_what_differs_after_it(run):
    replays = [{"rolls": rolls} for rolls in ([1, 2, 3], [4, 5, 6])]
    seeded(run, to_all(tag="a3f9c2d1") + PLAY, to_all(tag="77b0e1aa") + PLAY, replays)
    assert run.statuses("seed.repeats", "seed.trajectory") == "pass warn"


@pytest.mark.parametrize(("secrets", "status"), [((5, 5), "unchecked"), ((5, 6), "warn")])
def test_random_players_in_a_replay_are_not_the_seeds_fault(run, secrets, status):
    for kind, seed, secret, bid in zip(
        ("seeded", "seeded", "reseeded"), (1, 1, 2), (*secrets, 9), range(3), strict=True
    ):
        replay = {"log": [{"bids": [bid, bid], "pot": 2 * bid}], "secret": secret, "winner": bid}
        run.episode(kind, seed=seed, scores=(bid, 1), replay=replay)
    assert run.statuses("seed.repeats") == status


def test_a_constant_default_seed_shows_behind_a_handshake(run):
    seeded(run, HANDSHAKE + PLAY, HANDSHAKE + PLAY)
    for script in (PLAY, OTHER_PLAY):
        run.episode("unseeded", HANDSHAKE + script)
    assert run.statuses("seed.varies") == "warn"


def test_a_player_that_only_greets_is_named_once(run):
    run.episode("ordinary", HANDSHAKE + DEAL)
    (finding,) = run.judged("players.act")["players.act"].findings
    assert finding.message == "Seat 0 (baseline) connected and never sent more than a greeting."


@pytest.mark.parametrize(
    ("last_frame", "status"),
    [({"kind": "eliminated"}, "pass"), ({"alive": False}, "pass"), ({"dead": False}, "warn"), ({"x": 1}, "warn")],
)
def test_a_seat_that_was_put_out_may_leave(run, last_frame, status):
    traffic = run.episode("ordinary", to(1, **last_frame) + moved(0, 0) + turns(POTS, slots=[0])).seats[1].traffic
    traffic.closed_by, traffic.closed_at = "seat", 1.5
    assert run.statuses("players.stay") == status


def test_a_late_seat_that_only_greets_has_not_played(run):
    run.episode("ordinary", HANDSHAKE + PLAY)
    run.episode("late", HANDSHAKE + DEAL + turns(POTS, slots=[1]), roles={0: "late"})
    assert "never got to act" in run.judged("seats.late")["seats.late"].findings[0].message


@pytest.mark.parametrize(("refused_at", "status"), [(12, "fail"), (70, "unchecked")])
def test_a_late_seat_may_be_refused_only_after_the_join_window(run, refused_at, status):
    traffic = run.episode("late", roles={0: "late"}, join_window=60).seats[0].traffic
    traffic.connected_at, traffic.refused_with, traffic.refused_at = None, 403, refused_at
    assert run.statuses("seats.late") == status


@pytest.mark.parametrize(("connected_at", "status"), [(5, "fail"), (70, "unchecked")])
def test_a_roster_is_not_blamed_for_players_that_we_started_slowly(run, connected_at, status):
    seat = run.episode("roster", ending="declared-failure", join_window=60).seats[1]
    seat.program, seat.traffic.connected_at = ProgramRecord(), connected_at
    assert run.statuses("variants.rosters") == status


def test_a_late_seat_that_was_waited_for_may_get_no_turn(run):
    run.episode("ordinary", DEAL + DEAL + turns([1]))
    run.episode("late", DEAL + DEAL + turns([1], slots=[1]), roles={0: "late"})
    assert run.statuses("seats.late") == "unchecked"


@pytest.mark.parametrize(
    ("absent", "silent", "statuses"),
    [([], HANDSHAKE[:3], "fail unchecked"), (PLAY[:5], PLAY[:5], "unchecked fail"), ([], PLAY[:5], "fail fail")],
)
def test_one_endless_wait_is_one_finding(run, absent, silent, statuses):
    run.episode("absent", absent, roles={1: "absent"}, ending="stalled")
    run.episode("silent", silent, roles={1: "silent"}, ending="stalled")
    assert run.statuses("seats.absent", "seats.silent") == statuses


@pytest.mark.parametrize(("league_turns", "status"), [(4, "pass"), (900, "unchecked")])
def test_a_few_turns_do_not_vouch_for_a_long_league(run, league_turns, status):
    run.episode("ordinary", turns([1, 2]), ended_at=1)
    run.episode("league", turns(range(league_turns)), ended_at=1)
    run.episode("silent", turns([1, 2], slots=[0]), roles={1: "silent"})
    assert run.statuses("seats.pace") == status


@pytest.mark.parametrize(("shown", "status"), [('{"you": 0}', "warn"), ('{"you": 1}', "fail"), ("", "fail")])
def test_a_token_that_picks_its_own_seat_has_not_opened_another(run, shown, status):
    run.episode("ordinary", to(0, you=0) + to(1, you=1))
    probes = {"crossed-token": Probe(ok=False, detail=shown), "slot-out-of-range": Probe(ok=True, detail="HTTP 403")}
    run.episode("doors", probes=probes, ending="opened")
    assert run.statuses("privacy.seat-token", "privacy.slot-range") == f"{status} pass"


@pytest.mark.parametrize(("at", "status"), [(len(PLAY) + 1, "pass"), (1, "warn")])
def test_the_last_frame_may_tell_the_seed_though_a_seat_answers_it(run, at, status):
    sighting = Sighting(value="seed", label="seed", surface="seat", viewer=0, at=at)
    script = PLAY + to_all(kind="end") + sent(0, kind="bye") + BEAT
    run.episode("seeded", script, watched=["seed"], sightings=[sighting])
    assert run.statuses("privacy.seed") == status


def test_a_page_may_not_tell_the_seed(run):
    run.episode("seeded", PLAY, watched=["seed"])
    run.episode("doors", ending="opened", sightings=[Sighting(value="seed", label="seed", surface="page")])
    assert "in a page" in run.judged("privacy.seed")["privacy.seed"].findings[0].message


@pytest.mark.parametrize(
    ("usual", "reseeded", "idle", "status"),
    [
        ((20, 10), (34, 17), (20, 10), "unchecked"),
        ((20, 10), (20, 10), (20, 10), "unchecked"),
        ((20, 10), (34, 17), (20, 0), "pass"),
        ((2, 1), (1, 2), (2, 1), "pass"),
        ((9, 9), (7, 7), (4, 4), "pass"),
    ],
)
def test_scores_with_unequal_seats(run, usual, reseeded, idle, status):
    run.episode("ordinary", scores=usual)
    run.episode("reseeded", scores=reseeded)
    run.episode("roster", scores=(30, 21, 11))
    run.episode("silent", scores=idle, roles={1: "silent"})
    assert run.statuses("results.meaningful") == status


def test_scores_that_never_change_do_not_pass(run):
    for kind in ("ordinary", "reseeded"):
        run.episode(kind, scores=(1, 0))
    assert run.statuses("results.meaningful") == "unchecked"


def test_large_frames_of_different_sizes_are_one_finding(run):
    for size in (2, 3):
        run.episode("ordinary").seats[0].traffic.largest_frame = size * 2**20
    assert len(run.judged("contract.frame-size")["contract.frame-size"].findings) == 1


@pytest.mark.parametrize(("exit_code", "status"), [(137, "warn"), (0, "unchecked")])
def test_an_exit_that_was_reported_late_is_no_ignored_sigterm(run, exit_code, status):
    run.episode("doors", ending="opened", game=ProgramRecord(ignored_sigterm_for=10, exit_code=exit_code))
    assert run.statuses("contract.sigterm") == status
