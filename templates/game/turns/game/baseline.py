"""The scripted player. It uses no chance of its own, so a seeded episode repeats exactly."""

from game.rules import MOST_COINS
from plumbing.interface import View

AVERAGE_CHEST = (1 + MOST_COINS) / 2


def act(view: View) -> int:
    """Pick the richest chest, counting one that was not peeked into as average."""
    worth = [AVERAGE_CHEST if coins is None else coins for coins in view["chests"]]
    # Ties are broken from a different chest in each seat, so that copies of this player spread out. With a sum in
    # place of the product, the middle seats would always be crowded from both sides.
    order = [(view["you"] * view["turns_left"] + step) % len(worth) for step in range(len(worth))]
    best: int = max(order, key=lambda index: worth[index])
    return best
