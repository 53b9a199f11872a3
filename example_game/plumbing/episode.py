"""The turn loop. Frames carry no clock times, so the same seed and actions give the same bytes."""

import json
from collections.abc import Mapping
from typing import Any

from plumbing.config import Config
from plumbing.interface import IllegalAction, Rules, View
from plumbing.seats import Seats
from plumbing.wire import Send, encode, log

REPLAY_FORMAT = 1


class Episode:
    def __init__(self, config: Config, rules: Rules[Any], seats: Seats, publish: Send) -> None:
        self._config = config
        self._rules = rules
        self._seats = seats
        self._publish = publish
        self._slots = range(len(config.tokens))
        self._turn = 0
        self._fallbacks = [0 for _ in self._slots]
        self._replay_frames: list[View] = []
        self._record({})
        # A viewer must get a frame before any player has joined.
        self._announce("waiting")

    async def play(self) -> None:
        await self._seats.wait_for_players()
        while movers := self._rules.to_move():
            self._announce("turn")
            answers = await self._seats.ask(self._turn, self._seat_frames("turn"), movers)
            actions = {slot: self._legal_action(slot, answers) for slot in movers}
            self._rules.step(actions)
            self._turn += 1
            self._record(actions)
        self._announce("final")
        self._seats.show(self._seat_frames("final"))
        log(f"finished after {self._turn} turns with scores {list(self._rules.scores())}")
        for slot, count in enumerate(self._fallbacks):
            if count:
                log(f"seat {slot} played {count} fallback actions")

    def results(self) -> View:
        return {"scores": list(self._rules.scores()), "fallbacks": self._fallbacks, "turns": self._turn}

    def replay(self) -> View:
        config = self._config
        return {
            "format": REPLAY_FORMAT,
            "names": config.names,
            "seed": config.seed,
            "config": config.rules,
            "frames": self._replay_frames,
        }

    def _legal_action(self, slot: int, answers: Mapping[int, object]) -> object:
        if slot in answers:
            try:
                return self._rules.validate(slot, answers[slot])
            except IllegalAction as error:
                self._seats.complain(slot, str(error))
            except Exception as error:
                # An input that `validate` did not foresee must cost its sender a turn, not everyone the episode.
                self._seats.complain(slot, f"the rules could not read that action ({type(error).__name__})")
        self._fallbacks[slot] += 1
        return self._rules.fallback(slot)

    def _frame(self, view: View) -> View:
        return {"turn": self._turn, "scores": list(self._rules.scores()), "view": view}

    def _seat_frames(self, kind: str) -> list[View]:
        shared = {"type": kind, "seconds": self._config.turn_timeout}
        return [{**shared, **self._frame(self._rules.observe(slot))} for slot in self._slots]

    def _announce(self, kind: str) -> None:
        self._publish(encode({"type": kind, "names": self._config.names, **self._frame(self._rules.public_view())}))

    def _record(self, actions: Mapping[int, object]) -> None:
        frame = self._frame(self._rules.replay_view())
        frame.update(actions=[actions.get(slot) for slot in self._slots], fallbacks=self._fallbacks)
        # Copied, because a view may share lists with the state that later turns change.
        self._replay_frames.append(json.loads(encode(frame)))
