"""Over whole studies, with every question and every look: how often a fair game is flagged, and an edge found."""

import random

import pytest

from coworld_author.analysis.balance.rates import Rate
from tests.balancing.made_up import race, statuses_over_seeds, werewolf


def duel_with_an_edge(share):
    def game(dice, strengths):
        first_wins = dice.random() < share + 0.4 * (strengths[0] - strengths[1])
        return [int(first_wins), int(not first_wins)]

    return game


@pytest.mark.long
@pytest.mark.parametrize(
    ("game", "seats", "studies"),
    [(duel_with_an_edge(0.5), 2, 100), (race, 4, 40), (werewolf({4: 0.4}, roles=True), 4, 20)],
    ids=["duel", "race", "hidden-role"],
)
def test_a_fair_game_is_flagged_in_at_most_one_study_in_twenty(tmp_path, game, seats, studies):
    outcomes = list(statuses_over_seeds(tmp_path, game, seats, studies))
    assert sum("warn" in statuses for statuses in outcomes) <= 0.05 * studies
    assert not any("unchecked" in statuses for statuses in outcomes)


@pytest.mark.long
@pytest.mark.parametrize("share", [0.6, 0.4])
def test_an_edge_of_sixty_to_forty_is_found_in_at_least_nine_studies_in_ten(tmp_path, share):
    outcomes = statuses_over_seeds(tmp_path, duel_with_an_edge(share), 2, 40, select="balance.seats")
    assert sum("warn" in statuses for statuses in outcomes) >= 36


@pytest.mark.parametrize("share", [0.05, 0.5, 0.8])
def test_a_claim_that_is_tried_after_every_sample_keeps_its_risk(share):
    def is_misled(seed):
        dice, rate = random.Random(seed), Rate()
        for _ in range(100):
            rate.add(dice.random() < share)
            if not rate.until_above(share, 0.1):
                return True
        return False

    assert 0 < sum(map(is_misled, range(300))) <= 30


def test_the_forecast_of_samples_is_enough_and_not_far_too_many():
    def three_in_four(count):
        rate = Rate()
        for number in range(count):
            rate.add(number % 4 > 0)
        return rate

    total = 8 + three_in_four(8).until_above(0.5, 0.01)
    assert three_in_four(total + 3).until_above(0.5, 0.01) == 0 < three_in_four(total // 2).until_above(0.5, 0.01)


def test_an_interval_holds_its_estimate_and_narrows():
    rate = Rate()
    assert rate.interval(0.01) == (0, 1)
    widths = []
    for _ in range(3):
        for number in range(200):
            rate.add(number % 5 == 0)
        low, high = rate.interval(0.01)
        assert low < 0.2 < high
        widths.append(high - low)
    assert widths == sorted(widths, reverse=True) and widths[-1] < 0.15
