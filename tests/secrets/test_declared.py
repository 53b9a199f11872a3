import pytest

from coworld_author.analysis.secrets.fields import Roster, fields_of, root_of
from coworld_author.manifest.settings import load_settings
from tests.secrets.tables import cards, complaints, judged, played, village

ROLE = "[game]\nprivate_fields = ['$.role']\n"
CARD = "[game]\nprivate_fields = ['$.card']\n"
ENTRY = "[game]\nprivate_fields = ['$.seats[*].card']\n"


def table(path, **keys):
    return f"[[game.secret]]\npath = '{path}'\n" + "".join(f"{key} = '{value}'\n" for key, value in keys.items())


def own_card(game, slot):
    return {"card": game.cards[slot]}


def entries(mask):
    return lambda game, me: {
        "seats": [{"card": card if slot == me else mask(card)} for slot, card in enumerate(game.cards)]
    }


def dead_roles(game):
    return {"roles": [None if alive else role for role, alive in zip(game.roles, game.alive, strict=True)]}


def code(game, slot):
    return f"k{game.seed}{slot}-7f3a"


def lines(leaks):
    def play(game):
        roles = game.dice.sample(["wolf", "seer", "town", "town"], 4)
        for day in range(3):
            state = f"DAY {day}" + f"\nDEBUG {' '.join(roles)}" * leaks
            game.turn(lambda slot, s=state: f"{s}\nROLE {roles[slot]}", state)

    return play


LEAKS = {
    "a short word by seat": (village(lambda game: {"kinds": game.roles}), ROLE),
    "joined in a text": (village(lambda game: {"debug": ",".join(game.roles).upper()}), ROLE),
    "keyed by slot": (village(lambda game: {"m": dict(enumerate(game.roles))}), ROLE),
    "a small number": (cards(own_card, lambda game: {"x": game.cards}), CARD),
    "the next seat's": (cards(lambda game, me: {"card": game.cards[me], "z": game.cards[(me + 1) % 4]}), CARD),
    "every entry filled": (cards(entries(lambda card: card)), ENTRY),
    "sent to all": (cards(lambda game, _: {"card": game.cards[0]}), CARD),
    "a code in a sentence": (
        village(lambda game: {"note": f"checking {code(game, 1)} now"}, lambda game, slot: {"code": code(game, slot)}),
        table("$.code"),
    ),
    "kept to the end": (cards(own_card, lambda game: {"last": game.last}), table("$.card", until="game-over")),
    "nobody's": (cards(own_card, lambda game: {"deck": [1, 2]}), table("$.deck", owner="nobody")),
    "one seat's": (
        village(own=lambda game, slot: {"word": None if slot > 1 else "plum"}),
        table("$.word", owner="one-seat"),
    ),
    "the living too": (village(lambda game: {"roles": game.roles}), table("$.role", until="dead", alive="$.alive")),
    "a line protocol": (lines(leaks=True), table("$.ROLE")),
}
SOUND = {
    "told at the end": (village(), table("$.role")),
    "a list of the roles": (village(lambda game: {"in_play": ["wolf", "seer", "town", "town"]}), ROLE),
    "a disguise": (village(lambda game: {"roles": ["town"] * 4}), ROLE),
    "two of a kind": (
        village(own=lambda game, me: {"known": [r if r == game.roles[me] else None for r in game.roles]}),
        ROLE,
    ),
    "the last turn's": (cards(own_card, lambda game: {"last": {"card": game.last}}, sides=2), CARD),
    "masked with null": (cards(entries(lambda _: None)), ENTRY),
    "masked with a real value": (cards(entries(lambda _: 1), sides=3), ENTRY),
    "a hand as long as the table": (
        cards(lambda game, me: {"hand": [game.dice.randrange(4) for _ in game.slots]}),
        "[game]\nprivate_fields = ['$.hand[*]']",
    ),
    "dead by a flag": (village(dead_roles), table("$.role", until="dead", alive="$.alive")),
    "dead by silence": (village(dead_roles), table("$.role", until="dead")),
    "a line protocol": (lines(leaks=False), table("$.ROLE")),
}


