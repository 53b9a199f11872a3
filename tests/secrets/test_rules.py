"""Games whose rules show a private value to some, and leaks that stand beside such rules."""

import base64

import pytest

from coworld_author.evidence.terms import Role
from tests.secrets.tables import cards, complaints, judged, played, village

CARD = "[game]\nprivate_fields = ['$.card']\n"
ROLE = "[game]\nprivate_fields = ['$.role']\n"


def reef(view, public=lambda divers: {}):
    """A diver sees those that are near."""

    def play(game):
        for turn in range(5):
            divers = [{"slot": slot, "x": game.dice.randrange(9)} for slot in game.slots]
            near = [[each for each in divers if abs(each["x"] - own["x"]) < 2] for own in divers]
            state = {"turn": turn, "sight": 1, **public(divers)}
            game.turn(lambda me, s=state, n=near: s | view(me, n[me]), state)

    return play


def contacts(me, near):
    entries = [{"x": next(each["x"] for each in near if each["slot"] == me) if s == me else None} for s in range(4)]
    return {"divers": entries, "contacts": near}


def dealt(view, public=lambda game: {}, move=lambda game, me: {"do": "wait"}):
    """Each seat is dealt one number, and keeps it."""

    def play(game):
        game.cards = game.dice.sample(range(100, 900), len(game.slots))
        for game.round in range(4):
            state = {"turn": game.round, **public(game)}
            game.turn(lambda me, s=state: s | {"card": game.cards[me]} | view(game, me), state, ())
            for me in game.slots:
                game.move(me, move(game, me))

    return play


def ally(told):
    return dealt(lambda game, me: {"mates": [{"slot": me ^ 1, "has": told(game.cards[me ^ 1])}]})


