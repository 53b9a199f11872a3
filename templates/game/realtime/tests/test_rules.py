"""This game's own rules. `test_contract.py` tests what must hold for any game."""

import random
import unittest

from game.rules import LANTERN, POND, Firefly, Game
from plumbing.interface import IllegalAction

STILL = [0, 0]
# Shortens the hundreds of random games of the other tests.
QUICK_CONFIG = {"ticks": 40}


def random_action(game: Game, seat: int, chance: random.Random) -> object:
    return [chance.randint(-1, 1), chance.randint(-1, 1)]


def change_secrets(game: Game, seat: int | None, chance: random.Random) -> None:
    """Change all that this seat (or with None, the public) must not know. Here that is only the sparks to come."""
    game.random.seed(chance.random())


def pond(*flies: Firefly) -> Game:
    """A game with these fireflies and no sparks."""
    game = Game(len(flies), 1, {"ticks": 100, "ticks_per_second": 20, "countdown_seconds": 0})
    game.flies, game.sparks = list(flies), []
    return game


class Rules(unittest.TestCase):
    def test_a_spark_is_gathered_and_a_load_scores_at_the_lantern(self) -> None:
        game = pond(Firefly(3000, 0, load=3))
        game.sparks = [(3000, 100)]
        game.step({0: STILL})
        self.assertEqual((game.flies[0].load, game.scores()), (4, [0]))
        game.flies[0].x = LANTERN
        game.step({0: STILL})
        self.assertEqual((game.flies[0].load, game.scores()), (0, [10]))

    def test_fireflies_that_touch_swap_loads_and_are_then_safe(self) -> None:
        game = pond(Firefly(3000, 0, load=5), Firefly(3100, 0, load=1))
        for _ in range(2):
            game.step({0: STILL, 1: STILL})
            self.assertEqual([fly.load for fly in game.flies], [1, 5])

    def test_opposite_directions_are_equally_fast_and_end_at_the_bank(self) -> None:
        game = pond(Firefly(0, 0), Firefly(0, 0))
        while game.to_move():
            game.step({0: [1, 0], 1: [-1, 0]})
            self.assertEqual(game.flies[0].x, -game.flies[1].x)
        self.assertEqual(game.flies[0].x, POND)

    def test_only_a_direction_is_legal(self) -> None:
        for action in ([2, 0], [0.5, 0], [True, 0], [1], [0, 0, 0], "up"):
            with self.subTest(action=action), self.assertRaises(IllegalAction):
                pond(Firefly(0, 0)).validate(0, action)
