"""Scores that go astray, and sound games that look as if theirs did, each under several runs of luck."""

import os

import pytest

from tests.rehearsing.scripts import Run
from tests.scores.model import Certification, Game

RUNS = int(os.environ.get("COWORLD_TEST_RUNS_OF_LUCK", "1"))


def by_arrival(play, scores):
    return [scores[slot] for slot in play.order]


def closed_up(play, scores):
    return [score for slot, score in enumerate(scores) if slot not in play.absent] + [0] * len(play.absent)


def by_rank(play, scores):
    return sorted(scores, reverse=True)


def by_name(play, scores):
    return [score for _, score in sorted(zip(play.names, scores, strict=True))]


def by_short_name(play, scores):
    kept = {name[:8]: score for name, score in zip(play.names, scores, strict=True)}
    return [kept[name[:8]] for name in play.names]


def winner(play):
    best = max(range(len(play.points)), key=play.points.__getitem__)
    return [int(slot == best) for slot in range(len(play.points))]


def tie_unless_idle(play):
    return [0 if slot in play.idle else 5 for slot in range(len(play.points))]


def shared(play):
    return [sum(play.points)] * len(play.points)


def shared_with_bonus(play):
    return [0, 0] if play.idle else [100 * sum(play.points) + points for points in play.points]


def shared_if_anyone_works(play):
    return [play.dice.randrange(100, 900) * any(play.points)] * len(play.points)


def toss(dice):
    return [[0, 1], [1, 0]][dice.randrange(2)]


def werewolf(play):
    """The village nearly always wins, whoever is idle."""
    wolf, wolf_wins = play.dice.randrange(5), play.dice.random() < 0.15
    return [int((slot == wolf) == wolf_wins) for slot in range(5)]


def draw_if_idle(play):
    return [0] * len(play.points) if play.idle else play.points


def last_seat_favoured(play):
    return [*play.points[:-1], play.points[-1] + 500]


def first_to_join_favoured(play):
    return [points + 500 * (slot == play.order[0]) for slot, points in enumerate(play.points)]


def luck_alone(play):
    return [play.dice.randrange(1, 999) for _ in play.points]


