"""This game's own rules, and two hooks for the `test_contract*.py` tests, which hold for any game."""

import random
import unittest

from game.rules import CHESTS, MOST_COINS, PASS, PEEKS, Game
from plumbing.interface import IllegalAction


def random_action(game: Game, seat: int, chance: random.Random) -> object:
    return chance.choice([*range(CHESTS), PASS])


def change_secrets(game: Game, seat: int | None, chance: random.Random) -> None:
    """Change all that `seat`, or the public if it is None, must not know: other chests, other peeks and the future."""
    seen = [] if seat is None else game.peeks[seat]
    game.chests = [coins if index in seen else chance.randint(1, MOST_COINS) for index, coins in enumerate(game.chests)]
    game.peeks = [own if other == seat else chance.sample(range(CHESTS), PEEKS) for other, own in enumerate(game.peeks)]
    game.random.seed(chance.random())


class Rules(unittest.TestCase):
    def test_seats_that_pick_the_same_chest_split_it(self) -> None:
        game = Game(4, 1, {"turns": 1})
        game.chests = [9, 4, 1, 1, 1]
        game.step({0: 0, 1: 0, 2: 1, 3: PASS})
        self.assertEqual(game.scores(), [4.5, 4.5, 4, 0])
        self.assertFalse(game.to_move())

    def test_each_share_is_an_event(self) -> None:
        game = Game(3, 1, {"turns": 1})
        game.chests = [9, 4, 1, 1, 1]
        game.step({0: 0, 1: PASS, 2: 0})
        self.assertEqual(
            game.step_events(), [{"kind": "pick", "agent": seat, "chest": 0, "coins": 4.5} for seat in (0, 2)]
        )

    def test_a_seat_sees_only_the_chests_that_it_peeked_into(self) -> None:
        game = Game(1, 1, {"turns": 1})
        game.chests, game.peeks = [5, 6, 7, 8, 9], [[1, 4]]
        self.assertEqual(game.observe(0)["chests"], [None, 6, None, None, 9])
        self.assertEqual(game.public_view()["chests"], [None] * 5)

    def test_only_a_chest_or_a_pass_is_legal(self) -> None:
        game = Game(1, 1, {"turns": 1})
        for action in (-1, 5, 1.5, True, "0"):
            with self.subTest(action=action), self.assertRaises(IllegalAction):
                game.validate(0, action)
