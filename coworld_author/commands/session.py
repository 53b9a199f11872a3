"""The frame around every command that collects evidence: whatever stops the work, the run is cleared up and told."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from coworld_author.build.stock import ImageHold
from coworld_author.commands.interruption import interruptible, uninterrupted
from coworld_author.commands.preparation import Preparation
from coworld_author.commands.reporting import disk_trouble, note_what_is_judged, report_on, write_outputs
from coworld_author.defaults import DEFAULT_TIMEOUT_SECONDS
from coworld_author.errors import CannotJudgeError, CoworldAuthorError, NotPlayableError
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.masking import mask_files, mask_record, mask_records
from coworld_author.evidence.output import OutputFolder
from coworld_author.evidence.recorders import Watchlist
from coworld_author.evidence.terms import INTERRUPTED
from coworld_author.harness.environment import local_secret_uris, secret_watchlist
from coworld_author.harness.events import Cancelled, Ended, Event, Events, Listener
from coworld_author.harness.scenario import RunContext
from coworld_author.harness.scheduler import Batch, Scheduler
from coworld_author.harness.sidecar.address import key_kept_back
from coworld_author.judge.declaration import Case, Command
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import printable
from coworld_author.profile import resolve_profile
from coworld_author.report.record import Exhibit, Report
from coworld_author.scenarios.retries import next_retry

if TYPE_CHECKING:
    from coworld_author.commands.early_findings import EarlyFindings
    from coworld_author.harness.sidecar.real_model import RealModel

_BUILD_LOG_LINES = 15
_CLEARING_UP_SECONDS = 60


class Session:
    """Make one, work inside `collecting`, and end with `conclude`, or with `close_or_raise` if there is no report."""

    def __init__(
        self,
        command: Command,
        source: ManifestSource,
        settings: SettingsSource,
        output: OutputFolder,
        progress: Listener | None,
        invocation: Sequence[str] = (),
        model: "RealModel | None" = None,
    ) -> None:
        self._model, self._address = model, model.endpoint.address if model and model.endpoint else None
        self._command, self._began, self.output, self.events = command, time.monotonic(), output, Events(progress)
        self._stopped_by: BaseException | None = None
        self._images = ImageHold()
        self._secrets = Watchlist()
        self._early: EarlyFindings | None = None
        # First, so that the browser is never given a replay that shows a secret.
        self.events.listeners.insert(0, self.mask_when_ended)
        self.run = RunRecord(
            command=command,
            invocation=[printable(part) for part in invocation],
            started=now(),
            settings=settings.settings.model_dump(mode="json", by_alias=True, exclude_unset=True),
        )
        self.evidence = Evidence(output.path, self.run)
        self.preparation = Preparation(source, settings, output.path, self.run, self.events)
        self.take_manifest(source)

    def take_manifest(self, source: ManifestSource) -> None:
        """`verify` learns its manifest only from the platform."""
        self.preparation.source = source
        self.profile = resolve_profile(source.manifest, self.preparation.settings_source.settings.game)
        self.run.profile = asdict(self.profile)

    @property
    def case(self) -> Case:
        ready = self.preparation
        return Case(self._command, ready.source, ready.settings_source, ready.built, self.evidence)

    def tell_findings_early(self, selection: Selection, secret_env: Mapping[str, str] | None) -> None:
        """Those of the manifest now, and the others during `play`."""
        from coworld_author.commands.early_findings import EarlyFindings

        self._early = EarlyFindings(selection, self.events)
        self._early.before_the_build(self.case, secret_watchlist(secret_env or {}))

    def context(
        self,
        timeout: float,
        secret_env: Mapping[str, str] | None,
        *,
        starts_game: bool = True,
        seat_secrets: Mapping[str, str] | None = None,
    ) -> RunContext:
        """Only once the project has been prepared."""
        built, runtime = self.preparation.built, self.preparation.runtime
        assert built and built.manifest and runtime
        self.run.timeout_seconds = timeout
        self._images.narrow_to(image.reference for image in self.run.images or ())
        uris = local_secret_uris(built.manifest) if starts_game else {}
        self._secrets = secret_watchlist({**(secret_env or {}), **(seat_secrets or {}), **uris})
        capabilities = set(runtime.capabilities)
        settings = self.preparation.settings_source.settings
        key = self._address.key if self._address else None
        return RunContext(
            built.manifest,
            self.profile,
            runtime,
            capabilities,
            timeout,
            uris,
            {name: value for name, value in (secret_env or {}).items() if value.strip() != key or not key},
            seat_secrets=seat_secrets or {},
            network=settings.network,
            model=settings.model,
            real_model=self._model,
        )

    async def play(self, context: RunContext, batch: Batch, jobs: int) -> None:
        if self._early:
            self._early.before_play(self.case, self._secrets)
            batch = replace(batch, on_planned=self._early.follow(self.case, batch))
        try:
            await Scheduler(context, self.output, self.evidence, self.events, jobs, next_retry).play(batch)
        finally:
            await self.settle_model()

    async def settle_model(self) -> None:
        if self._model:
            await self._model.settle()
            self.run.model_use = self._model.use
            # The episode that made the call may have ended before the endpoint failed.
            if error := self._model.failure:
                self.run.obstacle = self.run.obstacle or printable(error.with_remedy)

    def mask_when_ended(self, event: Event) -> None:
        match event:
            case Ended(episode) | Cancelled(set_aside=Episode() as episode) if self._secrets.kinds:
                mask_files(episode, self._secrets)

    def _mask_evidence(self) -> None:
        """An episode that cannot be masked is not judged, because its findings could quote a secret."""
        if not self._secrets.kinds:
            return
        masked = []
        for episode in self.evidence.attempts:
            try:
                mask_files(episode, self._secrets)
                mask_records(episode, self._secrets)
            except OSError as error:
                self.run.obstacle = self.run.obstacle or disk_trouble(error)
            else:
                masked.append(Episode(episode.folder, episode.record))  # Without what was read before the masking.
        self.evidence.attempts[:] = masked
        mask_record(self.run, self._secrets)

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """A fault of the project or of this machine, or an interruption, ends the block and is noted."""
        try:
            with interruptible(), key_kept_back(self._address):
                yield
        except (NotPlayableError, KeyboardInterrupt, CannotJudgeError, OSError) as error:
            self._stopped_by = error
            if isinstance(error, NotPlayableError):
                self.run.not_played = str(error)
            elif isinstance(error, CannotJudgeError):
                self.run.obstacle = printable(error.with_remedy)
            else:
                self.run.obstacle = disk_trouble(error) if isinstance(error, OSError) else INTERRUPTED
        except BaseException:
            self._close()
            raise

    def _close(self) -> None:
        with self._clearing_up():
            self._mask_evidence()

    @contextlib.contextmanager
    def _clearing_up(self) -> Iterator[None]:
        """Stop the programs beside the block. What a frozen engine does not remove in time is left to `clean`."""
        if self._early:
            self._early.close()
        stopping = threading.Thread(target=self.preparation.close, daemon=True)
        with self.output, contextlib.closing(self._images), uninterrupted():
            stopping.start()
            try:
                yield
            finally:
                stopping.join(_CLEARING_UP_SECONDS)

    def conclude(self, selection: Selection, *, write: bool = True) -> Report:
        """Clear up, judge the evidence, and write the report and the transcript."""
        with self._clearing_up():
            self.run.seconds = round(time.monotonic() - self._began, 2)
            self._mask_evidence()
            self.run.episodes = [episode.name for episode in self.evidence.attempts]
            note_what_is_judged(self.case, selection)
            report = report_on(self.case, selection)
            if self._secrets.kinds:
                mask_record(report, self._secrets)
            if self._early:
                self._early.withdraw_what_is_not_in(report)
            if write:
                write_outputs(report, self.evidence)
            else:
                report.output_dir = None
            return report

    def close_or_raise(self) -> None:
        """Clear up, and raise whatever stopped the work as an error that names its cause."""
        self._close()
        run, error = self.run, self._stopped_by
        if run.build and not run.build.ok:
            log = Exhibit(label="Build log", text="\n".join(run.build.log.splitlines()[-_BUILD_LOG_LINES:]))
            raise failure(run.build.message, run.build.remedy, [log])
        for image in run.images or ():
            if image.problem and run.not_played:
                message = f"The image {image.reference} cannot be used: {image.problem.rstrip('.')}."
                raise failure(message, "Build it again, or correct its name.")
        if isinstance(error, CoworldAuthorError):
            error.message = self._secrets.redact_text(error.message)
            error.args = (error.message,)
        if error and not isinstance(error, OSError):
            raise error
        if run.obstacle:
            raise CannotJudgeError(run.obstacle)


def output_for(source: ManifestSource, folder: str | os.PathLike[str] | None, *, resume: bool = False) -> OutputFolder:
    """Without `resume`, opening it clears the last run's evidence, so wrong arguments are refused first."""
    label = source.manifest.game.name if source.manifest else "manifest"
    return OutputFolder(Path(folder) if folder else None, label, resume=resume)


def command_line(*start: str, **options: object) -> list[str]:
    """A command with its options as flags. None and False are left out, and a list repeats its flag."""
    parts = ["coworld-author", *start]
    for name, given in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                parts.append(flag)
            elif value is not None and value is not False:
                parts += [flag, f"{value:g}" if isinstance(value, float) else str(value)]
    return parts


def playing_flags(runtime: str, timeout_seconds: float, secret_env: Mapping[str, str] | None) -> dict[str, object]:
    """For `command_line`: those that differ from their defaults, and of a secret only its name."""
    return {
        "runtime": None if runtime == "auto" else runtime,
        "timeout_seconds": None if timeout_seconds == DEFAULT_TIMEOUT_SECONDS else timeout_seconds,
        "secret_env": list(secret_env or ()),
    }


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def failure(message: str, remedy: str, exhibits: Iterable[Exhibit] = ()) -> CoworldAuthorError:
    lines = [message]
    for exhibit in exhibits:
        if exhibit.text:
            lines += [f"  {exhibit.label}:", *(f"    | {line}" for line in exhibit.text.splitlines())]
    return CoworldAuthorError("\n".join(lines), remedy)
