"""The rules and the baselines, with no sockets, and the hooks that `contract.py` describes."""

import json
import random
import unittest
from collections.abc import Sequence

from game.baseline import ferry, navigator
from game.rules import BED_SIZES, HARBOUR, HOLD, ISLANDS, LAGOON, MOVES, Bed, Cell, Game, sailing_times
from plumbing.interface import IllegalAction, Policy

QUICK_CONFIG = {"turns": 12}


def random_action(game: Game, seat: int, chance: random.Random) -> object:
    return chance.choice(list(MOVES))


def change_secrets(game: Game, seat: int | None, chance: random.Random) -> None:
    """Change the beds that `seat` does not know, who else knows each, and the future."""
    for bed in game.beds.values():
        if seat not in bed.known_to:
            bed.pearls = chance.choice(BED_SIZES)
        bed.known_to ^= {other for other in range(len(game.boats)) if other != seat and chance.random() < 0.5}
    game.random.seed(chance.random())


def play(policies: Sequence[Policy], seed: int, turns: int = 40) -> Game:
    game = Game(len(policies), seed, {"turns": turns})
    while movers := game.to_move():
        game.step({seat: game.validate(seat, policies[seat](game.observe(seat))) for seat in movers})
    return game


def open_water(*boats: tuple[Cell, int]) -> Game:
    """A lagoon with no islands or beds, and boats at the given cells with the given cargo."""
    game = Game(len(boats), 1, {"turns": 10})
    game.water, game.beds = set(LAGOON), {}
    for boat, (cell, cargo) in zip(game.boats, boats, strict=True):
        boat.at, boat.cargo = cell, cargo
    return game


class Moves(unittest.TestCase):
    def test_a_dive_fills_the_hold_and_no_more(self) -> None:
        game = open_water(((2, 0), 1), ((-2, 0), HOLD - 2))
        game.beds = {(3, 0): Bed(4, set()), (-3, 0): Bed(9, set())}
        game.step({0: "se", 1: "nw"})
        self.assertEqual([boat.cargo for boat in game.boats], [5, HOLD])
        self.assertNotIn((3, 0), game.beds)
        self.assertEqual(game.scores(), [0, 0])

    def test_boats_that_meet_split_evenly_and_the_remainder_sinks(self) -> None:
        game = open_water(((1, 0), 9), ((3, 0), 0))
        game.beds = {(2, 0): Bed(2, set())}
        game.step({0: "se", 1: "nw"})
        self.assertEqual([boat.cargo for boat in game.boats], [5, 5])
        self.assertEqual([(event["kind"], event["pearls"]) for event in game.events], [("raid", -4), ("raid", 5)])

    def test_the_harbour_banks_cargo_and_allows_no_raid(self) -> None:
        game = open_water(((1, 0), 7), (HARBOUR, 0))
        game.step({0: "nw", 1: "stay"})
        self.assertEqual(game.scores(), [7, 0])
        self.assertEqual([boat.cargo for boat in game.boats], [0, 0])

    def test_only_moves_onto_water_are_legal(self) -> None:
        game = open_water(((4, 0), 0), (HARBOUR, 0))
        game.water.remove((3, 0))
        for action in ("se", "nw", "north", None, 3, ["n"], {"n": 1}):
            with self.subTest(action=action), self.assertRaises(IllegalAction):
                game.validate(0, action)
        self.assertEqual(game.validate(0, "n"), "n")
        self.assertEqual(game.validate(0, game.fallback(0)), "stay")


class Chance(unittest.TestCase):
    def test_the_seed_decides_the_whole_game(self) -> None:
        first, again, other = (play([navigator, ferry], seed).replay_view() for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first["islands"], other["islands"])

    def test_all_water_can_be_reached(self) -> None:
        for seed in range(200):
            game = Game(4, seed, {"turns": 1})
            self.assertEqual(len(sailing_times(HARBOUR, game.water)), len(LAGOON) - ISLANDS)

    def test_a_bed_changes_only_the_views_of_those_who_know_it(self) -> None:
        game = Game(2, 1, {"turns": 1})

        def views(pearls: int) -> list[str]:
            game.beds[3, 0] = Bed(pearls, {0})
            shown = (game.observe(0), game.observe(1), game.public_view(), game.replay_view())
            return [json.dumps(view) for view in shown]

        self.assertEqual([a != b for a, b in zip(views(1), views(9), strict=True)], [True, False, False, True])

    def test_sailing_next_to_a_bed_reveals_it(self) -> None:
        game = open_water(((1, 0), 0), (HARBOUR, 0))
        game.beds = {(3, 0): Bed(6, set())}
        game.step({0: "se", 1: "stay"})
        self.assertIn({"at": [3, 0], "pearls": 6}, game.observe(0)["beds"])
        self.assertIn({"at": [3, 0], "pearls": None}, game.observe(1)["beds"])


class Baselines(unittest.TestCase):
    def test_the_navigator_beats_the_ferry_and_both_beat_a_silent_seat(self) -> None:
        games = [play([navigator, ferry, lambda _: "stay"], seed).scores() for seed in range(10)]
        strong, weak, silent = zip(*games, strict=True)
        self.assertGreater(sum(strong), 1.4 * sum(weak))
        self.assertGreater(min(strong + weak), max(silent))

    def test_no_seat_is_favoured(self) -> None:
        for seats in (2, 3, 4):
            games = [play([ferry] * seats, seed).scores() for seed in range(25)]
            totals = [sum(scores) for scores in zip(*games, strict=True)]
            self.assertLess(max(totals), 1.25 * min(totals), totals)