def mostly_luck(play):
    return [points // 20 + play.chance.randrange(300) for points in play.points]


FAULTS = {
    "joining": (Game(write=by_arrival), "fail", "order of joining"),
    "joining, five seats": (Game(write=by_arrival, seats=5), "fail", "order of joining"),
    "joining, one winner of three": (Game(winner, by_arrival, seats=3), "fail", "order of joining"),
    "joining, parts too": (Game(write=by_arrival, parts_by_arrival=True), "fail", "each other's parts"),
    "joining, played for": (Game(write=by_arrival, parts_by_arrival=True, plays_for_seats=True), "warn", "parts"),
    "joining, tied": (Game(tie_unless_idle, by_arrival), "warn", "order of joining"),
    "joining, on the clock": (Game(write=by_arrival, repeats=False, seats=3), "warn", "order of joining"),
    "joining, on the clock, one winner": (Game(winner, by_arrival, repeats=False), "warn", "order of joining"),
    "absent": (Game(write=closed_up, seats=3), "warn", "absent seat"),
    "absent, last slot tried": (Game(write=closed_up, absent_slot=-1), "warn", "absent seat"),
    "absent, told": (Game(write=closed_up, tells_score=True), "warn", "the game itself said"),
    "rank": (Game(write=by_rank), "warn", "sorted by rank"),
    "rank, seat 0 silent": (Game(write=by_rank, silent_slot=0, repeats=False), "warn", "sorted by rank"),
    "names sorted": (Game(write=by_name), "warn", "changed places"),
    "names cut": (Game(write=by_short_name), "warn", "one score"),
    "another list": (Game(extras=lambda play: {"pots": by_arrival(play, play.points)}), "warn", "`$.pots`"),
}

IDLING = {
    "draws": (Game(draw_if_idle), "forces a draw"),
    "draws, four seats": (Game(draw_if_idle, seats=4, repeats=False), "forces a draw"),
    "wins": (Game(lambda play: [-points for points in play.points]), "never acted won"),
    "wins, five seats": (Game(lambda play: [-points for points in play.points], seats=5), "never acted won"),
    "the seed decides": (Game(luck_alone), "the seed decides"),
    "all zero": (Game(lambda play: [0, 0]), "same in every episode"),
    "one team always wins": (Game(lambda play: [0, 1, 1], seats=3), "same in every episode"),
}

SOUND = {
    "plain": Game(),
    "eight seats": Game(seats=8),
    "one winner": Game(winner),
    "on the clock": Game(repeats=False),
    "told its score": Game(tells_score=True, repeats=False, seats=3),
    "parts by arrival": Game(parts_by_arrival=True),
    "parts by arrival, one winner": Game(winner, parts_by_arrival=True),
    "parts by arrival, played for": Game(parts_by_arrival=True, plays_for_seats=True),
    "lists who joined": Game(extras=lambda play: {"joined": by_arrival(play, play.names), "first": play.order}),
    "ties on purpose": Game(tie_unless_idle),
    "co-operative": Game(shared, seats=3),
    "co-operative, with bonuses": Game(shared_with_bonus),
    "co-operative, with a free rider": Game(shared_if_anyone_works),
    "co-operative, by its tags": Game(draw_if_idle, tags=["co-op", "hunt", "grid"]),
    "played for": Game(plays_for_seats=True),
    "autopilot": Game(autopilot=True),
    "autopilot, on the clock": Game(autopilot=True, repeats=False),
    "last seat favoured": Game(last_seat_favoured),
    "first to join favoured": Game(first_to_join_favoured, repeats=False),
    "a seeded toss": Game(lambda play: toss(play.dice)),
    "an unseen toss": Game(lambda play: toss(play.chance)),
    "often drawn": Game(lambda play: [0.5, 0.5] if play.dice.random() < 0.6 else toss(play.dice)),
    "mostly luck": Game(mostly_luck, repeats=False),
    "werewolf": Game(werewolf, seats=5),
}


def runs(folder, game):
    return (Certification(folder / str(luck), game, luck) for luck in range(RUNS))


@pytest.mark.parametrize("name", FAULTS)
def test_a_score_in_another_slot_is_one_finding(tmp_path, name):
    game, status, says = FAULTS[name]
    for run in runs(tmp_path, game):
        slots, meaningful = run.judged()
        assert (slots.status, meaningful.findings) == (status, [])
        assert says in slots.findings[0].message


@pytest.mark.parametrize("name", IDLING)
def test_idling_that_pays_is_one_warning(tmp_path, name):
    game, says = IDLING[name]
    for run in runs(tmp_path, game):
        slots, meaningful = run.judged()
        assert (meaningful.status, slots.findings) == ("warn", [])
        assert says in meaningful.findings[0].message


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_game_gets_no_finding(tmp_path, name):
    for run in runs(tmp_path, SOUND[name]):
        assert [finding.message for result in run.judged() for finding in result.findings] == []


@pytest.mark.parametrize("name", ["plain", "eight seats", "ties on purpose", "played for", "werewolf"])
def test_a_sound_game_that_repeats_passes_in_three_containers(tmp_path, name):
    run = Certification(tmp_path, SOUND[name])
    assert ([result.status for result in run.judged()], run.containers <= 3) == (["pass", "pass"], True)


def test_a_doubt_that_no_episode_settled_is_unchecked(tmp_path):
    run = Certification(tmp_path, Game(draw_if_idle))
    run.episodes[:] = [episode for episode in run.episodes if "idle" not in episode.record.kinds]
    meaningful = run.judged()[1]
    assert (meaningful.status, "rule out chance" in meaningful.reason) == ("unchecked", True)


def test_the_same_winners_on_a_few_seeds_are_no_finding(tmp_path):
    run = Run(tmp_path)
    run.episode("silent", scores=(0, 1, 1, 1, 1), seed=1, roles={4: "silent"})
    for seed in (1, 2, 3):
        run.episode("ordinary", scores=(0, 1, 1, 1, 1), seed=seed)
    run.episode("idle", scores=(0, 1, 1, 1, 1), seed=1, roles=dict.fromkeys(range(5), "silent"))
    assert run.statuses("results.meaningful") == "unchecked"
    run.episode("unseeded", scores=(1, 0, 1, 1, 1))
    assert run.statuses("results.meaningful") == "pass"


def test_a_script_that_another_order_of_joining_cut_short_is_moved_with_the_order(tmp_path):
    run = Certification(tmp_path, Game(write=by_arrival, parts_by_arrival=True))
    next(episode for episode in run.episodes if episode.name == "join-order").record.ending = "opened"
    assert run.judged()[0].status == "fail"
