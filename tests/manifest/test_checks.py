import json

import pytest

from coworld_author.commands.validate import validate
from coworld_author.manifest.source import source_from_bytes
from tests.manifest import samples
from tests.manifest.judging import SCHEMA, TOKENS, judged, only_finding
from tests.manifest.samples import REMOVED, built, edited, game_hosted, project, role, template, write


def trips(check_id, changes, pointer, words):
    return pytest.param(check_id, changes, pointer, words, marks=pytest.mark.trips(check_id), id=f"{check_id}: {words}")


FAULTS = [
    trips("manifest.shape", {"game.owner": REMOVED}, "/game", "has no `owner`"),
    trips("manifest.shape", {"game.owner": REMOVED, "game.onwer": "me"}, "/game/onwer", 'Did you mean "owner"?'),
    trips("manifest.shape", {"game.protocols.player": "JSON."}, "/game/protocols/player", "not an object"),
    trips("manifest.shape", {"game.version": "soon"}, "/game/version", "PEP 440"),
    trips("manifest.shape", {"player.0.type": "grader"}, "/player/0/type", 'not "player"'),
    trips("manifest.shape", {"player.0.file": "bot.py"}, "/player/0", "both `image` and `file`"),
    trips(
        "manifest.shape", {"game.player_runtime": "game-hosted"}, "/player/0/image", "does not suit a game-hosted game"
    ),
    trips(
        "manifest.shape", {"reporter": [role("reporter", "r", image="r")]}, "/reporter/0", "not a reporter reference"
    ),
    trips("manifest.shape", {"reporter": [{"reporter": "recap"}]}, "/reporter/0/reporter", "matches"),
    trips(
        "manifest.shape",
        {"game.replay_viewer": {"bundle": "../up"}},
        "/game/replay_viewer/bundle",
        "leaves the package",
    ),
    trips("manifest.shape", {"tags": ["one"]}, "/tags", "has 1 item."),
    trips("manifest.shape", {"apiVersion": "coworld.softmax.com/v0"}, "/apiVersion", "not a version"),
    trips("manifest.tags", {"tags": REMOVED}, "", "no `tags`"),
    trips("manifest.version", {"game.version": REMOVED}, "/game", "no game.version"),
    trips("manifest.config-schema", {f"{SCHEMA}.type": "thing"}, "/game/config_schema/type", "not valid JSON Schema"),
    trips(
        "manifest.config-schema",
        {f"{TOKENS}.minItems": "2"},
        "/game/config_schema/properties/tokens/minItems",
        "integer",
    ),
    trips("manifest.tokens", {f"{SCHEMA}.required": []}, "/game/config_schema/required", "does not list"),
    trips("manifest.tokens", {f"{TOKENS}.maxItems": REMOVED}, "/game/config_schema/properties/tokens", "maxItems"),
    trips(
        "manifest.tokens", {f"{TOKENS}.minItems": 5}, "/game/config_schema/properties/tokens/minItems", "no roster fits"
    ),
    trips(
        "manifest.tokens", {TOKENS: {"$ref": "#/$defs/t"}}, "/game/config_schema/properties/tokens", "does not follow"
    ),
    trips(
        "manifest.player-names",
        {f"{SCHEMA}.properties.player_names": {}},
        "/game/config_schema/properties/player_names",
        "no longer supported",
    ),
    trips(
        "manifest.variants", {"variants.0.game_config.rounds": 0}, "/variants/0/game_config/rounds", 'Variant "duel"'
    ),
    trips("manifest.variants", {"variants.0.game_config.round": 1}, "/variants/0/game_config/round", "not a property"),
    trips(
        "manifest.variants",
        {"variants.0.game_config.num_agents": 5},
        "/variants/0/game_config/num_agents",
        "takes 2 to 4",
    ),
    trips(
        "manifest.variants", {"variants.0.game_config.tokens": []}, "/variants/0/game_config/tokens", "sets `tokens`"
    ),
    trips(
        "manifest.fixture", {"certification.game_config.rounds": "1"}, "/certification/game_config/rounds", "integer"
    ),
    trips("manifest.fixture", {"certification.players.1": REMOVED}, "/certification/players", "seats 1"),
    trips(
        "manifest.fixture", {"certification.game_config.players": [{}]}, "/certification/game_config/players", "lists 1"
    ),
    trips(
        "manifest.fixture",
        {f"{SCHEMA}.properties.rounds": {"$ref": "#/no"}},
        "/game/config_schema/properties/rounds/$ref",
        'leads nowhere ("#/no")',
    ),
    trips("manifest.variants", {f"{SCHEMA}.$ref": "other.json"}, "/game/config_schema/$ref", "leads nowhere"),
    trips("manifest.ids", {"variants": built()["variants"] * 2}, "/variants/1/id", "as `variants[0]` does"),
    trips("manifest.ids", {"player": built()["player"] * 2}, "/player/1/id", "as `player[0]` does"),
    trips(
        "manifest.fixture-players", {"player.0.id": "base-line"}, "/certification/players/0/player_id", '"base-line"?'
    ),
    trips(
        "manifest.players-seated",
        {"player": [*built()["player"], role("player", "b", image="b")]},
        "/player/1/id",
        "no seat",
    ),
    trips(
        "manifest.resources",
        {"game.runnable.resources": {"requests": {"cpu": "lots"}}},
        "/game/runnable/resources/requests/cpu",
        "not a CPU quantity",
    ),
]


