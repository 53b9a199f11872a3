"""Plays whole games in this process, for the `test_contract*.py` tests.

They know no game. `tests/test_rules.py` may tell them more by defining any of these:

    random_action(game, seat, chance)    An action for a seat that must move. One that is refused is drawn again.
    change_secrets(game, seat, chance)   Change all that the seat must not know. A seat of None is the public.
    QUICK_CONFIG                         Config fields that keep the random games short.
"""

import contextlib
import functools
import importlib
import json
import os
import random
import runpy
import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

from game import baseline
from game.rules import Game
from plumbing.config import Config, parse_config
from plumbing.interface import IllegalAction, Policy, Turn, View
from plumbing.policy import ask
from plumbing.referee import Move, Referee
from plumbing.wire import encode
from tools.sync_docs import PROJECT, TEMPLATE, read

MANIFEST = json.loads(read(TEMPLATE))
TOKENS = MANIFEST["game"]["config_schema"]["properties"]["tokens"]
HOOKS = vars(importlib.import_module("tests.test_rules")) if (PROJECT / "tests/test_rules.py").exists() else {}

RANDOM_GAMES = 300
# Long games and large rosters get fewer games, so that the tests stay quick.
RANDOM_MOVES = 100_000
# Long enough not to turn up in a view by chance.
FIRST_SEED = 730_190_000
MAX_TURNS = 100_000
MAX_DRAWS = 20
CHANCE_OF_NO_ANSWER = 0.05


class Setup(NamedTuple):
    fields: View
    seats: int

    def config(self, seed: int) -> Config:
        return parse_config(encode({**self.fields, "tokens": ["token"] * self.seats, "seed": seed}).encode())


def _variant(fields: View) -> Setup:
    return Setup(fields, len(fields.get("players", ())) or fields.get("num_agents") or TOKENS["minItems"])


FIXTURE = Setup(MANIFEST["certification"]["game_config"], len(MANIFEST["certification"]["players"]))
SETUPS = [FIXTURE, *(_variant(variant["game_config"]) for variant in MANIFEST["variants"])]


class Offline(unittest.TestCase):
    """No test may call a model, so a player that would finds no endpoint and no network."""

    def setUp(self) -> None:
        kept = {name: value for name, value in os.environ.items() if not name.startswith("COWORLD_LLM_")}
        self.enterContext(mock.patch.dict(os.environ, kept, clear=True))
        for function in ("socket.getaddrinfo", "socket.socket.connect"):
            self.enterContext(mock.patch(function, side_effect=OSError("the tests have no network")))


class Table:
    """One game, and the chance of those who play and test it."""

    def __init__(self, setup: Setup, seed: int = FIRST_SEED) -> None:
        self.config = setup.config(seed)
        self.seats = range(setup.seats)
        self.chance = random.Random(f"tests {seed}")
        with noting(f"with seed {seed} and {setup.seats} seats"):
            self.game = Game(setup.seats, seed, self.config.rules)
            self.referee = Referee(self.game, self.config.names)

    def play(self, choose: "Chooser", watch: "Watcher" = lambda table: None) -> "Table":
        """Play to the end. `watch` is called before each turn and after the last."""
        seat = None
        try:
            while True:
                seat = None
                watch(self)
                if not (movers := self.game.to_move()):
                    return self
                assert self.referee.turn < MAX_TURNS, "the game does not end"
                moves = {}
                for seat in movers:
                    if move := choose(self, seat):
                        moves[seat] = move
                seat = None
                self.referee.step(moves)
        except Exception as error:
            whose = "" if seat is None else f", for seat {seat}"
            error.add_note(
                f"with seed {self.config.seed} and {len(self.seats)} seats, on turn {self.referee.turn}{whose}"
            )
            raise

    def judge(self, seat: int, action: object, source: str | None = None) -> Move:
        # Not `Referee.judge`, which would hide a bug in `validate`.
        legal = self.game.validate(seat, as_sent(action))
        # The replay must be able to hold it.
        encode(legal)
        return Move(legal, source)

    def views(self) -> list[View]:
        return [self.game.replay_view(), self.game.public_view(), *map(self.game.observe, self.seats)]


