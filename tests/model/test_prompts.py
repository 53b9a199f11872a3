"""Tokens and other seats' secrets in prompts."""

import json
import random

import pytest

from tests.model.made_calls import ModelRun, answered, refused
from tests.rehearsing.scripts import sent, to
from tests.support.specimen import manifest

ROLES = ["wolf", "seer", "villager", "doctor", "villager"]
SEATS = range(len(ROLES))
RULES = "There is one wolf, one seer and a doctor. If seat 1 is the wolf, a villager should vote for it.\n"


def judged(folder, prompt, *, deal=None, told=lambda slot, values: {}, header=True, deals=8):
    """`prompt` is given a slot and every seat's secret."""
    run, dice = ModelRun(folder, game={"secret": [{"path": "$.role", "until": "game-over"}]}), random.Random(4)
    for seed in range(deals):
        values = deal(dice) if deal else dice.sample(ROLES, len(ROLES))
        script = [line for slot in SEATS for line in to(slot, role=values[slot], **told(slot, values))]
        script += [line for vote in range(3) for slot in SEATS for line in sent(slot, vote=vote)]
        calls = [answered(RULES + prompt(slot, values), seat=slot if header else None, at=7) for slot in SEATS]
        run.played("model-offered" if seed else "ordinary", calls, script=script, scores=[0] * 5, seed=seed)
    return run.result("model.prompts")


def codes(dice):
    return [f"code-{dice.getrandbits(40):010x}" for _ in SEATS]


def cards(dice):
    return dice.sample(range(10, 60), len(ROLES))


def hands(dice):
    return [dice.sample(range(10, 60), 3) for _ in SEATS]


def table(values):
    return json.dumps({"seats": [{"slot": slot, "role": value} for slot, value in enumerate(values)]})


LEAKS = {
    "json": (lambda slot, roles: f"The state is {table(roles)}. Vote.", None),
    "lines": (lambda slot, roles: "\n".join(f"- Seat {each} ({role})" for each, role in enumerate(roles)), None),
    "one line": (lambda slot, roles: ", ".join(f"P{each}: {role}" for each, role in enumerate(roles)), None),
    "a list": (lambda slot, roles: f"Roles: {roles}", None),
    "only the wolf": (lambda slot, roles: f"The wolf is seat {roles.index('wolf')}.", None),
    "a code": (lambda slot, values: f"Beware of {values[slot - 1]}", codes),
    "a neighbour's card": (lambda slot, values: f"Your rival holds {values[slot - 1]}.", cards),
    "hands": (lambda slot, values: table(values), hands),
}


@pytest.mark.trips("model.prompts")
@pytest.mark.parametrize(("prompt", "deal"), LEAKS.values(), ids=LEAKS)
def test_another_seats_secret_fails_however_it_is_written(tmp_path, prompt, deal):
    (finding,) = judged(tmp_path, prompt, deal=deal).findings
    assert (finding.severity, finding.message) == (
        "fail",
        "The game's prompt for one seat holds another seat's $.role.",
    )


def vision(slot, roles):
    return {"seen": {"slot": (slot + 1) % 5, "is": roles[(slot + 1) % 5]}} if roles[slot] == "seer" else {}


SOUND = {
    "its own": (lambda slot, roles: f"You are seat {slot}, a {roles[slot]}.", {}),
    "its own code": (lambda slot, values: f"Yours is {values[slot]}", {"deal": codes}),
    "its own card": (lambda slot, values: f"You hold {values[slot]}. Seat 2 has 30 coins.", {"deal": cards}),
    "masks": (lambda slot, roles: table([role if each == slot else "?" for each, role in enumerate(roles)]), {}),
    "accusations": (lambda slot, roles: "\n".join(f"Seat {each} says: I am a villager" for each in SEATS), {}),
    "a vision": (lambda slot, roles: json.dumps(vision(slot, roles)), {"told": vision}),
    "what every frame shows": (lambda slot, roles: table(roles), {"told": lambda _, roles: json.loads(table(roles))}),
}


@pytest.mark.parametrize(("prompt", "options"), SOUND.values(), ids=SOUND)
def test_the_rules_own_words_and_what_a_seat_was_sent_are_no_leak(tmp_path, prompt, options):
    assert judged(tmp_path, prompt, **options).status == "pass"


def test_a_narrator_may_know_all(tmp_path):
    assert judged(tmp_path, LEAKS["json"][0], header=False).status == "skip"


def test_one_deal_of_short_words_decides_nothing(tmp_path):
    assert (
        judged(tmp_path, lambda slot, roles: "Vote.", deal=lambda _: ["wolf", *["seer"] * 4], deals=1).status
        == "unchecked"
    )


@pytest.mark.parametrize(
    ("call", "game", "status"),
    [
        (answered(seat_tokens=[1]), {}, "fail"),
        (answered(caller=0, seat=0, seat_tokens=[0]), {}, "fail"),
        (answered(caller=0, seat=0, seat_tokens=[1]), {}, "unchecked"),
        (answered(caller=0, seat=0), {}, "pass"),
        (answered(seat=0), {}, "skip"),
        (answered(seat=0), {"private_fields": ["$.absent"]}, "unchecked"),
    ],
)
def test_tokens_fail_and_secrets_are_not_passed_blind(tmp_path, call, game, status):
    run = ModelRun(tmp_path, game=game)
    run.played(calls=[call])
    assert run.statuses("model.prompts") == status


def test_seats_counted_from_one_are_no_leak(tmp_path):
    run, values = (
        ModelRun(tmp_path, game={"secret": [{"path": "$.role", "until": "game-over"}]}),
        codes(random.Random(4)),
    )
    script = [line for slot in SEATS for line in to(slot, role=values[slot])]
    calls = [answered(f"Yours is {values[slot]}", seat=slot + 1, at=7) for slot in SEATS[:-1]]
    run.played(calls=[*calls, refused("slot-header", f"Yours is {values[-1]}", at=7)], script=script, scores=[0] * 5)
    results = run.judged("model.calls", "model.prompts", "model.replies")
    assert [check_id for check_id, result in results.items() if result.findings] == ["model.calls"]
    assert results["model.prompts"].reason == "Fix model.calls first."
    assert "Fix model.calls first." in results["model.replies"].reason


def test_a_game_that_hosts_its_players_is_not_left_unchecked_for_frames_that_it_cannot_send(tmp_path):
    hosted = manifest(hosted=True, image="specimen")
    run = ModelRun(tmp_path, lambda document: document.update(hosted), game={"private_fields": ["$.role"]})
    run.played(calls=[answered(seat=0)], script=[])
    assert run.statuses("model.prompts") == "skip"
