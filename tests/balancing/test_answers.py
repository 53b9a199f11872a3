"""What a study says of each kind of game, on made-up scores."""

import re

import pytest

from coworld_author import render
from tests.balancing.made_up import FORFEIT, in_teams, race, said, studied, werewolf, winner_takes_all
from tests.support.specimen import complaints, unchecked

trips = pytest.mark.trips


def is_clean(report):
    return (complaints(report), unchecked(report)) == ({}, {})


def biased_race(dice, strengths):
    return [score + 4 * (slot == 2) for slot, score in enumerate(race(dice, strengths))]


def with_roles(game, *roles):
    return lambda dice, strengths: {"scores": game(dice, strengths), "roles": list(roles)}


def cooperative(dice, strengths):
    return [sum(race(dice, strengths))] * len(strengths)


def old_maid(dice, strengths):
    times = race(dice, strengths)
    return [int(time != min(times)) for time in times]


def mirror_image(dice, strengths):
    """Equal players tie, as in a symmetric game with no chance in it."""
    prize = dice.randint(1, 9)
    return [prize * strength for strength in strengths]


def rich_or_poor_map(dice, strengths):
    wealth = dice.uniform(100, 200)
    return [wealth + 3 * score for score in race(dice, strengths)]


@pytest.mark.parametrize(
    ("game", "sizes"),
    [
        (race, (2, 3)),
        (winner_takes_all, (3, 4)),
        (old_maid, (3,)),
        (old_maid, (3, 4)),
        (mirror_image, (2, 3)),
        (lambda dice, s: winner_takes_all(dice, s) if dice.random() < 0.1 else [0] * len(s), (4,)),
        (lambda dice, s: [int(time >= sorted(times)[-2]) for times in [race(dice, s)] for time in times], (5,)),
        (lambda dice, s: {"scores": winner_takes_all(dice, s), "roles": dice.sample(["dealer", *"p" * 13], 14)}, (14,)),
        (rich_or_poor_map, (3,)),
        (lambda dice, strengths: [1e6 + score for score in race(dice, strengths)], (2,)),
        (lambda dice, strengths: [-1e149 * (1 - s / 2) * dice.random() for s in strengths], (2,)),
    ],
)
def test_a_sound_free_for_all_is_clean(tmp_path, game, sizes):
    report = studied(tmp_path, game, *sizes)
    assert is_clean(report), render(report)
    assert report.balance.shape == "free-for-all"
    assert report.balance.ladder["scheduler"]["strategy"] == "balanced_rotation"


def test_players_are_ranked_and_told_apart(tmp_path):
    report = studied(tmp_path, race, 2, players=["twin", "expert"])
    assert is_clean(report)
    assert "twin does as well as baseline" in said(report, "balance.skill")
    assert "expert does better than twin" in said(report, "balance.skill")
    ranked = [rating.name for rating in report.balance.ratings]
    assert ranked[0] == "expert" and set(ranked[1:3]) == {"twin", "baseline"}
    assert all(each.rating == each.mu - 3 * each.sigma for each in report.balance.ratings)


def test_a_narrow_gap_takes_more_episodes_to_tell(tmp_path):
    def narrow(dice, strengths):
        return [1.5 * strength + dice.gauss(0, 3) for strength in strengths]

    # The idle seat loses 63.8% of its games, so the true figure is 1.645² x 0.231 / 0.138², or 33.
    counts = {pairing.player: pairing.episodes_to_tell for pairing in studied(tmp_path, narrow, 2).balance.pairings}
    wide = {pairing.player: pairing.episodes_to_tell for pairing in studied(tmp_path, race, 2).balance.pairings}
    assert wide["baseline (idle)"] == 1 and 15 <= counts["baseline (idle)"] <= 75


@trips("balance.skill")
@pytest.mark.parametrize("play_stirs_the_dice", [False, True])
def test_pure_luck_warns(tmp_path, play_stirs_the_dice):
    def luck(dice, strengths):
        dice.seed(f"{dice.random()} {strengths if play_stirs_the_dice else ''}")
        return [dice.random() for _ in strengths]

    report = studied(tmp_path, luck, 2)
    assert complaints(report) == {"balance.skill": "warn"}
    assert ("changed no score" in said(report, "balance.skill")) != play_stirs_the_dice


