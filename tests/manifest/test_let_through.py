"""Faults that the official loader accepts, and the sound things that look like them."""

import json

import pytest

from coworld_author.commands.validate import validate
from coworld_author.report.text import render_text
from tests.manifest.judging import SCHEMA, findings, judged, only_finding
from tests.manifest.samples import DIGEST, REMOVED, built, edited, game_hosted, project, role, template
from tests.support import specimen

RESULTS = "game.results_schema"
ENV, RUN, RESOURCES = (f"game.runnable.{key}" for key in ("env", "run", "resources"))
LEAGUE, FIXTURE, README = "variants.0.game_config", "certification.game_config", "game.docs.readme"
OPEN = {f"{SCHEMA}.additionalProperties": REMOVED}
WINDOW = "player_connect_timeout_seconds"
KEY = "sk-ant-" + "a1B2" * 10
OPAQUE = "9f8e7d6c5b4a39281706"
PAGE = {"id": "faq", "title": "FAQ", "content": {"type": "text", "value": "Ties are shared."}}


def trips(check_id, status, changes, pointer_end, words):
    marks = pytest.mark.trips(check_id)
    return pytest.param(check_id, status, changes, pointer_end, words, marks=marks, id=f"{check_id}: {words}")


def scores(**schema):
    return {f"{RESULTS}.properties": {"scores": schema}}


