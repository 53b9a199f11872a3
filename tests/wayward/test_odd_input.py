"""Odd but legal messages, saved cases that were edited by hand, and the names that findings print."""

import json
import tracemalloc

import pytest

from coworld_author.analysis.actions import Action, changed
from coworld_author.analysis.changes import ideas_for, shapes_of
from coworld_author.analysis.noise import Mask
from coworld_author.analysis.script import Echo, Heard, Line, remember, script_of, spoken
from coworld_author.evidence.episode_record import EpisodeRecord
from coworld_author.evidence.recorders import Watched, Watchlist, new_token
from coworld_author.evidence.wrong_moves import Change
from coworld_author.manifest.settings import GameSettings
from coworld_author.manifest.source import source_from_bytes
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.choosing import choose, origin_of, require_known_names
from coworld_author.scenarios.connections import safely_changed
from coworld_author.scenarios.experiments import all_experiments
from coworld_author.scenarios.exploring import asked_for
from coworld_author.scenarios.maker import PlanOptions
from coworld_author.scenarios.pestering import _padded
from coworld_author.scenarios.plan import HostedPlan
from coworld_author.scenarios.saved_cases import CASES, saved_scenarios
from tests.rehearsing.scripts import Run
from tests.support.specimen import manifest

PROFILE = resolve_profile(None, GameSettings())
MASK = Mask(EpisodeRecord(name="ordinary", kinds=[], seats=[]))


def change(**fields):
    return Change(**{"slot": 0, "shape": "", "how": "set", "what": "", **fields})


def maker_in(folder):
    game = source_from_bytes(json.dumps(manifest(image="specimen")).encode(), "manifest.json").manifest
    return HostedPlan(game, folder, resolve_profile(game, GameSettings()), 10, PlanOptions(folder))


@pytest.mark.parametrize("odd", [{"k\ud8001": "abc123456"}, {"type": "\ud800"}, {"1a" * 20_000: 1}])
def test_what_is_made_from_odd_keys_and_labels_can_be_stored(tmp_path, odd):
    run, message = Run(tmp_path), {"id": "xyz123456", **odd}
    run.episode("ordinary", [(0, "game", message), (0, "seat", message)])
    episode = run._evidence.episodes[0]
    [shape] = shapes_of(episode, PROFILE)
    stored = [idea.given_to(0, shape).model_dump_json() for idea in ideas_for(shape, 2, PROFILE)]
    assert any('"path":["id"]' in each for each in stored)
    latest, ids = {}, []
    remember(latest, Heard(json.dumps(message).replace("123456", "654321").encode(), MASK, PROFILE))
    assert b"xyz654321" in spoken(script_of(episode, PROFILE).lines[0], latest, [], ids)
    assert [json.loads(each.model_dump_json())["place"] for each in ids] == [["id"]]


@pytest.mark.parametrize(
    ("message", "path", "expected"),
    [
        (b'{"a":1}\n{"b":2}\n', (0, "a"), b'{"a":-1}\n{"b":2}\n'),
        (b'{"a":1}\r\n', ("a",), b'{"a":-1}\r\n'),
        (b'[\n{"a":1},\n{"b":2}\n]', (0, "a"), b'[{"a":-1},{"b":2}]'),
    ],
)
def test_a_changed_action_keeps_its_lines(message, path, expected):
    assert changed(Action(message, True), change(path=path, value="-1")).data == expected


def test_a_scripted_line_keeps_its_lines():
    echo = Echo(topic="ask", form="json", source=("id",), target=(0, "id"))
    line = Line(slot=0, kind="text", data=b'{"id": "old123"}\n{"b": 2}\n', echoes=(echo,))
    latest = {"ask": Heard(b'{"id": "new456"}', MASK, PROFILE)}
    assert spoken(line, latest, [], []) == b'{"id": "new456"}\n{"b": 2}\n'


@pytest.mark.parametrize(("message", "how", "path"), [(b"BID 3", "set", (1,)), (b'{"a":1}', "extend", ("a",))])
def test_a_huge_repeat_is_not_built(message, how, path):
    tracemalloc.start()
    try:
        changed(Action(message, True), change(how=how, path=path, value=json.dumps(["x" * 1000]), times=50_000))
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_a_flood_of_text_is_valid_text():
    assert _padded(Action(("x" + "é" * 600).encode(), True), 0).head.decode().startswith("xéé")


def test_saved_cases_never_share_a_name(tmp_path):
    (tmp_path / CASES).mkdir()
    for stem in ("a-b", "a b", "崩溃", "挂起"):
        (tmp_path / CASES / f"{stem}.json").write_text(json.dumps({"format": 1, "changes": [change().model_dump()]}))
    names = {each.name for each in saved_scenarios(maker_in(tmp_path))}
    assert len(names) == 4
    assert "saved-a-b" in names


@pytest.mark.parametrize(
    ("printed", "needed"),
    [
        ("shrinking-wrong-moves-2-1a", {"seeded-1", "wrong-moves", "shrinking"}),
        ("shrinking-wrong-moves-timing-with-players-control", {"seeded-1", "wrong-moves", "shrinking"}),
        ("explore-moves-7-with-players", {"seeded-1", "explore-moves-7", "shrinking"}),
        ("same-actions-2", {"seeded-1", "seeded-2", "other-seed"}),
        ("league-trial-other", {"seeded-1", "seeded-2", "other-seed"}),
        ("unseeded-4", {"seeded-1", "unseeded-1", "unseeded-2"}),
    ],
)
def test_the_name_of_a_follow_up_plays_what_leads_to_it(tmp_path, printed, needed):
    maker, names = maker_in(tmp_path), [origin_of(printed)]
    entries = [*maker.plan(), *asked_for(maker, names), *all_experiments(maker)]
    require_known_names(entries, names)
    chosen = choose(entries, names, ())
    assert needed <= {each.name for each in (*chosen.scenarios, *chosen.experiments)}


def test_a_secret_is_never_changed_past_recognition():
    watchlist, token, secret = Watchlist(), new_token().encode(), b"made-up:abcdefghijklmnop"
    watchlist.add(Watched("secret", "KEY", secret))
    watchlist.add(Watched("token", "token 0", token))
    second_word = change(path=(1,), value="z")
    assert safely_changed(Action(b"AUTH " + secret, True), second_word, watchlist) is None
    assert safely_changed(Action(b"BID 3 " + token, True), second_word, watchlist).data == b"BID z " + token