def test_a_game_that_plays_for_idle_seats_passes_once_another_player_differs(tmp_path):
    report = studied(
        tmp_path, lambda dice, strengths: race(dice, [max(1, s) for s in strengths]), 2, players=["expert"]
    )
    assert is_clean(report)


@trips("balance.idle")
@pytest.mark.parametrize(
    ("game", "words"),
    [
        (lambda dice, strengths: race(dice, [1 - s for s in strengths]), "never moves does better"),
        (
            lambda dice, strengths: race(dice, [2 if s == 0.1 else s for s in strengths]),
            "leaves after two moves does b",
        ),
        (lambda dice, strengths: race(dice, strengths) if min(strengths) == 1 else [0, 0], "forces a draw"),
    ],
)
def test_idling_that_pays_is_one_finding(tmp_path, game, words):
    report = studied(tmp_path, game, 2)
    assert complaints(report) == {"balance.idle": "warn"}
    assert words in said(report, "balance.idle") and len(report.check("balance.idle").findings) == 1


@trips("balance.seats")
def test_an_edge_names_its_seat_and_its_table(tmp_path):
    report = studied(tmp_path, biased_race, 2, 3)
    assert complaints(report) == {"balance.seats": "warn"}
    (finding,) = report.check("balance.seats").findings
    assert re.fullmatch(r"At 3 seats, seat 2 outscores an equal player \d+% \(\d+ to \d+%\) .*", finding.message)


def test_twice_the_wins_at_a_large_table_is_an_edge(tmp_path):
    def lottery(dice, strengths):
        (won,) = dice.choices(range(8), [2.3 * strengths[0] + 0.01, *(s + 0.01 for s in strengths[1:])])
        return [int(slot == won) for slot in range(8)]

    assert "seat 0 outscores" in studied(tmp_path, lottery, 8).check("balance.seats").findings[0].message


@pytest.mark.parametrize(
    ("game", "tags"),
    [
        (biased_race, ["asymmetric"]),
        (with_roles(biased_race, "hen", "hen", ["fox", "fast"]), []),
        (with_roles(lambda dice, s: [x + 90 * n for n, x in enumerate(race(dice, s))], "buyer", "agent", "seller"), []),
    ],
)
def test_a_game_that_is_asymmetric_on_purpose_is_described(tmp_path, game, tags):
    report = studied(tmp_path, game, 3, tags=tags)
    assert is_clean(report), render(report)
    assert re.search("asymmetric|its own role", said(report, "balance.seats"))


def test_roles_do_not_excuse_an_edge_within_one_role(tmp_path):
    assert complaints(studied(tmp_path, with_roles(biased_race, "fox", "hen", "hen"), 3)) == {"balance.seats": "warn"}


@trips("balance.sides")
@pytest.mark.parametrize("sizes", [(3,), (3, 4)])
@pytest.mark.parametrize(("roles", "name"), [(True, "wolf"), (False, "the lone seat")])
def test_a_side_that_never_wins_is_named_with_its_table(tmp_path, sizes, roles, name):
    report = studied(tmp_path, werewolf({3: 0, 4: 0.4}, roles=roles), *sizes)
    assert complaints(report) == {"balance.sides": "warn"}
    (finding,) = report.check("balance.sides").findings
    assert finding.message.startswith(f"At 3 seats, {name} never wins: 0 of")
    assert report.balance.shape == "dealt teams"


def test_a_named_winner_makes_a_role_that_never_leads_a_side_that_never_wins(tmp_path):
    game = with_roles(lambda dice, s: [x + 90 * n for n, x in enumerate(race(dice, s))], "attack", "defence")
    assert "attack never wins" in said(studied(tmp_path, game, 2, winner=True), "balance.sides")


def test_a_side_that_wins_one_time_in_five_is_clean(tmp_path):
    assert is_clean(studied(tmp_path, werewolf({4: 0.2}), 4))


