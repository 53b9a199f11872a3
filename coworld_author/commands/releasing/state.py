"""One run of `release`: what it was asked, what it has learnt, and how far it has come."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from coworld_author.build.commands import Commands
from coworld_author.commands.interruption import run_to_the_end
from coworld_author.commands.releasing.options import ReleaseOptions
from coworld_author.commands.releasing.record import CERTIFICATION, ReleaseRecord
from coworld_author.commands.session import now
from coworld_author.evidence.hosted_shapes import Identity, Release
from coworld_author.evidence.output import PACKAGE
from coworld_author.harness.events import Events
from coworld_author.hosted.catalogue import Login
from coworld_author.hosted.client import Client
from coworld_author.hosted.official import OfficialCli
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import MANIFEST_NAME, ManifestSource
from coworld_author.report.record import Report
from coworld_author.report.release_record import StepId, StepState

_T = TypeVar("_T")


class HaltError(Exception):
    """A step's own report says why the release cannot go on."""

    def __init__(self, report: Report, consequence: str) -> None:
        self.report, self.consequence = report, consequence


@dataclass
class Platform:
    """What a release that is not a dry run has of the platform."""

    login: Login
    cli: OfficialCli
    who: Identity
    versions: list[Release]
    retries_certification: bool = False

    def ask(self, question: Callable[[Client], Awaitable[_T]]) -> _T:
        return run_to_the_end(self.login.ask(question))


@dataclass
class Releasing:
    source: ManifestSource
    manifest: Manifest
    """The template's, and after the build the built one."""
    options: ReleaseOptions
    folder: Path
    record: ReleaseRecord
    events: Events
    commands: Commands = field(default_factory=Commands)
    warnings: list[str] = field(default_factory=list)
    states: dict[StepId, StepState] = field(default_factory=dict)
    current: StepId = "preflight"
    platform: Platform | None = None
    local: Report | None = None
    hosted: Report | None = None

    @property
    def project(self) -> Path:
        folder = self.source.project or self.source.folder
        assert folder
        return folder

    @property
    def package(self) -> Path:
        """Where `certify` keeps a package, so that its folder can be given to a later `--against`."""
        return self.folder / CERTIFICATION / PACKAGE

    @property
    def built_manifest(self) -> Path:
        return self.package / MANIFEST_NAME

    @property
    def title(self) -> str:
        return f"{self.record.name} {self.record.version}"

    def save(self) -> None:
        self.record.save(self.folder)

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    @contextlib.contextmanager
    def step(self, step: StepId) -> Iterator[None]:
        self.current = step
        yield
        if self.states.setdefault(step, "done") == "done":
            self.record.ended[step] = now()
        self.save()