# A seat's move, or None if it gives no answer.
Chooser = Callable[[Table, int], Move | None]
Watcher = Callable[[Table], None]


@contextlib.contextmanager
def noting(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(place)
        raise


def as_sent(value: object) -> Any:
    return json.loads(encode(value))


def first_difference(before: Any, after: Any, path: str = "$") -> str | None:
    """Where two JSON values differ, as in `$.view.hand[2] was 7 and is 3`."""
    if encode(before) == encode(after):
        return None
    if isinstance(before, dict) and isinstance(after, dict) and list(before) == list(after):
        inner = (first_difference(before[key], after[key], f"{path}.{key}") for key in before)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        inner = (first_difference(item, after[index], f"{path}[{index}]") for index, item in enumerate(before))
    else:
        return f"{path} was {encode(before):.200} and is {encode(after):.200}"
    return next(filter(None, inner))


def bundled_policies() -> list[Policy]:
    policies = []
    for player in MANIFEST["player"]:
        if player.get("file", "").endswith(".py"):
            policies.append(runpy.run_path(str(PROJECT / player["file"]))["act"])
        elif "plumbing.player" in player.get("run", ()):
            policies.append(getattr(baseline, player["run"][-1]))
    return policies


def baselines(policies: Sequence[Policy], heard: list[object] | None = None) -> Chooser:
    """Seats the policies in turn, and adds their actions to `heard`. With no policy, the seats give no answer."""

    def choose(table: Table, seat: int) -> Move | None:
        if not policies:
            return None
        turn = Turn(table.referee.turn, seat, table.config.names)
        action = ask(policies[seat % len(policies)], as_sent(table.game.observe(seat)), turn)
        if heard is not None:
            heard.append(action)
        return table.judge(seat, action, turn.source)

    return choose


def fallbacks(table: Table, seat: int) -> Move:
    return table.judge(seat, table.game.fallback(seat))


def random_moves(table: Table, seat: int) -> Move | None:
    if table.chance.random() < CHANCE_OF_NO_ANSWER:
        return None
    draw = HOOKS.get("random_action", _any_known_action)
    for _ in range(MAX_DRAWS):
        with contextlib.suppress(IllegalAction):
            return table.judge(seat, draw(table.game, seat, table.chance))
    return None


def _any_known_action(game: Game, seat: int, chance: random.Random) -> object:
    """For a game with no `random_action`: the fallback, or something that a baseline did in another position."""
    known = _baselines_actions()
    return chance.choice(known) if known and chance.random() < 0.9 else game.fallback(seat)


@functools.cache
def _baselines_actions() -> list[object]:
    heard: list[object] = []
    for seed in range(FIRST_SEED, FIRST_SEED + 3):
        Table(FIXTURE, seed).play(baselines(bundled_policies(), heard))
    return list({encode(action): action for action in heard}.values())


def random_setups() -> list[Setup]:
    """The fixture with its own roster, and with the smallest and the largest that the manifest allows."""
    fields = FIXTURE.fields | HOOKS.get("QUICK_CONFIG", {})
    return [Setup(fields, seats) for seats in sorted({TOKENS["minItems"], FIXTURE.seats, TOKENS["maxItems"]})]


def random_games(look: Watcher, looks: int) -> Iterator[Table]:
    """Finished games. Each is shown to `look` at its start, at its end and on about `looks` turns between."""
    setups = random_setups()
    last_length = 0

    def watch(table: Table) -> None:
        if not table.referee.turn or not table.game.to_move() or table.chance.random() * last_length < looks:
            look(table)

    for setup in setups:
        moves = 0
        for seed in range(FIRST_SEED, FIRST_SEED + RANDOM_GAMES // len(setups)):
            table = Table(setup, seed).play(random_moves, watch)
            yield table
            last_length = table.referee.turn
            moves += last_length * setup.seats
            if moves > RANDOM_MOVES // len(setups):
                break
