"""Verdicts that rest on a control, judged from evidence written by hand: ticking games, scores and privacy."""

import gzip
import json
import random

import pytest

from coworld_author.evidence.episode import GLOBAL_FRAMES, Frame, seat_frames
from coworld_author.evidence.episode_record import Probe, ProgramRecord, Sighting, Traffic
from tests.rehearsing.scripts import Run, to, to_all, turns

SEED, OTHER_SEED = 731_904_562, 418_265_937
SEED_CHECKS = ("seed.repeats", "seed.matters", "seed.varies")
TICKS = 60


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def write_frames(path, payloads):
    frames = (Frame(1 + n / 24, "game", "binary", len(data), data) for n, data in enumerate(payloads))
    path.write_bytes(b"".join(frame.to_line() for frame in frames))


def boards(dice, joins):
    """Every tick is a new board."""
    return [dice.randbytes(48) for _ in range(joins + TICKS)][joins:]


def sprites(dice, joins):
    """Pictures and the map once, with where things stand on the tick of joining; then only what moves."""
    pictures, terrain = random.Random(0).randbytes(2000), dice.randbytes(200)
    moves = [tick.to_bytes(2) + dice.randbytes(6) + bytes([joins]) for tick in range(joins + TICKS)]
    return [pictures + terrain + moves[joins], *moves[joins + 1 :]]


def still_map(dice, joins):
    """The whole map in every frame, beside things that move."""
    terrain = dice.randbytes(24)
    return [terrain + random.Random(tick * joins).randbytes(8) for tick in range(joins, joins + TICKS)]


def ticking(run, folder, protocol, drawn, joins=(3, 9, 14, 5, 20)):
    """`drawn` is the seed that the game really uses in each episode. The replay is a packed log of joins."""
    plan = [("seeded", SEED), ("seeded", SEED), ("reseeded", OTHER_SEED), ("unseeded", None), ("unseeded", None)]
    for (kind, seed), used, tick in zip(plan, drawn, joins, strict=True):
        waits = False if kind == "reseeded" else None
        record = run.episode(kind, to_all(x=1), seed=seed, scores=(tick, 1), waits_for_actions=waits)
        for slot in (0, 1):
            write_frames(folder / record.name / seat_frames(slot), protocol(random.Random(used), tick))
        log = b"\x00LOG" + json.dumps({"seed": seed or used}).encode() + bytes([tick] * 40)
        (folder / record.name / "replay").write_bytes(gzip.compress(log))


@pytest.mark.parametrize("protocol", [boards, sprites, still_map])
@pytest.mark.parametrize(("unseeded", "varies"), [((11, 12), "pass"), ((7, 7), "warn")])
def test_a_game_that_ticks_from_boot(run, tmp_path, protocol, unseeded, varies):
    ticking(run, tmp_path, protocol, (1, 1, 2, *unseeded))
    assert run.statuses(*SEED_CHECKS) == f"pass pass {varies}"


@pytest.mark.parametrize(("protocol", "status"), [(still_map, "warn"), (boards, "unchecked"), (sprites, "unchecked")])
def test_a_ticking_game_that_ignores_its_seed_never_passes(run, tmp_path, protocol, status):
    ticking(run, tmp_path, protocol, (1, 2, 3, 4, 5))
    assert run.statuses("seed.repeats") == status


def test_seats_that_happen_to_join_on_one_tick_do_not_show_that_the_seed_matters(run, tmp_path):
    ticking(run, tmp_path, boards, (7,) * 5, joins=(3, 3, 14, 5, 20))
    assert run.statuses(*SEED_CHECKS) == "pass warn unchecked"


def dealt(run, key, hands, own_seeds=(None,) * 5):
    plan = [("seeded", SEED), ("seeded", SEED), ("reseeded", OTHER_SEED), ("unseeded", None), ("unseeded", None)]
    for (kind, seed), hand, own in zip(plan, hands, own_seeds, strict=True):
        board = {key: [hand * 10 + n for n in range(6)], "drawn": seed or own}
        run.episode(kind, to_all(**board) + turns([1, 2]), seed=seed, replay=board, waits_for_actions=True)


@pytest.mark.parametrize("key", ["board", "wall", "tokens", "date"])
@pytest.mark.parametrize(
    ("hands", "statuses"),
    [
        ((1, 1, 2, 3, 4), "pass pass pass"),
        ((1, 2, 3, 4, 5), "fail unchecked pass"),
        ((1, 1, 2, 3, 3), "pass pass warn"),
    ],
)
def test_the_boards_key_changes_no_verdict(run, key, hands, statuses):
    dealt(run, key, hands)
    assert run.statuses(*SEED_CHECKS) == statuses