def team_card(game, me):
    card = game.cards[me // 2]
    return {"card": card, "team": [{"slot": me ^ 1, "card": card}]}


def purses(game):
    """Every purse starts with what the rules say."""
    gold = [50 for _ in game.slots]
    for turn in range(6):
        rules = {} if turn else {"stakes": gold}
        game.turn(lambda me, r=rules, g=gold: r | {"seats": [g[s] if s == me else None for s in game.slots]}, rules)
        gold = [game.dice.randrange(99) for _ in game.slots]


def turned(game):
    """An open board, which each seat sees from its own side."""
    for turn in range(6):
        board = game.dice.sample(["pawn", "king", *[None] * 6], 8)
        state = {"turn": turn, "board": board}
        game.turn(lambda me, s=state, b=board: s | {"board": b[2 * me :] + b[: 2 * me]}, state)


def delayed(sides):
    def play(game):
        past = []
        for turn in range(12):
            past.append([1 + game.dice.randrange(sides) for _ in game.slots])
            shown = {"turn": turn - 2, "seats": [{"card": card} for card in past[-3]]} if turn > 1 else {"turn": -1}
            seats = [[{"card": past[-1][s] if s == me else None} for s in game.slots] for me in game.slots]
            game.turn(lambda me, n=turn, s=seats: {"turn": n, "seats": s[me]}, shown)

    return play


def harvest(game):
    """An open field, of which /global is two turns behind."""
    fields = [[None] * turn + ["corn"] * (8 - turn) for turn in range(9)]
    for turn in range(2, 9):
        game.turn(lambda _, n=turn: {"turn": n, "field": fields[n]}, {"turn": turn - 2, "field": fields[turn - 2]})


def showdown(game):
    for turn in range(5):
        hands = [game.dice.sample(range(52), 2) for _ in game.slots]
        views = [[hand if slot == me else None for slot, hand in enumerate(hands)] for me in game.slots]
        game.turn(lambda me, n=turn, v=views: {"turn": n, "hands": v[me]}, {"turn": turn, "hands": [None] * 4})
        game.turn(lambda _, n=turn, h=hands: {"turn": n, "hands": h}, {"turn": turn, "hands": hands}, ())


def claims(game, key="claims"):
    roles, said = game.dice.sample(["wolf", "seer", "town", "town"], 4), [None] * 4
    for day in range(4):
        state = {"day": day, key: said}
        game.turn(lambda me, s=state: s | {"role": roles[me]}, state, ())
        for me in game.slots:
            game.move(me, {"say": f"I am the {roles[me]}."})
        game.log(f"claims: {(said := roles)}")


def duel(game):
    first = game.dice.randrange(2)
    for turn in range(4):
        state = {"turn": turn, "waiting_for": (first + turn) % 2}
        game.turn(lambda me, s=state: s | {"role": "hunter" if me == first else "hare"}, state)


def pack(game, me):
    return {"known": [{"slot": s, "role": r} for s, r in enumerate(game.roles) if s != me and r == game.roles[me]]}


def from_one(game, me):
    return {"seats": [{"seat": s + 1, "card": card if s == me else None} for s, card in enumerate(game.cards)]}


def bids(game):
    return {"bids": game.cards if game.round else None}


SOUND = {
    "fog": (reef(lambda _, near: {"divers": near}), ""),
    "fog, with contacts apart": (reef(contacts), ""),
    "a team-mate's card": (ally(lambda card: card), ""),
    "a team-mate's strength": (ally(lambda card: card // 10), ""),
    "a team-mate's card, declared": (ally(lambda card: card), CARD + "public_fields = ['$.mates']"),
    "a partner's": (dealt(lambda game, me: {"partner_has": game.cards[(me + 2) % 4]}), ""),
    "a team's one card": (dealt(team_card), CARD),
    "a pack": (village(own=pack), ""),
    "a pack, declared": (village(own=pack), ROLE),
    "one role is dealt face up": (village(lambda g: {"up": [r if r == "seer" else None for r in g.roles]}), ""),
    "an office": (village(lambda game: {"seer": game.roles.index("seer")}), ""),
    "a constant": (purses, ""),
    "a constant, declared": (purses, "[game]\nprivate_fields = ['$.seats[*]']"),
    "a turned board": (turned, ""),
    "a delayed spectator": (delayed(13), ""),
    "a delayed spectator, declared": (delayed(2), "[game]\nprivate_fields = ['$.seats[*].card']"),
    "a delayed open game": (harvest, ""),
    "only its own score": (cards(lambda *_: {"scores": 0}, lambda _: {"scores": [0, 0, 0, 0]}), ""),
    "showdowns": (showdown, ""),
    "claims": (claims, ""),
    "claims, declared": (claims, ROLE),
    "honest bids": (dealt(lambda *_: {}, bids, lambda game, me: {"bid": game.cards[me]}), CARD),
    "seats counted from one": (cards(from_one, sides=3), "[game]\nprivate_fields = ['$.seats[*].card']"),
    "a commitment": (cards(lambda *_: {"pot": 1}, lambda game: {"secret_hash": f"{hash(tuple(game.cards)):x}"}), ""),
}


@pytest.mark.parametrize(("play", "settings"), SOUND.values(), ids=SOUND)
def test_what_the_rules_show_is_no_leak(tmp_path, play, settings):
    evidence = played(tmp_path, play, deals=12)
    assert complaints(evidence, settings) == {}
    if (hint := judged(evidence, settings)["fields"]).cause == "not-declared":
        assert complaints(evidence, hint.reason.partition("\n\n")[2]) == {}


def test_of_two_roles_for_two_seats_neither_is_a_secret(tmp_path):
    assert complaints(played(tmp_path, duel, seats=2, deals=16)) == {}


def hand(card):
    return [f"{card}H", f"{card % 7}S"]


def spelt(spell):
    return dealt(lambda *_: {}, lambda game: {"dbg": list(map(spell, game.cards))})


LEAKS = {
    "through the fog": reef(lambda _, near: {"divers": near}, lambda all_: {"z": [each["x"] for each in all_]}),
    "to every seat": dealt(lambda game, _: {"dbg": game.cards}),
    "scaled, to every seat": dealt(lambda game, _: {"dbg": [card // 10 for card in game.cards]}),
    "to the next seat": dealt(lambda game, me: {"z": game.cards[(me + 1) % 4]}),
    "beside a pack": village(lambda game: {"z": [role == "wolf" for role in game.roles]}, pack),
    "the wolf by name": village(lambda game: {"werewolf": game.roles.index("wolf")}),
    "in hex": spelt(hex),
    "in base64": spelt(lambda card: base64.b64encode(str(card).encode()).decode()),
    "a hand as one text": dealt(
        lambda game, me: {"card": hand(game.cards[me])}, lambda game: {"z": [" ".join(hand(c)) for c in game.cards]}
    ),
}


@pytest.mark.parametrize("play", LEAKS.values(), ids=LEAKS)
def test_a_leak_is_still_found(tmp_path, play):
    assert complaints(played(tmp_path, play, deals=9)) == {"tracking": "warn"}


def test_a_claim_does_not_excuse_the_game_for_confirming_it(tmp_path):
    assert complaints(played(tmp_path, lambda game: claims(game, "roles"), deals=3), ROLE) == {"fields": "fail"}


def test_episodes_with_wrong_moves_are_left_out(tmp_path):
    evidence = played(tmp_path, dealt(lambda *_: {}, lambda game: {"cards": game.cards} if game.seed else {}), deals=3)
    assert complaints(evidence, CARD) == {"fields": "fail"}
    for episode in evidence.attempts[1:]:
        episode.record.seats[0].role = Role.WRONG_MOVES
    assert complaints(evidence, CARD) == {}
