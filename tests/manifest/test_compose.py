import pytest

from coworld_author.manifest.compose import Recipe, load_compose
from coworld_author.manifest.interpolation import interpolate
from tests.manifest.samples import write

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
    args = (("DEBUG", "no"), ("INHERITED", "yes"), ("PYTHON", "3.10"))
    assert (game.image, game.problems, game.unset_variables) == ("local/game:1", (), ())
    assert game.recipe == Recipe(str(folder / "src"), "docker/Game", args, "game", "host")
    assert listed.image == "my-game-listed"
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
