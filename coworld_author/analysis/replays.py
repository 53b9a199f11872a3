"""What replays alone say: whether one is whole, and what a seed did where the seats' frames cannot be seen."""

import codecs
import json
from collections import Counter
from typing import Any

from coworld_author.analysis.differences import NOT_JSON, KeyPath, json_amounts, parse
from coworld_author.analysis.episode_diff import EpisodeDiff
from coworld_author.analysis.topics import topic_of
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.unpacking import DamagedError, unpacked_chunks
from coworld_author.profile import GameProfile

_HEADERS = 4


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


def start_amounts(diff: EpisodeDiff) -> Counter[KeyPath] | None:
    """How many values differ in each part of the start of two replays; None unless both are JSON."""
    one, other = (parse(trace.file(REPLAY)) for trace in diff.traces)
    if one is NOT_JSON or other is NOT_JSON:
        return None
    return json_amounts(_start_of(one, diff.profile), _start_of(other, diff.profile), diff.noise)


def players_explain_the_start(same_seed: EpisodeDiff) -> bool:
    """Whether the recorded actions differ at once, and nothing else does but their turn and the outcome."""
    parts = list(start_amounts(same_seed) or ())
    acted_in = {part[:1] for part in parts if any(str(key) in same_seed.profile.action_keys for key in part)}
    others = [part for part in parts if part[:1] not in acted_in]
    return bool(acted_in) and all(any(str(key) in same_seed.profile.outcome_keys for key in part) for part in others)


def _start_of(node: Any, profile: GameProfile, depth: int = 0) -> Any:
    """The document with each list of records near its top cut short: to its headers and its first turn."""
    if isinstance(node, dict) and depth < 2:
        return {key: _start_of(value, profile, depth + 1) for key, value in node.items()}
    if not (isinstance(node, list) and node and isinstance(node[0], dict)):
        return node
    firsts: dict[str, Any] = {}
    for record in node[:_HEADERS]:
        topic = topic_of(json.dumps(record).encode(), profile)
        if topic in firsts:
            break
        firsts[topic] = record
    return list(firsts.values())


def recorded_actions_agree(diff: EpisodeDiff, *, may_hold: bool = False) -> bool:
    """Whether the first turn that differs in the replays records the same actions in both.

    With `may_hold`, a turn that records none keeps those of an earlier turn, as in a replay of changes.
    """
    path = diff.replay.difference.path if diff.replay else None
    one, other = (parse(trace.file(REPLAY)) for trace in diff.traces)
    for key in path or ():
        turns = one
        try:
            one, other = one[key], other[key]
        except (LookupError, TypeError):
            return False
        if isinstance(key, int):
            actions = _actions_in(one, diff.profile)
            held = may_hold and any(_actions_in(turn, diff.profile) for turn in turns[:key])
            return bool(actions or held) and actions == _actions_in(other, diff.profile)
    return False


def _actions_in(turn: object, profile: GameProfile) -> dict[str, Any]:
    return {name: turn[name] for name in turn if name in profile.action_keys} if isinstance(turn, dict) else {}
