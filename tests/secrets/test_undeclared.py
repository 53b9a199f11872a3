import base64

import pytest

from tests.secrets.tables import cards, complaints, judged, played, village


def hands(mask):
    def hand(card):
        return [card, card + 20, card + 40]

    return cards(
        lambda game, me: {
            "seats": [{"hp": 3, **({"h": hand(c)} if s == me else mask)} for s, c in enumerate(game.cards)]
        },
        lambda game: {"seats": [{"hp": 3, "h": hand(card)} for card in game.cards]},
    )


def whispers(game):
    chat = []
    for turn in range(5):
        chat.extend([{"n": turn, "to": turn % 4, "text": "psst"}, {"n": turn, "to": None, "text": "hello"}])
        game.turn(lambda me: {"chat": [line for line in chat if line["to"] in (None, me)]}, {"chat": chat})


def fog(game, me):
    return {"map": [card if (slot + me) % 2 else None for slot, card in enumerate(game.cards * 2)]}


MASKED = {
    "null": hands({"h": None}),
    "a question mark for each": hands({"h": ["?"] * 3}),
    "a count": hands({"h": 3}),
    "absent": hands({}),
    "zero": cards(
        lambda game, me: {"pots": [card * (slot == me) for slot, card in enumerate(game.cards)]},
        lambda game: {"pots": game.cards},
    ),
    "from everybody": cards(lambda *_: {"pile": 4}, lambda game: {"pile": game.cards}),
    "never sent": cards(lambda *_: {"pot": 1}, lambda game: {"deck": game.cards * 2}),
    "fog, under a wrapper": cards(
        lambda game, me: {"view": {"a": 1, **fog(game, me)}}, lambda game: {"a": 1, "map": game.cards * 2}
    ),
    "whispers": whispers,
}


@pytest.mark.trips("privacy.spectator")
@pytest.mark.parametrize("play", MASKED.values(), ids=MASKED)
def test_global_may_not_show_what_seats_have_masked(tmp_path, play):
    evidence = played(tmp_path, play, deals=3)
    assert complaints(evidence) == {"spectator": "warn"}
    remedy = judged(evidence)["spectator"].findings[0].remedy
    assert complaints(evidence, "[game]\n" + remedy.rpartition("\n")[2]) == {}


def auction(public):
    def play(game):
        game.worth = [game.dice.randrange(10, 900) for _ in game.slots]
        for game.round in range(3):
            game.turn(lambda me: {"round": game.round, "omen": game.worth[me]}, {"round": game.round, **public(game)})

    return play


TRACKING = {
    "a flag": village(lambda game: {"sprites": [7 if role == "wolf" else 3 for role in game.roles]}),
    "a slot": village(lambda game: {"camera": game.roles.index("wolf")}),
    "who is awaited": village(lambda game: {"awaited": [s for s in game.slots if game.roles[s] != "town"]}),
    "a sentence": village(lambda game: {"status": f"Waiting for seat {game.roles.index('seer')}"}),
    "base64": village(lambda game: {"t": [base64.b64encode(role.encode()).decode() for role in game.roles]}),
    "a copy under no telling name": auction(lambda game: {"dbg": game.worth}),
    "scaled": auction(lambda game: {"bars": [round(worth / 9, 1) for worth in game.worth]}),
    "cells under another key": cards(fog, lambda game: {"layout": game.cards * 2}),
}


@pytest.mark.trips("privacy.tracking")
@pytest.mark.parametrize("play", TRACKING.values(), ids=TRACKING)
def test_what_follows_a_private_value_is_found(tmp_path, play):
    assert complaints(played(tmp_path, play, deals=9)) == {"tracking": "warn"}


def chess(game):
    white, last = game.dice.randrange(2), None
    for ply in range(8):
        mover = (white + ply) % 2
        state = {"ply": ply, "white": white, "to_move": mover, "last": last}
        game.tell(None, state | {"legal_moves": ["e4"], "names": ["a", "b"]})
        for me in game.slots:
            game.tell(me, state | {"colour": "wb"[me != white], "legal_moves": ["e4"] * (me == mover)})
        game.move(mover, {"move": (last := f"m{ply}")})


def noise(game):
    return {f"n{number}": [game.dice.randrange(2) for _ in game.slots] for number in range(40)}


SOUND = {
    "much noise": (village(noise), 4),
    "the dead are shown": (
        village(lambda game: {"was": [None if a else r for r, a in zip(game.roles, game.alive, strict=True)]}),
        4,
    ),
    "bids follow values": (auction(lambda game: {"bids": [w // 2 if game.round else None for w in game.worth]}), 4),
    "open cards": (
        cards(lambda game, me: {"card": game.cards[me], "cards": game.cards}, lambda g: {"cards": g.cards}),
        4,
    ),
    "a count of the hand": (
        cards(lambda game, me: {"hand": [9] * game.cards[me]}, lambda game: {"held": game.cards}, sides=3),
        4,
    ),
    "a wolf knows its prey": (
        village(own=lambda game, me: {"prey": game.roles.index("seer") * (game.roles[me] == "wolf")}),
        4,
    ),
    "fog on /global too": (cards(fog, lambda _: {"map": [None] * 8}), 4),
    "chess": (chess, 2),
}


@pytest.mark.parametrize(("play", "seats"), SOUND.values(), ids=SOUND)
def test_a_sound_game_is_spared(tmp_path, play, seats):
    assert complaints(played(tmp_path, play, seats=seats, deals=12)) == {}


def test_two_deals_are_too_few_to_blame_a_flag(tmp_path):
    assert complaints(played(tmp_path, TRACKING["a flag"], deals=2)) == {}


def test_binary_frames_are_not_passed(tmp_path):
    results = judged(played(tmp_path, lambda game: [game.turn(lambda me: bytes([255, me]), b"\xff") for _ in range(4)]))
    assert [(results[name].status, "binary" in results[name].reason) for name in ("spectator", "tracking")] == [
        ("skip", True)
    ] * 2
