"""The replay, built a frame at a time."""

import json

from plumbing.config import Config
from plumbing.interface import View
from plumbing.wire import encode

FORMAT = 1


class Replay:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._frames: list[View] = []

    def add(self, frame: View) -> None:
        # Copied, because a view may share lists with the state that later turns change.
        self._frames.append(json.loads(encode(frame)))

    def whole(self) -> View:
        config = self._config
        return {
            "format": FORMAT,
            "names": config.names,
            "seed": config.seed,
            "config": config.rules,
            "frames": self._frames,
        }
