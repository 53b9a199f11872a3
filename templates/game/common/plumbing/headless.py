"""Many episodes in one process, with no sockets and no clock: `python -m plumbing.headless REQUEST RESULTS`.

`coworld-author balance` calls this, and checks a few of its scores against the server's.
"""

import functools
import itertools
import json
import os
import random
import sys
import time
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from game.rules import Game
from plumbing.config import parse_config
from plumbing.interface import IllegalAction, Policy, RealtimeRules, Turn, View
from plumbing.policy import takes_turn
from plumbing.referee import Move, Referee
from plumbing.wire import encode

PLAYER_COMMAND = ["-m", "plumbing.player"]

_decode = json.JSONDecoder().raw_decode


class ForeignPlayer(Exception):
    """A player that is a program of its own. The real server plays its episodes."""


def over_the_wire(value: object) -> Any:
    """A copy, as the other end of a socket would get it."""
    return value if type(value) in (int, str) else _decode(encode(value))[0]


@functools.cache
def compiled(path: str) -> types.CodeType:
    with open(os.path.join(path, "main.py") if os.path.isdir(path) else path, "rb") as file:
        return compile(file.read(), file.name, "exec")


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.pop(name) for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def load(player: View) -> Policy:
    """Its module is run anew for each seat, so that what it remembers is that seat's alone."""
    if player.get("file"):
        path, name = player["file"], "act"
    elif player["run"][1:-1] == PLAYER_COMMAND:
        path, name = "game/baseline.py", player["run"][-1]
    else:
        raise ForeignPlayer("that this player is not a function of game/baseline.py")
    module = sys.modules["player"] = types.ModuleType("player")
    module.__file__, module.__package__ = os.path.abspath(path), "game"
    with environment(player.get("env") or {}):
        exec(compiled(path), vars(module))
    policy: Policy = getattr(module, name)
    return policy


class Seat:
    def __init__(self, wanted: View, player: View, turn: Turn, holds_its_action: bool) -> None:
        self._policy = load(player)
        self._turn = turn if takes_turn(self._policy) else None
        if variables := player.get("env"):
            self._policy = environment(variables)(self._policy)
        self._misses = itertools.cycle(wanted.get("misses") or "0")
        self._moves_left = wanted.get("leaves_after", float("inf"))
        self._holds_its_action = holds_its_action
        self._held: list[object] = []

    def move(self, referee: Referee, slot: int, usual_seconds: float) -> Move | None:
        if self._moves_left <= 0:
            return None
        self._moves_left -= 1
        view, is_missed = over_the_wire(referee.rules.observe(slot)), next(self._misses) == "1"
        if turn := self._turn:
            deadline = time.monotonic() + referee.rules.seconds_to_answer(usual_seconds)
            turn = Turn(referee.turn, slot, turn.names, deadline)
        # A policy that takes the turn is told why its action was refused, and gets one more try.
        for _ in range(2 if turn and not is_missed else 1):
            action = over_the_wire(self._policy(view, turn) if turn else self._policy(view))
            if not is_missed:
                self._held = [action]
            elif not (self._holds_its_action and self._held):
                return None
            try:
                return referee.judge(slot, self._held[0], turn.source if turn else None)
            except IllegalAction as error:
                self._held = []
                if turn:
                    turn.refused, turn.source = str(error), None
        return None


def play(request: View, episode: View) -> View:
    config = parse_config(encode({**request["config"], **episode["config"]}).encode())
    # A player that draws on `random` then plays the same, whichever process is given the episode.
    random.seed(config.seed)
    referee = Referee(Game(len(config.tokens), config.seed, config.rules), config.names)
    on_a_clock = isinstance(referee.rules, RealtimeRules) and not config.rules.get("lockstep")
    seats = [
        Seat(wanted, request["players"][wanted["player"]], Turn(names=config.names), on_a_clock)
        for wanted in episode["seats"]
    ]
    while movers := referee.rules.to_move():
        moves = {slot: move for slot in movers if (move := seats[slot].move(referee, slot, config.turn_timeout))}
        referee.step(moves)
    return referee.results()


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("Usage: python -m plumbing.headless REQUEST RESULTS")
    with open(sys.argv[1], "rb") as file:
        request = json.load(file)
    with open(sys.argv[2], "a", encoding="ascii") as results:
        for episode in request["episodes"]:
            try:
                line = encode({"results": play(request, episode)})
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                # Without the error's own text, which may vary, one fault is reported once.
                cause = f"{type(error).__name__} at {os.path.basename(place.filename)}:{place.lineno}"
                line = encode({"error": str(error) if isinstance(error, ForeignPlayer) else cause})
            print(line, file=results, flush=True)


if __name__ == "__main__":
    main()
