"""A secret is kept if nothing that a seat is told changes when the secret does."""

import copy
import pickle

from game.rules import Game
from plumbing.interface import View
from tests.contract import HOOKS, Offline, Table, as_sent, first_difference, random_games


def told(game: Game, seat: int | None, usual_seconds: float) -> View:
    """All that the game decides of the frame for a seat, or for the public."""
    frame: View = {"view": game.public_view() if seat is None else game.observe(seat), "scores": list(game.scores())}
    if seat is not None and (movers := game.to_move()):
        frame |= {"act": seat in movers, "seconds": game.seconds_to_answer(usual_seconds)}
    sent: View = as_sent(frame)
    return sent


def state_of(game: Game) -> object:
    """Equal only for equal states. One that cannot be pickled is never equal."""
    try:
        return pickle.dumps(game)
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()


class Secrets(Offline):
    changed_something = False

    def test_no_view_changes_with_a_secret_that_it_must_not_know(self) -> None:
        if "change_secrets" not in HOOKS:
            self.skipTest("if the game hides anything, define change_secrets in tests/test_rules.py: see contract.py")
        for _ in random_games(self.check_views, looks=2):
            pass
        self.assertTrue(self.changed_something, "`change_secrets` never changed the game. With no secrets, delete it")

    def check_views(self, table: Table) -> None:
        for seat in (None, table.chance.choice(table.seats)):
            twin = copy.deepcopy(table.game)
            state = None if self.changed_something else state_of(twin)
            HOOKS["change_secrets"](twin, seat, table.chance)
            self.changed_something = self.changed_something or state_of(twin) != state
            before, after = (told(game, seat, table.config.turn_timeout) for game in (table.game, twin))
            if difference := first_difference(before, after):
                who = "the public" if seat is None else f"seat {seat}"
                self.fail(f"{who} can learn a secret: {difference} after `change_secrets`")