FAULTS = [
    trips("manifest.numbers", "fail", {f"{SCHEMA}.default": [float("nan")]}, "/default/0", "not a finite"),
    trips("manifest.numbers", "fail", {**OPEN, f"{LEAGUE}.cap": float("-inf")}, "/cap", "cap` is not"),
    trips("manifest.ids", "warn", {"game.docs.pages": [PAGE, PAGE]}, "/pages/1/id", 'id "faq"'),
    trips("manifest.ids", "warn", {"grader": [role("grader", "g", image="g")] * 2}, "/grader/1/id", 'id "g"'),
    trips("manifest.results-schema", "fail", {f"{RESULTS}.type": "objetc"}, "/type", 'Did you mean "object"?'),
    trips("manifest.results-schema", "fail", {f"{RESULTS}.additionalProperties": False}, "_schema", "allows no"),
    trips("manifest.results-schema", "fail", scores(type="object"), "/scores", "not an array"),
    trips("manifest.results-schema", "warn", {f"{RESULTS}.required": []}, "/required", "does not require"),
    trips("manifest.results-schema", "warn", scores(maxItems=2), "/maxItems", "4 seats"),
    trips("manifest.results-schema", "warn", scores(minItems=3), "/minItems", "at least 3"),
    trips("manifest.results-schema", "warn", scores(items={"$ref": "#/$defs/n"}), "/$ref", "leads nowhere"),
    trips("manifest.schema-keywords", "warn", {f"{SCHEMA}.properties.rounds.minimun": 1}, "/minimun", '"minimum"?'),
    trips("manifest.schema-keywords", "warn", scores(anyOf=[{"max_items": 4}]), "/max_items", '"maxItems"?'),
    trips("manifest.schema-keywords", "warn", scores(items={"min": 0}), "/min", '"min" is not'),
    trips("manifest.schema-keywords", "warn", {RESULTS: {"requierd": ["scores"]}}, "/requierd", '"required"?'),
    trips("manifest.config-keys", "warn", {**OPEN, f"{LEAGUE}.ronuds": 3}, "/ronuds", 'Variant "duel" sets'),
    trips("manifest.config-keys", "warn", {**OPEN, f"{FIXTURE}.numAgents": 2}, "/numAgents", '"num_agents"?'),
    trips("manifest.config-keys", "warn", {f"{LEAGUE}.players": [{}, {"Name": "B"}]}, "/1/Name", '"name"?'),
    trips("manifest.config-keys", "warn", {**OPEN, f"{FIXTURE}.ronuds": 3}, "/ronuds", "The fixture sets"),
    trips("manifest.seat-counts", "warn", {LEAGUE: {}}, "/game_config", "takes 2 to 4"),
    trips("manifest.seat-counts", "warn", {f"{LEAGUE}.players": [{}] * 3}, "/num_agents", "has 3 seats"),
    trips("manifest.seat-counts", "warn", {**OPEN, f"{FIXTURE}.seats": 4}, "/seats", "The fixture has 2"),
    trips("manifest.credentials", "fail", {ENV: {"ANTHROPIC_API_KEY": KEY}}, "_API_KEY", "an Anthropic key"),
    trips("manifest.credentials", "fail", {"player.0.run": ["bot", f"--key={KEY}"]}, "/run/1", "holds an"),
    trips("manifest.credentials", "warn", {"player.0.env": {"DB_PASSWORD": OPAQUE}}, "_PASSWORD", "looks like"),
    trips("manifest.secrets", "fail", {ENV: {"K": "secret://coworld/other/key"}}, "/env/K", 'game.name is "tiny"'),
    trips("manifest.secrets", "fail", {ENV: {"K": "secret://tiny/key"}}, "/env/K", "not of the form"),
    trips("manifest.secrets", "warn", {"player.0.env": {"K": "secret://coworld/tiny/k"}}, "/env/K", "only the game"),
    trips("manifest.reserved-env", "warn", {ENV: {"COGAME_PORT": "9000"}}, "/COGAME_PORT", "the runner"),
    trips("manifest.reserved-env", "warn", {"player.0.env": {"OPENAI_BASE_URL": "x"}}, "_URL", "model routing"),
    trips("manifest.resources", "warn", {RESOURCES: {"requests": {"memory": "512m"}}}, "/memory", "under one"),
    trips(
        "manifest.resource-limits",
        "fail",
        {RESOURCES: {"requests": {"memory": "2Gi"}, "limits": {"memory": "2G"}}},
        "/limits/memory",
        'below its request, "2Gi"',
    ),
    trips("manifest.resource-limits", "fail", {RESOURCES: {"limits": {"cpu": "500m"}}}, "/cpu", "default request"),
    trips("manifest.run", "fail", {RUN: ["python -m game"]}, "/run/0", "no program is named"),
    trips("manifest.run", "fail", {RUN: ["/bin/game --fast"]}, "/run/0", "is a whole command"),
    trips("manifest.run", "fail", {RUN: [""]}, "/run/0", "names no program"),
    trips("manifest.run", "warn", {RUN: ["./game serve"]}, "/run/0", "looks like"),
    trips("manifest.placeholders", "fail", {"player.0.image": "{{TINY_IMAGE}}:1"}, "/image", "neither an image"),
    trips("manifest.placeholders", "fail", {"player.0.image": "${TINY_IMAGE}"}, "/image", '"${TINY_IMAGE}"'),
    trips("manifest.placeholders", "warn", {ENV: {"BOT": "{{TINY_IMAGE}}"}}, "/env/BOT", "no build replaces"),
    trips("manifest.version", "fail", {"player.0.image": "{{TINY_IMAGE}}"}, "/version", "image placeholders"),
    trips("manifest.join-window", "warn", {**OPEN, f"{LEAGUE}.{WINDOW}": 10}, WINDOW, "waits 10 s"),
    trips("manifest.join-window", "warn", {**OPEN, f"{LEAGUE}.{WINDOW}": 1200}, WINDOW, "killed after 1200 s"),
    trips(
        "manifest.join-window",
        "warn",
        {f"{SCHEMA}.properties.lobbyWaitMs": {"default": 5000}},
        "/lobbyWaitMs/default",
        "1 other config",
    ),
    trips("manifest.league-seed", "warn", {**OPEN, f"{LEAGUE}.seed": 42}, "/seed", 'pins "seed" to 42'),
    trips("manifest.commissioner", "warn", {"commissioner": [role("commissioner", "c", image="c")]}, "ner", "new"),
    trips("manifest.docs", "warn", {f"{README}.value": "# Tiny\n\nTODO: the rules"}, "/value", "is a placeholder"),
    trips("manifest.docs", "warn", {f"{README}.value": "README.md"}, "/value", "name of a file"),
    trips("manifest.docs", "warn", {f"{README}.value": "https://tiny.games/rules"}, "/value", "marked as text"),
    trips("manifest.docs", "warn", {README: {"type": "uri", "value": "https://example.com"}}, "/value", "cannot open"),
    trips("manifest.docs", "warn", {"game.description": "..."}, "/description", "`game.description`"),
]


@pytest.mark.parametrize(("check_id", "status", "changes", "pointer_end", "words"), FAULTS)
def test_one_fault_gives_one_finding_at_its_place(check_id, status, changes, pointer_end, words):
    finding = only_finding(judged(edited(built(), changes)), check_id)
    assert finding.severity == status
    assert words in finding.message
    assert finding.location.pointer.endswith(pointer_end)


