"""This game's own rules. `test_contract.py` tests what must hold for any game."""

import unittest

from game.rules import PASS, Game
from plumbing.interface import IllegalAction


class Rules(unittest.TestCase):
    def test_seats_that_pick_the_same_chest_split_it(self) -> None:
        game = Game(4, 1, {"turns": 1})
        game.chests = [9, 4, 1, 1, 1]
        game.step({0: 0, 1: 0, 2: 1, 3: PASS})
        self.assertEqual(game.scores(), [4.5, 4.5, 4, 0])
        self.assertFalse(game.to_move())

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