def test_a_seed_that_the_game_draws_and_records_is_not_the_board(run):
    dealt(run, "board", (1, 1, 2, 3, 3), own_seeds=(0, 0, 0, 55_123_987, 90_456_111))
    assert run.statuses("seed.varies") == "warn"


def test_players_that_happen_to_open_alike_do_not_hide_a_board_that_never_changes(run):
    plan = [("seeded", SEED), ("seeded", SEED), ("reseeded", OTHER_SEED), ("unseeded", None), ("unseeded", None)]
    for (kind, seed), hand, opening in zip(plan, (1, 1, 2, 3, 3), (5, 5, 6, 7, 8), strict=True):
        board = {"board": [hand * 10 + n for n in range(9)]}
        replay = {**board, "actions": [opening]}
        run.episode(kind, to_all(**board) + turns([1, 2]), seed=seed, replay=replay, waits_for_actions=True)
    assert run.statuses("seed.varies") == "warn"


def test_a_number_that_may_be_a_clock_decides_nothing(run):
    for wall, scores in ((41, (3, 4)), (56, (5, 6))):
        run.episode("seeded", to_all(wall=wall) + turns([1]), seed=SEED, scores=scores)
    result = run.judged("seed.repeats")["seed.repeats"]
    assert (result.status, "`wall`" in result.reason) == ("unchecked", True)


def unlike(*pots):
    return turns(pots, slots=[0]) + turns([pot + 1 for pot in pots], slots=[1])


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [
        pytest.param(turns([1, 2]), turns([1, 2]), "unchecked", id="stubs"),
        pytest.param(turns([1, 2]), turns([3, 4]), "unchecked", id="mirrored-play"),
        pytest.param(unlike(1, 2), unlike(5, 6), "warn", id="unequal-play"),
    ],
)
def test_a_tie_shows_something_only_if_play_was_unequal(run, one, other, status):
    run.episode("ordinary", one, scores=(0, 0))
    run.episode("reseeded", other, scores=(0, 0))
    assert run.statuses("results.meaningful") == status


@pytest.mark.parametrize(
    ("viewer", "status"),
    [
        (Traffic(connected_at=0.2, first_received_at=0.3, received=1), "pass"),
        (Traffic(connected_at=30, first_received_at=30, received=1), "unchecked"),
        (Traffic(closed_at=30), "unchecked"),
    ],
)
def test_no_privacy_check_passes_on_a_stream_that_we_joined_too_late(run, tmp_path, viewer, status):
    record = run.episode("seeded ordinary", turns([1, 2]), watched=["seed", "token", "secret"], spectator=viewer)
    write_frames(tmp_path / record.name / GLOBAL_FRAMES, [b"{}"])
    assert run.statuses("privacy.seed", "privacy.tokens", "privacy.secrets").split() == [status] * 3


@pytest.mark.parametrize(("at", "status"), [(1, "fail"), (9, "warn")])
def test_a_token_that_is_shown_once_the_game_is_over_opens_nothing(run, at, status):
    sighting = Sighting(value="token", label="token", owner=1, surface="seat", viewer=0, at=at)
    run.episode("ordinary", turns([1, 2]) + to(0, kind="over"), watched=["token"], sightings=[sighting])
    assert run.statuses("privacy.tokens") == status


def test_a_game_that_seats_by_token_alone_is_not_failed_for_slot_minus_one(run):
    run.episode("ordinary", to(0, you=0) + to(1, you=1))
    let_in = Probe(ok=False, detail='{"you": 0}')
    probes = dict.fromkeys(("crossed-token", "slot-out-of-range", "negative-slot"), let_in)
    run.episode("doors", probes=probes, ending="opened")
    assert run.statuses("privacy.seat-token", "privacy.slot-range") == "warn unchecked"


def test_a_seed_is_not_said_to_do_nothing_while_the_league_variant_is_unfinished(run):
    dealt(run, "board", (1,) * 5)
    assert run.statuses("seed.matters") == "warn"
    run.episode("seed-trial", ending="out-of-time")
    assert run.statuses("seed.matters", "seed.varies") == "unchecked unchecked"


@pytest.mark.parametrize(
    ("waited", "closed_by", "status"), [(False, "game", "pass"), (False, "seat", "fail"), (True, "game", "fail")]
)
def test_a_player_is_not_blamed_for_a_move_that_we_made_late(run, waited, closed_by, status):
    for seat in run.episode("ordinary", turns((1, 2))).seats:
        seat.program = ProgramRecord(exit_code=0)
    held = run.episode("reseeded", turns((1, 2)), waits_for_actions=waited).seats[0]
    held.program, held.traffic.closed_by = ProgramRecord(exit_code=1), closed_by
    assert run.statuses("players.exit") == status
