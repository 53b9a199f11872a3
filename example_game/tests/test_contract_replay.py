"""A replay holds the whole game, and its seed and actions give it again byte for byte."""

from game.rules import Game
from plumbing.replay import frames_of
from plumbing.wire import encode
from tests.contract import FIRST_SEED, Offline, Table, as_sent, first_difference, noting, random_moves, random_setups
from tools.repeat_replay import offline_episode, played_again

GAMES = 2


class Replays(Offline):
    def test_a_replay_holds_every_view_and_repeats_exactly(self) -> None:
        for setup in random_setups():
            for seed in range(FIRST_SEED, FIRST_SEED + GAMES):
                with noting(f"with seed {seed} and {setup.seats} seats"):
                    self.record_and_repeat(Table(setup, seed))

    def record_and_repeat(self, table: Table) -> None:
        episode = offline_episode(table.config)
        game = episode.referee.rules
        assert isinstance(game, Game)
        table.game = game
        views = [as_sent(game.replay_view())]
        while movers := game.to_move():
            episode.step({seat: move for seat in movers if (move := random_moves(table, seat))})
            views.append(as_sent(game.replay_view()))
        replay = as_sent(episode.replay.whole())
        self.assertIsNone(first_difference(views, [frame["view"] for frame in frames_of(replay)]))
        again = played_again(replay)
        advice = "draw all chance from random.Random(seed), and keep the clock out of the rules"
        self.assertTrue(encode(again) == encode(replay), advice)