@pytest.mark.parametrize(("play", "settings"), LEAKS.values(), ids=LEAKS)
def test_a_leak_fails_once(tmp_path, play, settings):
    assert complaints(played(tmp_path, play, deals=4), settings) == {"fields": "fail"}


@pytest.mark.parametrize(("play", "settings"), SOUND.values(), ids=SOUND)
def test_a_kept_secret_passes(tmp_path, play, settings):
    assert complaints(played(tmp_path, play, deals=4), settings) == {}


def test_the_lines_that_a_finding_prints_mend_it(tmp_path):
    evidence = played(tmp_path, village(dead_roles), deals=2)
    (finding,) = judged(evidence, ROLE)["fields"].findings
    printed = finding.remedy[finding.remedy.index("[[game.secret]]") :]
    assert 'until = "dead"\nalive = "$.alive[*]"' in printed
    assert complaints(evidence, ROLE + printed) == {}


def test_a_seer_may_be_told_what_it_asked_for(tmp_path):
    def play(game):
        roles = game.dice.sample(["wolf", "seer", "town", "town"], 4)
        seer, seen = roles.index("seer"), []
        for day in range(3):
            game.turn(lambda me, n=day, s=seen: {"day": n, "role": roles[me], "seen": s * (me == seer)}, {"day": day})
            game.move(seer, {"look": (target := (seer + 1 + day) % 4)})
            seen = [*seen, {"seat": target, "role": roles[target]}]

    assert complaints(played(tmp_path, play, deals=3), ROLE) == {}


@pytest.mark.parametrize(
    ("log", "found"),
    [
        (lambda game: f"dealt {game.roles}", {"fields": "warn"}),
        (lambda game: f"seat {game.roles.index('wolf')} is the wolf", {"fields": "warn"}),
        (lambda game: "playing with wolf, seer, town, town", {}),
        (
            lambda game: f"day {game.day}: the wolf wakes, and seat {game.dice.randrange(4)} is late" * (not game.day),
            {},
        ),
    ],
)
def test_the_log_is_searched_until_the_game_is_over(tmp_path, log, found):
    assert complaints(played(tmp_path, village(log=log)), ROLE) == found


def test_a_value_that_never_differs_is_not_passed(tmp_path):
    result = judged(played(tmp_path, cards(lambda *_: {"card": 5}), deals=2), CARD)["fields"]
    assert (result.status, "too seldom" in result.reason) == ("unchecked", True)


@pytest.mark.parametrize("play", [village(), village(dead_roles), cards(entries(lambda _: "?"))])
def test_a_game_that_declares_nothing_is_given_lines_that_pass(tmp_path, play):
    evidence = played(tmp_path, play, deals=3)
    hint = judged(evidence)["fields"]
    assert (hint.status, hint.cause) == ("skip", "not-declared")
    assert judged(evidence, hint.reason.partition("\n\n")[2])["fields"].status == "pass"


def test_an_open_game_is_given_none(tmp_path):
    play = cards(lambda game, me: {"you": me, "card": game.cards[me], "cards": game.cards})
    assert judged(played(tmp_path, play, deals=3))["fields"].cause is None


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (table("$.a", until="death"), "dead"),
        (table("$.a", alive="$.b"), 'until = "dead"'),
        (table("$.a", owner="nobody", until="played"), "no owner"),
        (table("role"), "not a JSON path"),
    ],
)
def test_a_faulty_table_is_explained(tmp_path, text, says):
    (tmp_path / "coworld-author.toml").write_text(text)
    (problem,) = load_settings(tmp_path).problems
    assert says in f"{problem.message} {problem.remedy}"


def test_an_alias_that_is_another_seats_name_owns_nothing():
    roster = Roster(["Gizmo", "Bolt"])
    message = {"seats": [{"name": "Bolt"}, {"name": "Gizmo"}]}
    assert [field.seat for field in fields_of(root_of(message, roster, 0), roster) if field.among] == [0, 1]