@pytest.mark.parametrize(("check_id", "changes", "pointer", "words"), FAULTS)
def test_one_fault_gives_one_finding_at_its_place(check_id, changes, pointer, words):
    report = judged(edited(built(), changes))
    finding = only_finding(report, check_id)
    assert report.check(check_id).status == "fail"
    assert words in finding.message
    assert finding.location.pointer == pointer
    assert finding.official_refuses


def test_sound_manifests_pass(tmp_path):
    everything = write(tmp_path / "all", {"coworld_manifest.json": samples.everything(), "recap.wasm": b"\0asm"})
    assert validate([everything, project(tmp_path / "project")]).verdict == "pass"
    assert judged(built()).verdict == "pass"
    assert judged(game_hosted(built(), samples.DIGEST)).verdict == "pass"


@pytest.mark.trips("manifest.syntax")
def test_nothing_passes_when_the_file_does_not_parse():
    report = validate([source_from_bytes(b'{\n  "tags": [],\n}', "m.json")])
    assert only_finding(report, "manifest.syntax").location.line == 2
    assert {result.status for result in report.checks} == {"fail", "unchecked", "skip"}


@pytest.mark.trips("manifest.encoding")
@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_other_encodings_only_warn(codec):
    report = validate([source_from_bytes(json.dumps(built()).encode(codec), "m.json")])
    finding = only_finding(report, "manifest.encoding")
    assert (finding.severity, finding.official_refuses) == ("warn", True)


def test_a_template_must_not_have_a_version(tmp_path):
    report = validate([project(tmp_path, edited(template(), {"game.version": "1.0"}))])
    assert "both" in only_finding(report, "manifest.version").message


def test_a_template_from_stdin_is_not_failed_for_files_that_cannot_be_seen():
    report = judged(edited(game_hosted(template(), "bot.py"), {"game.replay_viewer": {"bundle": "viewer"}}))
    unchecked = [result.id for result in report.checks if result.status == "unchecked"]
    assert unchecked == ["manifest.compose", "manifest.player-files", "manifest.viewer-bundle"]
    assert report.verdict == "partial"


@pytest.mark.trips("manifest.compose")
@pytest.mark.parametrize(
    ("compose", "file", "words"),
    [
        ("services:\n  other:\n    image: other\n", "coworld_manifest_template.json", "matches no Compose service"),
        ("services:\n  tiny:\n    image: t\n    platform: linux/arm64\n", "compose.yaml", "only linux/amd64"),
        (
            "services:\n  tyni:\n    image: t\n  tin:\n    image: t\n",
            "coworld_manifest_template.json",
            '"{{TIN_IMAGE}}"?',
        ),
    ],
)
def test_compose_faults(tmp_path, compose, file, words):
    finding = only_finding(validate([project(tmp_path, files={"compose.yaml": compose})]), "manifest.compose")
    assert words in finding.message
    assert finding.location.file == str(tmp_path / file)


def test_a_variable_that_this_machine_lacks_does_not_fail_the_project(tmp_path):
    project(tmp_path, files={"compose.yaml": "services:\n  tiny:\n    image: ${COWORLD_TEST_UNSET:?}\n"})
    result = validate([tmp_path]).check("manifest.compose")
    assert result.status == "unchecked"
    assert "COWORLD_TEST_UNSET" in result.reason


@pytest.mark.trips("manifest.player-files")
def test_player_files_must_exist_and_hold_no_links(tmp_path):
    project(tmp_path, game_hosted(template(), "bot"))
    assert "does not exist" in only_finding(validate([tmp_path]), "manifest.player-files").message
    write(tmp_path, {"bot/main.py": "pass"})
    assert validate([tmp_path]).verdict == "pass"
    (tmp_path / "bot/link.py").symlink_to("main.py")
    assert "link.py" in only_finding(validate([tmp_path]), "manifest.player-files").message


@pytest.mark.trips("manifest.viewer-bundle")
def test_a_template_needs_the_hook_and_a_built_manifest_the_bundle(tmp_path):
    viewer = {"game.replay_viewer": {"bundle": "viewer"}}
    project(tmp_path, edited(template(), viewer), {"tools/build_replay_viewer.sh": samples.HOOK})
    write(tmp_path, {"dist/coworld_manifest.json": edited(built(), viewer), "dist/viewer/index.html": "<p>"})
    assert validate([tmp_path, tmp_path / "dist"]).verdict == "pass"
    (tmp_path / "tools/build_replay_viewer.sh").chmod(0o644)
    (tmp_path / "dist/viewer/index.html").unlink()
    assert "not executable" in only_finding(validate([tmp_path]), "manifest.viewer-bundle").message
    assert "no index.html" in only_finding(validate([tmp_path / "dist"]), "manifest.viewer-bundle").message


@pytest.mark.trips("manifest.reporters")
@pytest.mark.parametrize(
    ("component", "changes", "words"),
    [
        (b"", {}, "is empty"),
        (b"\0asm", {"wasm": "../recap.wasm"}, "leads out of the package"),
        (b"\0asm", {"attributes.outputs.0.type": " "}, "outputs[0].type"),
    ],
)
def test_reporter_faults(tmp_path, component, changes, words):
    document = edited(built(), {"reporter": [edited(samples.wasm_reporter(), changes)]})
    write(tmp_path, {"coworld_manifest.json": document, "recap.wasm": component})
    assert words in only_finding(validate([tmp_path]), "manifest.reporters").message


@pytest.mark.trips("manifest.settings")
def test_broken_settings_fail(tmp_path):
    project(tmp_path, files={"coworld-author.toml": "[process]\nenable = true\n"})
    assert only_finding(validate([tmp_path]), "manifest.settings").location.line == 2
