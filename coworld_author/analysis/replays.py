"""What replays alone say: whether one is whole, and what a seed did where the seats' frames cannot be seen."""

import codecs
from collections import Counter
from itertools import islice
from typing import Any

from coworld_author.analysis.differences import NOT_JSON, KeyPath, differing_values, parse
from coworld_author.analysis.episode_diff import EpisodeDiff
from coworld_author.analysis.noise import NoisyKeys
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.unpacking import DamagedError, unpacked_chunks
from coworld_author.profile import GameProfile

_VALUES_READ = 20_000
# Fewer could agree by chance.
_CONVINCING_VALUES = 3
_CONVINCING_BYTES = 16


def encoding_fault(episode: Episode) -> str | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    looks_like_json, last = None, b""
    try:
        for chunk in unpacked_chunks(episode.folder / REPLAY, strict=True):
            if looks_like_json is None and chunk.strip():
                looks_like_json = b"".join(chunk[:200].split()).startswith((b'{"', b'[{"'))
            # Some formats put a JSON header before binary records; JSON never holds a raw NUL.
            looks_like_json = looks_like_json and b"\x00" not in chunk
            if looks_like_json:
                decoder.decode(chunk)
                last = chunk.rstrip()[-1:] or last
    except DamagedError as error:
        return str(error)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 10]
        return f"it is JSON but not UTF-8, near {near!r}" if _ends_as_json(episode) else None
    return "it starts as JSON and is cut short" if looks_like_json and last not in b"}]" else None


def _ends_as_json(episode: Episode) -> bool:
    last = b""
    for chunk in unpacked_chunks(episode.folder / REPLAY):
        last = chunk.rstrip()[-1:] or last
    return last in (b"}", b"]")


def seed_shapes_the_start(same_seed: EpisodeDiff, other_seed: EpisodeDiff) -> bool:
    """Whether some part of the replay's start is kept by the same seed and changed by another."""
    if other_seed.replay is None:
        return False
    if same_seed.replay is None:
        return True
    one, again, other = (parse(trace.file(REPLAY)) for trace in (*same_seed.traces, other_seed.traces[1]))
    if any(document is NOT_JSON for document in (one, again, other)):
        return same_seed.replay.difference.offset > other_seed.replay.difference.offset + _CONVINCING_BYTES
    unstable = _differing_parts(one, again, same_seed.profile)
    changed = _differing_parts(one, other, same_seed.profile)
    return sum(count for part, count in changed.items() if part not in unstable) >= _CONVINCING_VALUES


def players_explain_the_start(same_seed: EpisodeDiff) -> bool:
    """Whether the recorded actions differ at once, and nothing else does but their turn and the outcome."""
    one, again = (parse(trace.file(REPLAY)) for trace in same_seed.traces)
    parts = [] if one is NOT_JSON or again is NOT_JSON else list(_differing_parts(one, again, same_seed.profile))
    acted_in = {part[:1] for part in parts if any(str(key) in same_seed.profile.action_keys for key in part)}
    others = [part for part in parts if part[:1] not in acted_in]
    return bool(acted_in) and all(any(str(key) in same_seed.profile.outcome_keys for key in part) for part in others)


def _differing_parts(one: Any, other: Any, profile: GameProfile) -> Counter[KeyPath]:
    found = islice(differing_values(_start_of(one), _start_of(other), NoisyKeys(profile)), _VALUES_READ)
    return Counter(tuple(key for key in path if isinstance(key, str)) for path, _, _ in found)


def _start_of(node: Any, depth: int = 0) -> Any:
    """The document with each list of turns near its top cut to the first."""
    if isinstance(node, dict) and depth < 2:
        return {key: _start_of(value, depth + 1) for key, value in node.items()}
    return node[:1] if isinstance(node, list) and node and isinstance(node[0], dict) else node


def recorded_actions_agree(diff: EpisodeDiff) -> bool:
    """Whether the first turn that differs in the replays records the same actions in both."""
    path = diff.replay.difference.path if diff.replay else None
    one, other = (parse(trace.file(REPLAY)) for trace in diff.traces)
    for key in path or ():
        try:
            one, other = one[key], other[key]
        except (LookupError, TypeError):
            return False
        if isinstance(key, int):
            actions = [name for name in one if name in diff.profile.action_keys] if isinstance(one, dict) else []
            return bool(actions) and isinstance(other, dict) and all(one[name] == other.get(name) for name in actions)
    return False
