"""The changes that are made from a recording, with nothing played."""

import json
import random

import pytest

from coworld_author.analysis.actions import Action, changed
from coworld_author.analysis.changes import Shape, ideas_for, shapes_of
from coworld_author.evidence.wrong_moves import MARKUP
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from tests.rehearsing.scripts import Run, sent, to

PROFILE = resolve_profile(None, GameSettings())


def variants(*samples, dice=None):
    """What seat 0's first message becomes. Seat 1 sent the others."""
    actions = [Action(each.encode(), True) if isinstance(each, str) else Action(each, False) for each in samples]
    shape = Shape(actions[0].shapes(PROFILE)[-1], [(min(number, 1), each) for number, each in enumerate(actions)])
    shape.chosen = {("say",)}
    ideas = [idea for idea in ideas_for(shape, 2, PROFILE, dice) if idea.only_for in (None, 0)]
    return [wrong.data for idea in ideas if (wrong := changed(actions[0], idea.given_to(0, shape)))]


@pytest.mark.parametrize(
    "expected",
    [
        '{"unit":"u1","go":{"steps":-1,"via":["a"]}}',
        '{"unit":"u1","go":{"steps":NaN,"via":["a"]}}',
        '{"unit":"u1","go":{"steps":1e999,"via":["a"]}}',
        '{"unit":"u1","go":{"steps":"seven","via":["a"]}}',
        '{"unit":"u1","go":{"via":["a"]}}',
        '{"unit":"u1","go":{"steps":2,"via":["a","a"]}}',
        '{"unit":"u1","go":null}',
        '{"unit":"u2","go":{"steps":2,"via":["a"]}}',
        '{"unit":"u99999","go":{"steps":2,"via":["a"]}}',
        '{"unit":"' + "x" * 20_000 + '","go":{"steps":2,"via":["a"]}}',
    ],
    ids=lambda text: text[:50],
)
def test_each_field_of_a_json_action_is_changed_alone(expected):
    made = variants(*(json.dumps({"unit": unit, "go": {"steps": 2, "via": ["a"]}}) for unit in ("u1", "u2")))
    assert expected.encode() in made


def test_words_and_bytes_are_changed():
    assert {b"MOVE e9e9 3", b"MOVE e2e4 -1", b"MOVE e2e4", b"MOVE e7e5 3"} <= {*variants("MOVE e2e4 3", "MOVE e7e5 3")}
    assert {b"", b"\x01", b"\x01\xff\x00\x00\x00", b"\x01\xff\xff\xff\xff"} <= {*variants(b"\x01\x02\x00\x00\x00")}


def test_markup_is_the_first_change_to_free_text():
    first = variants('{"act": "dive", "say": "Cold here."}')[0]
    assert json.loads(first) == {"act": "dive", "say": MARKUP}
    assert variants("MOVE 1 DIVE SAY cold here", "MOVE 2 DIVE")[0] == f"MOVE 1 DIVE SAY cold {MARKUP}".encode()


def test_another_seats_token_is_never_sent():
    made = variants('{"key": "<token 0>", "bid": 1}', '{"key": "<token 1>", "bid": 2}')
    assert made
    assert not any(b"<token 1>" in each for each in made)


def test_random_changes_follow_their_seed():
    first, again, other = (variants('{"bid": 4}', dice=random.Random(seed)) for seed in (1, 1, 2))
    assert first == again
    assert set(other) - set(first) - set(variants('{"bid": 4}'))


def test_shapes_are_told_apart_and_a_copied_turn_comes_last(tmp_path):
    run, script = Run(tmp_path), sent(0, type="hello")
    for turn in range(4):
        script += to(0, turn=turn) + sent(0, type="vote" if turn else "say", turn=turn, target=1)
    run.episode("ordinary", script)
    shapes = shapes_of(run._evidence.episodes[0], PROFILE)
    assert [(shape.turns[0], shape.is_opening) for shape in shapes] == [(3, False), (1, True), (1, False)]
    assert {idea.path for idea in ideas_for(shapes[0], 2, PROFILE) if not idea.is_envelope} == {("target",)}
