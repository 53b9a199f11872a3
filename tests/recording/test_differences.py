import json
import struct

import pytest

from coworld_author.analysis.differences import comparable_start, difference, parse
from coworld_author.analysis.noise import Mask, NoisyKeys
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.recorders import new_token
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile


def compare(one, other, **options):
    noise = NoisyKeys(resolve_profile(None, GameSettings()))
    payloads = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in (one, other)]
    return difference(*payloads, noise, now=1.8e9, **options), noise.met


@pytest.mark.parametrize(
    ("key", "one", "other"),
    [
        *((key, 12, 34) for key in ("elapsed_ms", "sentAt", "started_at", "wall_time_s", "ts", "rng_seed")),
        ("episodeId", "a3f9c2d1", "77b0e1aa"),
        ("timings", {"think": [0.12, 0.3]}, {"think": [0.19, 0.2]}),
        ("latencies_ms", [12, 15], [9, 31]),
        ("elapsed", "1.25s", "980ms"),
        ("tokens", ["Qm3xV0aLr8TbYk2wZp9dEc"], ["u7HnJ1sGf5-oWi4RzK6yAq"]),
    ],
)
def test_noise_is_set_aside_and_listed_when_its_value_fits_its_key(key, one, other):
    found, set_aside = compare({"x": 1, key: one}, {"x": 1, key: other})
    assert found is None
    assert f"`{key}`" in set_aside.pop()


@pytest.mark.parametrize("key", ["wall", "tokens", "date", "clock", "seed", "match_id", "frames", "table"])
@pytest.mark.parametrize(
    ("one", "other"), [([3, 1, 4, 1], [2, 7, 8, 8]), (["red", "red", "blue"], ["blue", "green", "red"])]
)
def test_a_board_is_play_whatever_its_key(key, one, other):
    assert compare({key: one}, {key: other})[0].is_broad


def test_a_declared_key_is_noise_whatever_its_value():
    noise = NoisyKeys(resolve_profile(None, GameSettings(clock_keys=["uhr"])))
    assert difference(b'{"uhr": [3, 1, 4]}', b'{"uhr": ["x"]}', noise) is None


def test_a_short_seed_is_known_by_its_value_under_any_key():
    noise = NoisyKeys(resolve_profile(None, GameSettings()), seeds=(73, 41))
    assert difference(b'{"saat": 73}', b'{"saat": 41}', noise) is None
    assert difference(b'{"saat": 73}', b'{"saat": 42}', noise).place == "$.saat"


@pytest.mark.parametrize(
    ("value", "is_masked"),
    [(b"2027-01-15T08:00:03", True), (b"1800000003", True), (b"1812-06-24T10:00", False), (b"1934567890", False)],
)
def test_only_a_date_of_the_episodes_own_time_is_a_clock(value, is_masked):
    assert (Mask(EpisodeRecord(name="e", began=1.8e9))(value) != value) == is_masked


@pytest.mark.parametrize("key", ["at", "id", "cards", "timeline", "items", "tick", "player_id", "timesteps"])
def test_other_keys_are_play(key):
    found, _ = compare({key: 1}, {key: 2})
    assert (found.place, found.one, found.other, found.is_broad) == (f"$.{key}", "1", "2", False)


def test_a_counter_is_noise_only_in_the_lobby():
    assert compare({"tick": 1}, {"tick": 9}, in_lobby=True)[0] is None


def test_the_order_of_keys_and_nan_are_no_difference():
    assert compare(b'{"a": NaN, "b": 1}', b'{"b": 1, "a": NaN}')[0] is None


def test_json_lines_are_compared_by_value():
    found, _ = compare(b'{"a": 1}\n{"a": [1, 2, 3]}\n', b'{"a": 1}\n{"a": [4, 5, 6]}\n')
    assert (found.place, found.is_broad) == ("$[1].a[0]", True)


@pytest.mark.parametrize(("form", "scale"), [("<d", 1), (">Q", 1000), ("<Q", 10**9), ("<I", 1)])
def test_a_packed_clock_is_set_aside(form, scale):
    one, other = (b"\xffboard" + struct.pack(form, now * scale) + b"rest" for now in (1_800_000_000, 1_800_000_301))
    assert compare(one, other) == (None, {"clock times"})
    assert compare(one + b"\x01", other + b"\x02")[0].offset == len(one)


def test_masking_leaves_json_that_is_equal_across_runs():
    def masked(name, seed, now, episode):
        mask = Mask(
            EpisodeRecord(name="e", origin="hosted", seed=seed, seats=[SeatRecord(slot=0, player="p", name=name)])
        )
        frame = {
            "who": name,
            "key": new_token(),
            "echo": seed,
            "t": now,
            "e": f"{episode:08x}-1111-2222-3333-{episode:012x}",
        }
        return json.loads(mask(json.dumps(frame).encode())), mask.met

    one, other = masked("Zoë (Owner A)", 731904562, 1.8e9 + 0.5, 1), masked("Robot", 418265937, 1_800_000_900_123, 2)
    assert one == other
    assert one[1] == {"names", "tokens", "the seed's echo", "clock times", "episode ids"}


@pytest.mark.parametrize("as_lines", [False, True])
def test_the_start_of_a_huge_document_is_cut_at_the_same_value_whatever_its_numbers(as_lines):
    def document(clock):
        ticks = [{"elapsed_ms": clock, "pot": tick} for tick in range(200_000)]
        return ("\n".join(map(json.dumps, ticks)) if as_lines else json.dumps(ticks)).encode()

    one, other = (parse(comparable_start(document(clock))) for clock in (5, 12345))
    assert 40_000 < len(one) == len(other) <= 100_000
    assert one[777] == {"elapsed_ms": 5, "pot": 777}