def test_draws_are_counted(tmp_path):
    report = studied(tmp_path, lambda dice, s: [0, 0] if dice.random() < 0.3 else race(dice, s), 2)
    draws = report.balance.rosters[0].draws
    assert is_clean(report) and draws.low < 0.3 < draws.high < draws.low + 0.2


@pytest.mark.parametrize("bonus", [0, 0.1, 0.7])
@pytest.mark.parametrize(
    ("team_of", "seats", "scheduler"),
    [
        (lambda slot: slot % 2, 4, {"strategy": "team_pair", "team_layout": "interleaved"}),
        (lambda slot: slot // 2, 4, {"strategy": "team_pair", "team_layout": "blocks"}),
        (lambda slot: slot // 2, 6, {"strategy": "team_n", "team_count": 3, "team_layout": "blocks"}),
    ],
)
def test_teams_are_inferred_with_the_ladder_that_deals_them(tmp_path, team_of, seats, scheduler, bonus):
    report = studied(tmp_path, in_teams(team_of, bonus), seats)
    assert is_clean(report)
    assert report.balance.ladder["scheduler"] == scheduler | {"insufficient_players": "do_not_run"}
    assert f'"team_layout": "{scheduler["team_layout"]}"' in render(report)


def test_teams_show_through_a_guest_where_equal_players_tie(tmp_path):
    report = studied(tmp_path, lambda dice, s: [dice.seed(1) or s[n % 2] + s[n % 2 + 2] for n in range(4)], 4)
    assert is_clean(report) and report.balance.teams == [[0, 2], [1, 3]]


@trips("balance.teams")
def test_teams_that_no_layout_deals_warn(tmp_path):
    report = studied(tmp_path, in_teams(lambda slot: slot in (0, 3)), 4)
    assert complaints(report) == {"balance.teams": "warn"}
    assert "0+3 against 1+2" in said(report, "balance.teams")


@pytest.mark.parametrize("bonus", [0, 0.03])
def test_one_against_three_is_described(tmp_path, bonus):
    def hunt(dice, strengths):
        caught = dice.random() < 0.7 * strengths[0] + 0.3 * (1 - min(strengths[1:]))
        return [won + bonus * dice.random() for won in (caught, *[not caught] * 3)]

    report = studied(tmp_path, hunt, 4)
    assert is_clean(report) and report.balance.teams == [[0], [1, 2, 3]]
    assert "team_layout" not in report.balance.ladder["scheduler"]


@pytest.mark.parametrize(
    ("game", "seats", "tags", "shape"),
    [
        (cooperative, 3, [], "co-operative"),
        (lambda dice, s: [x + 0.01 * n for n, x in enumerate(cooperative(dice, s))], 3, [], "co-operative"),
        (lambda dice, s: [x + 5 * n for n, x in enumerate(cooperative(dice, s))], 3, ["co-op"], "co-operative"),
        (
            lambda dice, s: [x - own * dice.random() for x, own in zip(cooperative(dice, s), s, strict=True)],
            4,
            [],
            "co-operative",
        ),
        (lambda dice, s: [x + dice.gauss(0, 2) for x in cooperative(dice, s)], 3, [], "co-operative"),
        (race, 1, [], "solo"),
        (lambda dice, s: [s[0] * (100 if dice.random() < 0.2 else -5)], 1, [], "solo"),
    ],
)
def test_a_game_with_no_rivals_is_described_and_ranked_by_score(tmp_path, game, seats, tags, shape):
    report = studied(tmp_path, game, seats, tags=tags)
    assert is_clean(report), render(report)
    assert (report.balance.shape, report.balance.ratings) == (shape, [])
    assert report.balance.ladder["scheduler"]["strategy"] == "clone_fill"
    assert "never moves does worse" in said(report, "balance.skill")


def test_what_the_budget_leaves_open_is_unchecked_with_the_episodes_that_it_would_take(tmp_path):
    report = studied(tmp_path, race, 2, most=60)
    assert (list(unchecked(report)), report.exit_code()) == (["balance.seats"], 0)
    more = re.search(r"undecided after 60 episodes. About ([\d,]+) more", unchecked(report)["balance.seats"])
    assert 100 < int(more[1].replace(",", "")) < 5000


def test_a_few_episodes_pass_nothing(tmp_path):
    report = studied(tmp_path, race, 3, most=4)
    assert set(unchecked(report)) == {f"balance.{name}" for name in ("skill", "idle", "seats", "sides", "teams")}


@trips("balance.episodes")
def test_episodes_with_no_scores_are_one_finding_and_are_left_out(tmp_path):
    report = studied(tmp_path, lambda dice, s: "the game crashed" if dice.random() < 0.1 else race(dice, s), 2)
    assert (complaints(report), unchecked(report)) == ({"balance.episodes": "warn"}, {})
    assert len(report.check("balance.episodes").findings) == 1
    assert report.balance.oddest[0].why == "the game crashed"


def test_a_table_that_never_ends_is_given_up_and_blamed_once(tmp_path):
    report = studied(tmp_path, lambda dice, s: race(dice, s) if len(s) == 2 else [1], 3, 2)
    assert complaints(report) == {"balance.episodes": "warn"}
    assert "In 6 of" in said(report, "balance.episodes")
    assert report.check("balance.seats").blocked_by == ["balance.episodes"]


@pytest.mark.parametrize("roles", ["ab", [1, 2], ["a"], ["a", ""], [[], "b"], [["a", 1], "b"], {"0": "a"}])
def test_roles_that_mean_something_else_are_passed_over(tmp_path, roles):
    report = studied(tmp_path, lambda dice, s: {"scores": race(dice, s), "roles": roles}, 2, most=40)
    assert report.balance.rosters[0].scores_by_role == [] and not complaints(report)


def test_with_no_rivals_idling_pays_if_its_mean_is_higher(tmp_path):
    report = studied(tmp_path, lambda dice, s: [10 + s[0] * (1 if dice.random() < 0.7 else -60)], 1)
    assert complaints(report) == {"balance.idle": "warn"} and "more on average" in said(report, "balance.idle")


def test_free_riding_that_raises_the_riders_own_score_pays(tmp_path):
    report = studied(tmp_path, lambda dice, s: [0.4 * sum(s) - own + dice.random() / 9 for own in s], 4)
    assert (complaints(report), report.balance.shape) == ({"balance.idle": "warn"}, "free-for-all")


def test_a_dealt_role_that_never_wins_is_found_among_partial_scores(tmp_path):
    def game(dice, strengths):
        results = werewolf({5: 0}, roles=True)(dice, strengths)
        return {**results, "scores": [score + 0.1 * dice.randrange(3) for score in results["scores"]]}

    assert "wolf never wins" in said(studied(tmp_path, game, 5), "balance.sides")


def test_the_asymmetric_tag_does_not_excuse_a_seat_that_always_loses(tmp_path):
    report = studied(tmp_path, lambda dice, s: [1, 0] if s[0] else [0, 1], 2, tags=["asymmetric"])
    assert complaints(report) == {"balance.sides": "warn"} and "seat 1 never wins" in said(report, "balance.sides")


def test_one_seat_that_always_loses_to_three_is_one_finding(tmp_path):
    report = studied(tmp_path, lambda dice, s: [0, 1, 1, 1] if min(s[1:]) else [1, 0, 0, 0], 4)
    assert complaints(report) == {"balance.seats": "warn"} and report.balance.shape != "dealt teams"


@pytest.mark.parametrize(("share", "skill"), [(0.8, "pass"), (1, "unchecked")])
def test_a_forfeit_is_a_lost_comparison_but_forfeits_alone_show_no_skill(tmp_path, share, skill):
    def game(dice, strengths):
        scores = [dice.random() for _ in strengths]
        return FORFEIT if min(strengths) < 1 and dice.random() < share else scores

    report = studied(tmp_path, game, 3)
    assert (complaints(report), report.check("balance.idle").status) == ({}, "pass")
    assert report.check("balance.skill").status == skill
