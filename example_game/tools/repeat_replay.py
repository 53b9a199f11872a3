"""`python -m tools.repeat_replay FILE`: play a replay's seed and actions again, and compare every frame."""

import gzip
import itertools
import json
import sys
import zlib
from pathlib import Path

from game.rules import Game
from plumbing.config import Config, parse_config
from plumbing.episode import Episode
from plumbing.interface import View
from plumbing.referee import Move
from plumbing.replay import frames_of
from plumbing.seats import Seats
from plumbing.wire import encode


def offline_episode(config: Config) -> Episode:
    """An episode with no sockets and no clock, to be played by calling `step`."""
    return Episode(config, Game(len(config.names), config.seed, config.rules), Seats(config), lambda frame: None)


def played_again(replay: View) -> View:
    """The replay that today's rules make of this one's seed and actions. It stops at the first frame that differs."""
    players = [{"name": name} for name in replay["names"]]
    fields = {**replay["config"], "seed": replay["seed"], "players": players, "tokens": ["token"] * len(players)}
    episode = offline_episode(parse_config(encode(fields).encode()))
    for before, frame in itertools.pairwise(frames_of(replay)):
        if encode(episode.replay.latest) != encode(before):
            break
        own = (slot for slot in range(len(players)) if frame["fallbacks"][slot] == before["fallbacks"][slot])
        episode.step({slot: Move(frame["actions"][slot]) for slot in own})
    return episode.replay.whole()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m tools.repeat_replay FILE")
    try:
        data = Path(sys.argv[1]).read_bytes()
        # The platform serves replays as gzip, under any name.
        replay = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
        recorded = [encode(frame) for frame in frames_of(replay)]
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError) as error:
        sys.exit(f"Cannot read {sys.argv[1]} as a replay of this game: {type(error).__name__}: {error}")
    again = map(encode, frames_of(played_again(replay)))
    for turn, (old, new) in enumerate(itertools.zip_longest(recorded, again)):
        if old != new:
            sys.exit(f"Frame {turn} differs.\nRecorded: {old}\nNow:      {new}")
    print(f"All {len(recorded)} frames are the same.")


if __name__ == "__main__":
    main()
