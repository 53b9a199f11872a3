"""The build, from a template to a folder that `coworld certify` and upload accept."""

import copy
import json
import re
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from coworld_author.build.commands import Commands, stopping_on_signals
from coworld_author.build.contents import require_hook, stage_contents
from coworld_author.build.errors import BuildError, refusal
from coworld_author.build.images import ImageMaker, require_engine, resolved_by_compose
from coworld_author.build.output import publish, staging_area
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.manifest.base import JsonPath, set_at
from coworld_author.manifest.compose import Service
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import MANIFEST_NAME, ManifestSource
from coworld_author.manifest.template import match_images
from coworld_author.manifest.text import printable

DEFAULT_VERSION = "0.0.0.dev0"
"""Below every real release, so a trial build that gets uploaded cannot pass for the newest."""
_LARGEST_INDENTED = 2 * 2**20
"""With a line for each cell, a map takes eight times the room, and could pass the size that we read."""
_SOURCE = re.compile(r"https?://github\.com/(?P<repository>[^/]+/[^/]+)/(?:tree|blob)/(?P<rest>[^?#]+)")
_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?github\.com[:/](?P<repository>[^/]+/[^/]+?)(?:\.git)?/?")
_COMMIT = re.compile(r"[0-9a-f]{40}")


def build_project(
    source: ManifestSource,
    destination: Path,
    *,
    version: str | None,
    with_images: bool = True,
    progress: Callable[[str], None],
    stop: threading.Event | None = None,
    takes_built: bool = False,
) -> Path:
    """Build a template into `destination`, and return the path of the built manifest.

    With `takes_built`, a manifest that is built already is copied, with its version set and its images pinned.

    Without images, Docker is not needed and placeholders become their services' image names. `progress` may be called
    from other threads. On the main thread, SIGINT and SIGTERM end the child processes and then take their usual
    course. From another thread, pass a fresh `stop` and set it: the build then raises `commands.Stopped`. A failed
    image build sets it too.
    """
    manifest, project = _buildable(source, destination, takes_built)
    version = checked_version(version if version is not None else manifest.game.version or DEFAULT_VERSION)
    commands = Commands(stop or threading.Event())
    try:
        with stopping_on_signals(commands.stop):
            if source.is_template:
                require_hook(manifest, project)
            changes = _image_changes(source, manifest, with_images, commands, progress)
            urls = {(*path, "source_url"): role.source_url for path, role in manifest.roles() if role.source_url}
            pinned = pinned_source_urls(urls.values(), project, commands)
            changes |= {path: pinned[url] for path, url in urls.items() if url in pinned}
            # Staged only now, so that the staging folder is never part of a build context.
            with staging_area(destination.resolve(), commands) as staging:
                outputs = stage_contents(
                    manifest, project, staging, commands, progress, is_built=not source.is_template
                )
                (staging / MANIFEST_NAME).write_bytes(_built_manifest(source.document, version, changes))
                commands.check_stop()
                if aside := publish(staging, destination.resolve(), outputs):
                    progress(f"Files that were in the way, and that no build of ours wrote, are now in {aside}")
    except OSError as error:
        raise CannotJudgeError(
            f"The build into {destination} stopped: {printable(str(error))}",
            "Check that the disk has room and that you may read and write that path.",
        ) from error
    return destination / MANIFEST_NAME


def _buildable(source: ManifestSource, destination: Path, takes_built: bool) -> tuple[Manifest, Path]:
    if source.manifest is None:
        raise refusal(f"{source.name} cannot be built.", source.problems)
    if not (source.is_template or takes_built) or source.folder is None:
        raise UsageError(
            f"{source.name} is not a template in a project folder, so there is nothing to build.",
            "Give the project's folder. A template has no game.version, and names its images as {{SERVICE_IMAGE}}.",
        )
    project = source.folder.resolve()
    if project.is_relative_to(destination.resolve()):
        raise UsageError(f"Building into {destination} would overwrite the project.", "Build into a folder of its own.")
    return source.manifest, project


def checked_version(version: str) -> str:
    try:
        Version(version)
    except ValueError:
        raise UsageError(f"{version!r} is not a PEP 440 version.", "Give one such as 1.2.0.") from None
    return version


def _image_changes(
    source: ManifestSource, manifest: Manifest, with_images: bool, commands: Commands, progress: Callable[[str], None]
) -> dict[JsonPath, str]:
    compose = source.compose if source.is_template else None
    if compose and compose.borrows and with_images:
        compose = resolved_by_compose(compose, commands)
    matched = match_images(source, manifest, compose)
    if compose is None and matched.unmatched:
        raise BuildError(
            f"{source.name} has image placeholders, but there is no compose.yaml beside it.",
            "Write one with a service for each: {{MY_GAME_IMAGE}} is the `image` of the service `my-game`.",
        )
    problems = [*matched.problems, *matched.unmatched, *(matched.unset_variables if with_images else ())]
    if problems:
        raise refusal(f"{source.name} cannot be built.", problems)
    services = dict(matched.services)
    if not with_images:
        return {path: service.image for path, service in services.items()}
    for name, task in manifest.game.task_environments.items():
        # Anything else is a digest, or the id of an image that is already on the platform.
        if compose and (service := compose.service_for(task.image)):
            services["game", "task_environments", name, "image"] = service
    for path, image in manifest.images():
        services.setdefault(path, Service(image, image, recipe=None))
    require_engine(commands)
    references = ImageMaker(compose.path if compose else None, commands, progress).make(services.values())
    return {path: references[service] for path, service in services.items()}


def _built_manifest(template: Any, version: str, changes: dict[JsonPath, str]) -> bytes:
    """The author's own document, not a dump of the model, so that a diff against the template shows only the build."""
    document = copy.deepcopy(template)
    for path, value in changes.items():
        set_at(document, path, value)
    document["game"] = {"name": None, "version": None} | document["game"] | {"version": version}
    # ASCII, because the official tool reads the file in the locale's encoding.
    text = json.dumps(document, indent=2)
    if len(text) > _LARGEST_INDENTED:
        text = json.dumps(document, separators=(",", ":"))
    return (text + "\n").encode("ascii")


def pinned_source_urls(urls: Iterable[str], project: Path, commands: Commands) -> dict[str, str]:
    """Map each URL that names a branch of the project's own `origin` to the same URL at a commit."""
    sources = [source for url in set(urls) if (source := _SOURCE.match(url)) and not _COMMIT.match(source["rest"])]
    if not sources:
        return {}
    git = partial(commands.git, project)
    origin = _REMOTE.fullmatch(git("remote", "get-url", "origin") or "")
    head = git("rev-parse", "--verify", "HEAD") if origin else None
    if origin is None or head is None:
        return {}
    listing = git("for-each-ref", "--format=%(refname:strip=3) %(objectname)", "refs/remotes/origin") or ""
    branches = dict(line.split(" ") for line in listing.splitlines())
    pinned = {}
    for source in sources:
        if source["repository"].lower() != origin["repository"].lower():
            continue
        # A branch's name may hold slashes, so only git can tell where it ends and the path begins.
        rest = source["rest"]
        branch = next((name for name in branches if f"{rest}/".startswith(f"{name}/")), rest.partition("/")[0])
        tip = branches.get(branch)
        # HEAD is what is being built, unless the URL names a branch that HEAD does not contain.
        commit = head if tip is None or git("merge-base", "--is-ancestor", tip, head) is not None else tip
        url, start = source.string, source.start("rest")
        pinned[url] = url[:start] + commit + url[start + len(branch) :]
    return pinned
