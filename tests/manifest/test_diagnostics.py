"""Every independent problem, once each, with what to write instead."""

import json

import pytest

from coworld_author.manifest.text import MAX_PROBLEMS
from tests.manifest.judging import SCHEMA, TOKENS, findings, judged, only_finding
from tests.manifest.samples import REMOVED, built, edited, everything, places, renamed, role

LEAGUE = "variants.0.game_config"


def test_a_shape_error_hides_no_other_problem():
    faults = {
        "game.owner": 5,
        "game.runnable.startup": {"port": 9000},
        "game.runnable.env": {"K": "secret://coworld/other/k"},
        "game.runnable.resources": {"requests": {"cpu": "lots", "gpu": 2}},
        "player.0.name": "",
        "player.0.file": "bot.py",
        f"{LEAGUE}.rounds": 0,
        "certification.players.1.player_id": "nobody",
        "tags": REMOVED,
    }
    assert [
        (check_id, finding.location.pointer) for check_id, finding in findings(judged(edited(built(), faults)))
    ] == [
        ("manifest.shape", "/game/owner"),
        ("manifest.shape", "/game/runnable/startup"),
        ("manifest.shape", "/game/runnable/resources/requests/gpu"),
        ("manifest.shape", "/player/0"),
        ("manifest.shape", "/player/0/name"),
        ("manifest.tags", ""),
        ("manifest.variants", "/variants/0/game_config/rounds"),
        ("manifest.fixture-players", "/certification/players/1/player_id"),
        ("manifest.resources", "/game/runnable/resources/requests/cpu"),
        ("manifest.secrets", "/game/runnable/env/K"),
    ]


def test_only_the_checks_that_read_a_broken_field_wait_for_it():
    report = judged(edited(built(), {"game.results_schema": []}))
    unchecked = [result.id for result in report.checks if result.status == "unchecked"]
    assert unchecked == ["manifest.results-schema", "manifest.schema-keywords"]


@pytest.mark.long
def test_any_mistyped_key_of_the_format_is_one_finding_with_the_right_guess():
    document = edited(everything(), {"commissioner": REMOVED, "game.task_environments": REMOVED})
    free_form = {"config_schema", "results_schema", "game_config", "env", "attributes"}
    keys = [path for path, _ in places(document) if isinstance(path[-1], str) and free_form.isdisjoint(path[:-1])]
    assert len(keys) > 100
    for path in keys:
        key = path[-1]
        finding = only_finding(judged(edited(document, renamed(document, path, key + key[-1]))), "manifest.shape")
        assert f'Did you mean "{key}"?' in finding.message
        assert finding.location.excerpt[finding.location.caret :].startswith(f'"{key}{key[-1]}"')


REQUIRED = {f"{SCHEMA}.required": ["tokens", "rounds"], f"{LEAGUE}.ronuds": 1}


@pytest.mark.parametrize(
    ("changes", "check_id", "words"),
    [
        (REQUIRED, "manifest.variants", 'Did you mean "rounds"?'),
        ({**REQUIRED, f"{SCHEMA}.additionalProperties": True}, "manifest.variants", 'Did you mean "rounds"?'),
        ({f"{SCHEMA}.properties.map": {"enum": ["coast"]}, f"{LEAGUE}.map": "cost"}, "manifest.variants", '"coast"?'),
        ({f"{TOKENS}.minItems": REMOVED, f"{TOKENS}.minitems": 2}, "manifest.tokens", 'Rename it to "minItems"'),
        ({f"{TOKENS}.minItems": float("nan")}, "manifest.config-schema", "NaN is not"),
        ({"episode_timeout_minutes": float("inf")}, "manifest.shape", "finite"),
        ({"game.player_runtime": "game_hosted"}, "manifest.shape", 'Did you mean "game-hosted"?'),
        ({"tags": REMOVED, "game.tags": ["a", "b", "c"]}, "manifest.shape", "Move it to the top level."),
        ({"game.resources": {}}, "manifest.shape", "Move it into `game.runnable`."),
        ({"game.runnable.env": {"PORT": 80}}, "manifest.shape", 'Put it in quotes: "80".'),
        ({"game.runnable.run": "python game.py"}, "manifest.shape", "one argument in each item"),
        ({"game.docs": REMOVED}, "manifest.shape", 'Add "docs": {"readme"'),
        ({"game.docs": {"pages": []}}, "manifest.shape", 'Add "readme"'),
        ({"game.protocols.global": "https://a.io/g"}, "manifest.shape", '{"type": "uri", "value": "https://a.io/g"}'),
        ({"reporter": [role("reporter", "r", image="r")]}, "manifest.shape", "no longer a container"),
        ({"reporter": [{"wasm": "r.wasm", "attributes": {}}]}, "manifest.shape", "has no `id`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_author_is_told_what_to_write(changes, check_id, words):
    found = [(found_by, f"{f.message} {f.remedy}") for found_by, f in findings(judged(edited(built(), changes)))]
    assert [(found_by, words in said) for found_by, said in found if "reporters" not in found_by] == [(check_id, True)]


@pytest.mark.parametrize(
    ("document", "words"),
    [({"name": "app", "scripts": {}}, "not a Coworld manifest"), ({"manifest": built()}, "record"), ([], "an object")],
)
def test_another_kind_of_file_is_one_finding(document, words):
    assert words in only_finding(judged(document), "manifest.shape").message


def test_a_backtracking_pattern_is_refused_once_for_all_variants(monkeypatch):
    monkeypatch.setattr("coworld_author.manifest.game_schemas.MAX_CONFIG_CPU_SECONDS", 0.5)
    document = edited(built(), {f"{SCHEMA}.properties.map": {"pattern": "^(a|aa)+$"}, f"{LEAGUE}.map": "a" * 60 + "!"})
    document["variants"] = [document["variants"][0] | {"id": str(number)} for number in range(50)]
    assert "backtracking" in only_finding(judged(document), "manifest.variants").message


def test_a_flood_of_problems_is_cut_short_and_says_so():
    shape = judged(edited(built(), {"tags": list(range(500))})).check("manifest.shape")
    assert (len(shape.findings), shape.findings[-1].message) == (MAX_PROBLEMS + 1, "400 more are not shown.")
    ids = judged(json.dumps(edited(built(), {"player": built()["player"] * 500}))).check("manifest.ids")
    assert (len(ids.findings), ids.reason) == (
        MAX_PROBLEMS,
        "Stopped after 100 findings in m.json; mend these to see the rest.",
    )