@pytest.mark.parametrize(
    "changes",
    [
        {RESULTS: {"$ref": "#/$defs/r", "$defs": {"r": {"required": ["scores"]}}}},
        {RESULTS: {"oneOf": [{"required": ["scores"]}]}},
        scores(type=["array", "null"], minItems=2, maxItems=8),
        scores(**{"x-minimun": 1, "example": [], "unit": "hp", "default": {"minimun": 1}}),
        {f"{SCHEMA}.properties.minimun": {"type": "integer"}},
        {**OPEN, f"{SCHEMA}.properties.team1": {}, f"{LEAGUE}.team2": 1, f"{LEAGUE}.theme": "dark"},
        {**OPEN, f"{FIXTURE}.round": 1},
        {**OPEN, f"{LEAGUE}.minPlayers": 1},
        {LEAGUE: {}, f"{SCHEMA}.properties.tokens.maxItems": 2},
        {ENV: {"API_KEY_URI": "secret://coworld/tiny/key", "MAX_TOKEN": "4096", "API_KEY": "your-key-goes-here-1"}},
        {ENV: {"COGAME_PLAYER_SEATS_SCHEMA": "coworld-player-seats/2", "COWORLD_LOCAL_EXTRA_PORTS": "9000"}},
        {RESOURCES: {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": "0.5", "memory": "1024Mi"}}},
        {RUN: ["sh", "-c", "exec python -m game"]},
        {RUN: ["/opt/My Game/server"]},
        {**OPEN, f"{LEAGUE}.connectTimeoutTicks": 24, f"{FIXTURE}.lobby_wait_seconds": 0},
        {**OPEN, f"{LEAGUE}.llm_connect_timeout_seconds": 5, f"{LEAGUE}.reconnect_grace_seconds": 5},
        {**OPEN, f"{LEAGUE}.{WINDOW}": 1200, "episode_timeout_minutes": 60},
        *({**OPEN, f"{LEAGUE}.seed": seed} for seed in (0, -1, None, "random")),
        {**OPEN, f"{FIXTURE}.seed": 42},
        {f"{SCHEMA}.properties.seed": {"default": 7654}, f"{LEAGUE}.seed": 7654},
        {f"{SCHEMA}.properties.seed": {"description": "7654 is random."}, f"{LEAGUE}.seed": 7654},
        {f"{README}.value": "Todo lists race to be emptied.\n\nTODO: add pictures."},
        {f"{README}.value": "石を取る。"},
    ],
    ids=str,
)
def test_sound_look_alikes_give_no_finding(changes):
    assert findings(judged(edited(built(), changes))) == []


def test_the_example_game_and_the_specimen_give_no_finding(tmp_path):
    projects = [specimen.write_project(tmp_path / str(hosted), hosted=hosted) for hosted in (False, True)]
    assert validate([specimen.REPOSITORY / "example_game", *projects]).exit_code(strict=True) == 0


def test_a_game_that_hosts_its_players_needs_no_join_window_or_command():
    changes = {**OPEN, f"{LEAGUE}.{WINDOW}": 1, "player.0.run": ["python bot.py"]}
    assert findings(judged(edited(game_hosted(built(), DIGEST), changes))) == []


@pytest.mark.trips("manifest.duplicate-keys")
def test_a_repeated_key_names_both_lines():
    text = json.dumps(built(), indent=2).replace('"rounds": 1', '"rounds": 9,\n"\\u0072ounds": 1')
    finding = only_finding(judged(text), "manifest.duplicate-keys")
    assert finding.location.pointer == "/certification/game_config/rounds"
    assert f"line {finding.location.line - 1} is ignored" in finding.message


def test_a_whole_command_is_split_in_the_remedy():
    finding = only_finding(judged(edited(built(), {RUN: ["python 'my game.py'", "-v"]})), "manifest.run")
    assert finding.remedy == 'Write ["python", "my game.py", "-v"].'


@pytest.mark.parametrize("indent", [None, 2])
def test_no_report_repeats_a_credential(indent):
    env = {"A": KEY, "COGAME_PORT": "1", "B": [KEY]}
    for changes in ({ENV: env}, {ENV: {**env, "B": ""}}, {ENV: {"DB_PASSWORD": OPAQUE}}):
        report = judged(json.dumps(edited(built(), changes), indent=indent))
        assert findings(report)
        for secret in (KEY[:14], OPAQUE[:8]):
            assert secret not in report.model_dump_json() + render_text(report)


def test_the_settings_name_the_seed_and_the_join_window(tmp_path):
    document = edited(template(), {**OPEN, f"{LEAGUE}.rng": 3, f"{LEAGUE}.gather_s": 4})
    settings = '[game]\nseed_key = "rng"\njoin_window_key = "gather_s"\n'
    report = validate([project(tmp_path, document, {"coworld-author.toml": settings})])
    assert [check_id for check_id, _ in findings(report)] == ["manifest.join-window", "manifest.league-seed"]


@pytest.mark.parametrize("changes", [{RUN: ["/opt/Cat - Mouse/server"]}, {ENV: {"MODE": "secret:roles"}}], ids=str)
def test_what_only_looks_like_a_fault_does_not_fail(changes):
    assert judged(edited(built(), changes)).exit_code() == 0
