"""The frame around `play` and `replay`, which write no report: whatever stops them is an error that names its cause."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from coworld_author.episodes.progress import Progress
from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.run_record import RunRecord
from coworld_author.manifest.source import ManifestSource
from coworld_author.report.record import Exhibit
from coworld_author.settings import SettingsSource
from coworld_author.workflows.interruption import interruptible, uninterrupted
from coworld_author.workflows.preparation import NotPlayableError, Preparation

_BUILD_LOG_LINES = 15


@contextlib.contextmanager
def preparing(
    source: ManifestSource, settings: SettingsSource, folder: Path, progress: Progress
) -> Iterator[Preparation]:
    preparation = Preparation(source, settings, folder, RunRecord(command="play"), progress)
    try:
        with interruptible():
            yield preparation
    except NotPlayableError as error:
        raise _cause(preparation.run) or error from None
    except OSError as error:
        raise CannotJudgeError(f"Cannot write under {folder}: {error.strerror or error}.", "Free some space.") from None
    finally:
        with uninterrupted():
            preparation.close()


def _cause(run: RunRecord) -> CoworldAuthorError | None:
    if run.build and not run.build.ok:
        log = Exhibit(label="Build log", text="\n".join(run.build.log.splitlines()[-_BUILD_LOG_LINES:]))
        return failure(run.build.message, run.build.remedy, [log])
    for image in run.images or ():
        if image.problem:
            message = f"The image {image.reference} cannot be used: {image.problem.rstrip('.')}."
            return failure(message, "Build it again, or correct its name.")
    return None


def failure(message: str, remedy: str, exhibits: Iterable[Exhibit] = ()) -> CoworldAuthorError:
    lines = [message]
    for exhibit in exhibits:
        if exhibit.text:
            lines += [f"  {exhibit.label}:", *(f"    | {line}" for line in exhibit.text.splitlines())]
    return CoworldAuthorError("\n".join(lines), remedy)
