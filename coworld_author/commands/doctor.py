"""Says what this machine has and lacks. It asks only the local engine, and sends nothing anywhere."""

import contextlib
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import docker
from docker.errors import APIError

from coworld_author.browser.chromium import find_browser, install_command
from coworld_author.build.archives import CANNOT_PUSH, CANNOT_PUSH_REMEDY, writes_an_index
from coworld_author.build.commands import Commands
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.hosted.client import server_address
from coworld_author.hosted.credentials import find_token
from coworld_author.manifest.compose import PLATFORM
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import ManifestSource, load_source
from coworld_author.resources import resource_folder
from coworld_author.runtimes.engine import ENGINE_ERRORS, connect, engine_address, explain

_FROM = re.compile(r"^\s*FROM\s+(?:--\S+\s+)*(\S+)(?:\s+AS\s+(\S+))?", re.IGNORECASE | re.MULTILINE)
_ANSWER_SECONDS = 30
_NEEDS_THE_ENGINE = "Not looked at, because there is no engine to ask."


@dataclass(frozen=True)
class Diagnosis:
    id: Literal["engine", "architecture", "base-image", "push", "browser", "credential"]
    status: Literal["pass", "warn", "fail", "unchecked"]
    """`fail` stops `build` and `certify --runtime docker`; `warn` holds back only a part of the work."""
    message: str
    remedy: str | None = None


def diagnose(path: Path | None, server: str) -> list[Diagnosis]:
    """`path` is a project, whose base images and settings are then the ones looked at; None tries this folder."""
    try:
        source = load_source(path or Path())
    except UsageError:
        if path:
            raise
        source = None
    return [*_docker(source), _browser(source.project if source else None), _credential(server_address(server))]


def _docker(source: ManifestSource | None) -> list[Diagnosis]:
    try:
        with contextlib.closing(connect()) as api:
            api.timeout = _ANSWER_SECONDS
            version = api.version()
            images = [_base_image(api, name) for name in dict.fromkeys(_base_images(source))]
            platform = _architecture(f"{version['Os']}/{version['Arch']}")
            return [_engine(version["Version"]), platform, *images, _push()]
    except CannotJudgeError as error:
        engine = Diagnosis("engine", "fail", error.message, error.remedy)
    except ENGINE_ERRORS as error:
        engine = Diagnosis("engine", "fail", f"The engine failed: {explain(error)}.", "Restart Docker.")
    unasked = (Diagnosis(name, "unchecked", _NEEDS_THE_ENGINE) for name in ("architecture", "base-image", "push"))
    return [engine, *unasked]


def _push() -> Diagnosis:
    can_push = None
    with contextlib.suppress(OSError, CannotJudgeError):
        can_push = writes_an_index(Commands())
    if can_push is None:
        return Diagnosis("push", "unchecked", "The `docker` command could not save an image to look at.")
    if can_push:
        return Diagnosis("push", "pass", "The engine saves images in the form that the official CLI pushes.")
    return Diagnosis("push", "warn", f"{CANNOT_PUSH} Only `release` pushes.", CANNOT_PUSH_REMEDY)


def _engine(version: str) -> Diagnosis:
    found = f"Docker {version} answers at {engine_address()}"
    if shutil.which("docker") is None:
        message = f"{found}, but the `docker` command, which builds images, is not on PATH."
        return Diagnosis("engine", "fail", message, "Install the Docker command line.")
    return Diagnosis("engine", "pass", f"{found}.")


def _architecture(platform: str) -> Diagnosis:
    if platform == PLATFORM:
        return Diagnosis("architecture", "pass", f"The engine runs {PLATFORM}, as hosted machines do.")
    if not platform.startswith("linux/"):
        return Diagnosis("architecture", "fail", f"The engine runs {platform}.", "Switch Docker to Linux containers.")
    return Diagnosis(
        "architecture",
        "warn",
        f"The engine runs {platform}. Games are {PLATFORM}, so they need emulation, which is slower.",
        "Docker Desktop emulates by itself, and faster with Rosetta turned on. On Linux, install qemu-user-static.",
    )


def _base_images(source: ManifestSource | None) -> list[str]:
    """Those that the project's Dockerfiles start from; with no such project, the one that `new` writes."""
    services = source.compose.services if source and source.compose else ()
    dockerfiles = [Path(service.recipe.context, service.recipe.dockerfile) for service in services if service.recipe]
    named = [name for dockerfile in dockerfiles for name in _starts_from(dockerfile)]
    return named or [name for file in resource_folder("templates").rglob("Dockerfile*") for name in _starts_from(file)]


def _starts_from(dockerfile: Path) -> Iterator[str]:
    stages = {"scratch"}
    with contextlib.suppress(OSError):
        data = dockerfile.read_bytes()
        for name, stage in _FROM.findall(data.decode(json.detect_encoding(data), "replace")):
            if name.lower() not in stages and "$" not in name:
                yield name
            stages.add(stage.lower())


def _base_image(api: docker.APIClient, name: str) -> Diagnosis:
    pull = f"Run `docker pull --platform {PLATFORM} {name}`."
    try:
        details = api.inspect_image(name)
    except APIError:
        return Diagnosis("base-image", "warn", f"{name} is not here, so the first build needs its registry.", pull)
    if (platform := f"{details['Os'] or 'linux'}/{details['Architecture'] or 'amd64'}") != PLATFORM:
        return Diagnosis("base-image", "warn", f"{name} is here for {platform}, not {PLATFORM}.", pull)
    return Diagnosis("base-image", "pass", f"{name} is here.")


def _browser(project: Path | None) -> Diagnosis:
    cost = "Checks that open a page will be unchecked."
    try:
        browser = find_browser(load_settings(project).settings.browser.executable, project)
        answer = subprocess.run(
            [browser, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS
        )
    except CannotJudgeError as error:
        return Diagnosis("browser", "warn", f"{error.message} {cost}", error.remedy)
    except (OSError, subprocess.TimeoutExpired):
        answer = None
    if answer is None or answer.returncode:
        return Diagnosis("browser", "warn", f"{browser} does not start. {cost}", f"Run `{install_command()}`.")
    version = " ".join(answer.stdout.decode(errors="replace").partition(" built on ")[0].split())[:80]
    return Diagnosis("browser", "pass", f"{version or 'A browser'} is at {browser}.")


def _credential(server: str) -> Diagnosis:
    try:
        find_token(server)
    except CannotJudgeError as error:
        return Diagnosis("credential", "warn", f"{error.message} Only `release` and `verify` need one.", error.remedy)
    return Diagnosis("credential", "pass", f"There is a token for {server}; it was not tried.")
