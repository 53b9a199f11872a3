import pytest

from coworld_author.commands.validate import validate
from coworld_author.manifest.compose import Recipe, load_compose
from coworld_author.manifest.interpolation import interpolate
from tests.manifest.judging import only_finding
from tests.manifest.samples import COMPOSE, project, write

REALISTIC = """
x-build: &shared
  context: ./src
  network: host
  target: ignored
services:
  my-game:
    image: ${REGISTRY:-local}/game:${TAG}
    platform: ${PLATFORM:-linux/amd64}
    ports: [22:22]
    environment: {KEY: "${ONLY_TO_RUN:?}"}
    build:
      <<: *shared
      dockerfile: docker/Game
      target: game
      x-note: anything
      args: {PYTHON: 3.10, DEBUG: no, INHERITED: , ABSENT: }
  listed:
    build: {args: [A=b=c, INHERITED], secrets: [key]}
  pulled:
    image: other:1
"""
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_what_real_games_write(tmp_path):
    folder = write(tmp_path.resolve() / "My Game", {"compose.yaml": REALISTIC, ".env": "TAG=1 # why\nINHERITED='no'\n"})
    compose = load_compose(folder / "compose.yaml", {"INHERITED": "yes"})
    game, listed, pulled = compose.services
    args = (("DEBUG", "no"), ("INHERITED", "yes"), ("PYTHON", "3.1"))
    assert (game.image, game.problems, game.unset_variables) == ("local/game:1", (), ())
    assert game.recipe == Recipe(str(folder / "src"), "docker/Game", args, "game", "host")
    assert listed.image == "mygame-listed"
    assert listed.recipe == Recipe(str(folder), args=(("A", "b=c"), ("INHERITED", "yes")), other_features=("secrets",))
    assert pulled.recipe is None
    assert (compose.service_for("{{MY_GAME_IMAGE}}"), compose.service_for("other:1")) == (game, pulled)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$SET/${SET}/$NONE.", "v/v/."),
        ("${EMPTY:-d}|${EMPTY-d}|${NONE-d}", "d||d"),
        ("${SET:+a}|${EMPTY:+a}|${EMPTY+a}", "a||a"),
        ("${NONE:-${ALSO:-$SET}}!", "v!"),
        ("$$SET $ 1", "$SET $ 1"),
    ],
)
def test_interpolation(text, expected):
    assert interpolate(text, {"SET": "v", "EMPTY": ""}) == expected


@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        ("", "empty", 1),
        ("a: 1\nservices: [a]", "no mapping of `services`", 2),
        ("services:\n  a: [\n", "truncated", 2),
        ("services:\n  a: b: c\n", "not valid YAML", 2),
        ("services:\n<<<<<<< HEAD\n  a: {}\n=======\n  b: {}\n>>>>>>> other\n", "merge conflict", 2),
        ("services:\n  a:\n    image: {{A_IMAGE}}\n", "key is not text", 3),
        ("services:\n  a: \x01\n", "character", 2),
        ("a: &a [*a]", "aliases", 1),
        pytest.param(ALIAS_BOMB, "aliases", None, id="alias bomb"),
        ("services:\n  a:\n    ports: []\n", "neither `image` nor `build`", 2),
        ("services:\n  a:\n    image: ${A\n", "no closing brace", 3),
        ("services:\n  a:\n    build:\n      context: [.]\n", "not plain text", 4),
    ],
)
def test_faults_are_named_at_their_line(tmp_path, text, words, line):
    compose = load_compose(write(tmp_path, {"compose.yaml": text}) / "compose.yaml", {})
    (problem,) = (*compose.problems, *(problem for service in compose.services for problem in service.problems))
    assert words in problem.message
    assert line in (None, problem.location.line)


@pytest.mark.parametrize(
    ("files", "severity", "words", "line"),
    [
        ({"compose.yaml": COMPOSE + "    profiles: [games]\n"}, "fail", "no active profile", 6),
        ({"compose.yaml": COMPOSE + "  other:\n    build: .\n"}, "warn", "has no `image`", 6),
        ({"compose.yaml": COMPOSE.replace("build: .", "build: {args: {PYTHON: 3.10}}")}, "warn", "respells", 5),
        ({".env": "A=1\n\nKEY='hunter2\n"}, "warn", "cannot read this line", 3),
    ],
)
def test_what_the_official_build_would_trip_on(tmp_path, files, severity, words, line):
    report = validate([project(tmp_path, files=files)])
    finding = only_finding(report, "manifest.compose")
    assert (finding.severity, finding.location.line) == (severity, line)
    assert words in finding.message
    assert "hunter2" not in report.model_dump_json()


@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": COMPOSE + "    profiles: [games]\n", ".env": "COMPOSE_PROFILES=games\n"},
        {"compose.yaml": COMPOSE + "  debug:\n    build: .\n    profiles: [debug]\n"},
        {"compose.yaml": COMPOSE.replace("platform: linux/amd64", "x-platform: any")},
        {"compose.yaml": COMPOSE.replace("linux/amd64", "Linux/x86-64")},
        {"compose.yaml": COMPOSE.replace("build: .", "build: {args: {A: True, B: 3.12, C: '3.10', D: 2.2.4}}")},
    ],
)
def test_sound_look_alikes_pass(tmp_path, files):
    assert validate([project(tmp_path, files=files)]).verdict == "pass"


@pytest.mark.parametrize(("value", "remedy"), [("${TAG", "Write ${NAME}"), ("${TAG:?}", "Set it in the environment")])
def test_a_bad_value_in_the_env_file_has_its_remedy(tmp_path, value, remedy):
    folder = write(tmp_path, {"compose.yaml": COMPOSE, ".env": f"A={value}\n"})
    (problem,) = load_compose(folder / "compose.yaml", {}).problems
    assert problem.remedy.startswith(remedy)
