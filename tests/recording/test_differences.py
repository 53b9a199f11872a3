import json
import struct

import pytest

from coworld_author.analysis.differences import difference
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
    "key", ["elapsed_ms", "sentAt", "started_at", "wall_time_s", "episodeId", "match_id", "ts", "timings", "rng_seed"]
)
def test_a_key_that_names_noise_is_set_aside_and_listed(key):
    found, set_aside = compare({"x": 1, key: 12}, {"x": 1, key: 34})
    assert found is None
    assert f"`{key}`" in set_aside.pop()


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
