"""The arithmetic of the score tables."""

import math

import click
import pytest

from coworld_author.report.record import EpisodeSummary, Report
from coworld_author.report.standings import player_standings, seat_standings, standings_lines


def batch(*rows):
    return [
        EpisodeSummary(name=f"episode-{n}", players=list(players), scores=scores, ending="finished")
        for n, (players, scores) in enumerate(rows, 1)
    ]


def shown(episodes):
    standings = {"by_player": player_standings(episodes), "by_seat": seat_standings(episodes)}
    report = Report(command="run", verdict="pass", checks=[], episodes=episodes, **standings)
    return click.unstyle("\n".join(standings_lines(report)))


def test_rotation_tells_a_good_seat_from_a_good_player():
    # Seat 0 is worth 10, and player b is worth 2.
    episodes = batch(("ab", [10, 2]), ("ba", [12, 0]))
    assert [(row.name, row.mean) for row in player_standings(episodes)] == [("b", 7), ("a", 5)]
    assert [(row.name, row.mean) for row in seat_standings(episodes)] == [("seat 0", 11), ("seat 1", 1)]
    assert shown(episodes).splitlines() == [
        "Player  episodes   mean  ± error  deviation  lowest  highest",
        "b              2   7.00     5.00       7.07    2.00    12.00",
        "a              2   5.00     5.00       7.07    0.00    10.00",
        "",
        "Seat    episodes   mean  ± error  deviation  lowest  highest",
        "seat 0         2  11.00     1.00       1.41   10.00    12.00",
        "seat 1         2   1.00     1.00       1.41    0.00     2.00",
        "",
        "b minus a, episode by episode: 2.00 ± 10.00.",
        "Too close to call: b scored more in 1 of the 2 episodes that they did not tie.",
    ]


def test_an_episode_is_one_sample_however_many_seats_a_player_holds():
    (row,) = player_standings(batch(("aa", [0, 4]), ("aa", [2, 6])))
    assert (row.episodes, row.mean, row.lowest, row.highest) == (2, 3, 0, 6)
    assert (row.deviation, row.standard_error) == pytest.approx((math.sqrt(2), 1))


def test_one_episode_has_no_spread():
    assert {(row.deviation, row.standard_error) for row in player_standings(batch(("ab", [1, 2])))} == {(None, None)}


def test_fixed_seats_and_missing_scores_are_pointed_out():
    episodes = batch(("ab", [3, 1]), ("ab", [4, 1]), ("ab", None), ("ab", [99, 99]))
    episodes[3].name = "episode-3.attempt-1"
    assert player_standings(episodes)[0].highest == 4
    assert "--rotate" in shown(episodes)
    assert "1 of 3 episodes" in shown(episodes)


@pytest.mark.parametrize("score", [0, 1e-300, 9e307, 1.7e308])
def test_any_finite_score_can_be_shown(score):
    text = shown(batch(("ab", [score, -score]), ("ba", [score, -score])))
    assert max(map(len, text.splitlines())) < 100


def test_a_players_name_cannot_write_to_the_terminal():
    assert "\x1b" not in shown(batch((["\x1b]0;x\x07", "b"], [1, 2]), (["b", "\x1b]0;x\x07"], [1, 2])))


@pytest.mark.parametrize(
    ("wins", "losses", "words"),
    [
        (12, 1, "a beat b: it scored more in 12 of the 13 episodes that they did not tie"),
        (3, 1, "Too close to call: a scored more in 3 of the 4 episodes that they did not tie. At this rate, about"),
        (0, 0, "a and b tied in every episode."),
    ],
)
def test_it_says_in_words_whether_one_player_beat_the_other(wins, losses, words):
    assert words in shown(batch(*[("ab", [2, 1])] * wins, *[("ba", [2, 1])] * losses, *[("ab", [1, 1])] * 2))
