"""Our reading of a Compose file, against `docker-compose config`, which the official build uses."""

import json
import os
import subprocess

import pytest

from coworld_author.manifest.compose import Recipe, load_compose
from tests.manifest.samples import write
from tests.manifest.test_compose import REALISTIC
from tests.support import needs
from tests.support.specimen import REPOSITORY

pytestmark = pytest.mark.slow

NAMED = "services:\n  made-up: {build: .}\n  written: {image: '${COMPOSE_PROJECT_NAME}-x'}\n"
PROFILES = """
services:
  always: {image: a, profiles: []}
  one: {image: b, profiles: [one]}
  either: {image: c, profiles: [one, "${OTHER:-two}"]}
"""
SCALARS = [
    *("3.10", "3.12", "1.0", ".5", "1e3", "1e21", "123456.0", "1234567.0", "0.0001", "0.00001", "-0.50", "0.0"),
    *("0", "+1", "-7", "010", "08", "0x10", "0o7", "0b11", "1_000", "_1", "20240101", "123456789012345678901234"),
    *("no", "on", "true", "True", "FALSE", "~", "22:22", "1.2.3", "'3.10'", "!!str 1.0", "''"),
    *("$$x", "${N:-a}b}", "${N:-{a}}", "${N:-{}", "$ a", "a$", "$1", "${N:-${M:-x}}-${N:-y}", "${SET:+a}", "$SET.b"),
]
ENV_LINES = [
    *('@="a\nb"', "@='a\nB=c'", "@: a", " @ = a b  ", "export @=1", "export\t@=1", "@", "@=", "@=1\n@=${@}2"),
    *(r'@="a\tb\\n\$SET \q \0101 \"\r"', r"@='a\'b'", r"@='a\n$SET\\'", r"@=a\nb\$SET", "@=$$a", '@="$$a"', "@=`a`"),
    *("@=a#b # c", "@= # c", "@=a\t# c", '@="a" # c', '@="a"b', 'OTHER="a" @="b"', '@="it\'s"', "# @=1", "é.a-b[0]=1"),
    "SET=ignored\n@=${SET}",
]


def with_arguments(values):
    lines = (f"        A{n}: {value}\n" for n, value in enumerate(values))
    return "services:\n  a:\n    image: a\n    build:\n      args:\n" + "".join(lines)


READS_THE_LINES = with_arguments(f"${{V{n}-unset}}" for n in range(len(ENV_LINES)))
ENV_FILE = "".join(line.replace("@", f"V{n}") + "\n" for n, line in enumerate(ENV_LINES))
CASES = {
    "realistic": (REALISTIC.replace(", secrets: [key]", ""), "TAG=1\nONLY_TO_RUN=1\nINHERITED=no\n"),
    "the example game": ((REPOSITORY / "example_game/compose.yaml").read_text(), ""),
    "named by the folder": (NAMED, ""),
    "named by the file": ("name: Own_name\n" + NAMED, ""),
    "named by a variable": ("name: ${NONE:-other}\n" + NAMED, ""),
    "named by .env": ("name: own\n" + NAMED, "COMPOSE_PROJECT_NAME=chosen\n"),
    "no profile": (PROFILES, ""),
    "some profiles": (PROFILES, "COMPOSE_PROFILES=three, two\n"),
    "every profile": (PROFILES, "COMPOSE_PROFILES=*\n"),
    "scalars": (with_arguments(SCALARS), ""),
    ".env": (READS_THE_LINES, ENV_FILE),
    ".env from Windows": (with_arguments(["$A", "$B"]), '\ufeffA=1\r\nB="2"\r\n'),
    "contexts": (
        "services:\n  a: {image: a, build: github.com/a/b}\n  b: {image: b, build: ../up}\n"
        "  c: {image: c, build: {}}\n  d: {image: d, build: !reset .}\n  e: {image: e, x-build: 1}\n",
        "",
    ),
    "two documents": ("services:\n  a: {image: a, build: .}\n---\nservices:\n  a: {image: b}\n  c: {image: c}\n", ""),
}


@pytest.fixture(scope="module")
def docker_compose():
    return needs.docker_compose()


def read_by_both(command, tmp_path, text, env_file):
    path = write(tmp_path.resolve() / "_My Game.v2_x", {"compose.yaml": text, ".env": env_file}) / "compose.yaml"
    environment = {"SET": "v"} | {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    arguments = [*command, "-f", path, "config", "--format", "json"]
    answer = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=60)
    return load_compose(path, environment), answer


def their_recipe(build):
    if build is None:
        return None
    # Its output is a Compose file again, so each dollar is doubled.
    args = {name: value.replace("$$", "$") for name, value in build.get("args", {}).items() if value is not None}
    pairs = tuple(sorted(args.items()))
    return Recipe(build["context"], build["dockerfile"], pairs, build.get("target"), build.get("network"))


@pytest.mark.parametrize("case", CASES)
def test_we_read_the_same_images_and_recipes(docker_compose, tmp_path, case):
    ours, answer = read_by_both(docker_compose, tmp_path, *CASES[case])
    assert answer.returncode == 0, answer.stderr
    theirs = json.loads(answer.stdout)
    assert {service.name: (service.image, service.recipe) for service in ours.services} == {
        name: (service.get("image", f"{theirs['name']}-{name}"), their_recipe(service.get("build")))
        for name, service in theirs["services"].items()
    }
    assert not ours.problems and not any(service.problems for service in ours.services)
    assert not any(problem.location.file.endswith(".env") for problem in ours.tolerated)


@pytest.mark.parametrize("env_file", ['A="open\n', "A B=1\n", "not a line!\n", "A=${\n", "A=${NONE:?}\n"])
def test_an_env_file_that_compose_refuses_is_reported(docker_compose, tmp_path, env_file):
    ours, answer = read_by_both(docker_compose, tmp_path, "services:\n  a: {image: a}\n", env_file)
    assert answer.returncode != 0
    (problem,) = (*ours.problems, *ours.tolerated)
    assert problem.location.file.endswith(".env")
