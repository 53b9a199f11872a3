"""How long a seat may keep the others waiting, and whether a game keeps what it refuses."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import dropwhile, pairwise
from typing import Any

from coworld_author.analysis.topics import is_greeting, is_small_talk
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.pestering import Flood
from coworld_author.evidence.terms import Role
from coworld_author.profile import GameProfile

THEFTS_TO_BE_SURE = 2
BATCH_BYTES = 8 * 2**20
BYTES_TO_SHOW_A_HOARD = 256 * 2**20

_BATCHES_COMPARED = 3
_SHARE_STILL_KEPT = 1 / 3
_SHARE_OF_A_HOARD = 0.7
_STRETCHES = 4


def turn_deadline(config: Mapping[str, Any], profile: GameProfile) -> float:
    """0 if the config names none."""
    waits = profile.other_waits(config)
    return max((waits.get(key, 0) for key in profile.turn_wait_keys.value), default=0)


@lru_cache(maxsize=4)
def longest_idle_time(episode: Episode, profile: GameProfile) -> float:
    """The longest time in which no sound seat acted. Unlike a pause in frames, a countdown does not shorten it.

    The lobby is left out: a game may wait out its join window for a seat that has not greeted it.
    """
    times = []
    for seat in (seat for seat in episode.record.seats if seat.role == Role.BASELINE):
        frames = episode.frames(seat_frames(seat.slot))
        in_play = dropwhile(lambda frame: frame.sender == "seat" or is_small_talk(frame.data, profile), frames)
        times += [frame.at for frame in in_play if frame.sender == "seat" and not is_greeting(frame.data, profile)]
    return max((later - earlier for earlier, later in pairwise(sorted(times))), default=0.0)


def _share_kept(samples: Sequence[tuple[int, int]]) -> float:
    (sent_before, held_before), (sent, held) = samples[0], samples[-1]
    return (held - held_before) / max(1, sent - sent_before)


def has_levelled_off(flood: Flood) -> bool:
    recent = flood.samples[-_BATCHES_COMPARED - 1 :]
    return len(recent) >= _BATCHES_COMPARED and _share_kept(recent) < _SHARE_STILL_KEPT


def keeps_everything(flood: Flood) -> bool:
    """Garbage is collected, a bounded store fills, and a queue's memory is used again after the pause."""
    before = [sample for sample in flood.samples if sample[0] <= (flood.paused_at or 0)]
    after = flood.samples[len(before) - 1 :]
    if len(before) <= _STRETCHES or before[-1][0] < BYTES_TO_SHOW_A_HOARD or len(after) < _BATCHES_COMPARED:
        return False
    cuts = [(len(before) - 1) * number // _STRETCHES for number in range(_STRETCHES + 1)]
    stretches = [before[start : end + 1] for start, end in pairwise(cuts)]
    return all(_share_kept(stretch) >= _SHARE_OF_A_HOARD for stretch in (*stretches, after))
