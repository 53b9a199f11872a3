"""A release's folder, and the record in it. What is about to be sent is written first, and its answer after."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coworld_author.errors import UsageError
from coworld_author.evidence.output import CHECKLIST, RELEASE_RECORD, REPORT, TRANSCRIPT, replacing, runs_folder
from coworld_author.hosted.official import OFFICIAL_LOG
from coworld_author.report.release_record import ReleasedPolicy, StepId

CERTIFICATION = "certification"
HOSTED = "hosted"
PREVIOUS = "previous"
REBUILT = "rebuilt"
EARLIER = "earlier"

_ONLY_OURS = (CERTIFICATION, HOSTED, PREVIOUS, REBUILT, OFFICIAL_LOG)


class ReleaseRecord(BaseModel):
    model_config = ConfigDict(extra="allow")

    format: Literal[1] = 1
    name: str
    version: str
    server: str
    ended: dict[StepId, str] = Field(default_factory=dict)
    """When each step last ended well."""
    sources: str | None = None
    """A digest of the project's files, as they were for the build."""
    package: str | None = None
    certified_with: str | None = None
    """A digest of all that decides the local verdict."""
    previous: str | None = None
    previous_id: str | None = None
    previous_gap: str | None = None
    """Why it could not be certified against the last release."""
    uploader: str | None = None
    """A digest of who uploads. It is set just before the upload, so it also says that one may have happened."""
    coworld_id: str | None = None
    adopted: bool = False
    """The upload was found on the platform with no record of it, so its policies may be there too."""
    visibility: str | None = None
    canonical: bool | None = None
    secrets: dict[str, str] = Field(default_factory=dict)
    """A mark of each stored value, keyed with the token so that the value cannot be guessed from it."""
    policies_before: dict[str, list[str]] = Field(default_factory=dict)
    """The versions that each policy's name had just before we uploaded to it."""
    policies: dict[str, ReleasedPolicy] = Field(default_factory=dict)
    requested_with: list[str] = Field(default_factory=list)
    """A digest of each set of options whose episodes have been paid for."""
    requests: list[str] = Field(default_factory=list)

    def save(self, folder: Path) -> None:
        with replacing(folder / RELEASE_RECORD) as partial, partial.open("w", encoding="utf-8") as file:
            file.write(self.model_dump_json(indent=2) + "\n")
            file.flush()
            os.fsync(file.fileno())


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip("-.")


def usual_folder(name: str, version: str, server: str) -> Path:
    """The same command gets the same folder."""
    return runs_folder() / f"release-{file_name(f'{name}-{version}')[:80]}-{digest_of(name, version, server)[:8]}"


def read_record(folder: Path) -> ReleaseRecord | None:
    path = folder / RELEASE_RECORD
    try:
        return ReleaseRecord.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        problem = str(error.strerror)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'the document'}: {first['msg']}"
    raise UsageError(
        f"{path} cannot be read as a release's record ({problem}).",
        "If a newer coworld-author wrote it, upgrade. Otherwise restore it, or choose another --output-dir: "
        "what is on the platform already is found there, and is not sent again.",
    )


def require_room(folder: Path, saved: ReleaseRecord | None, wanted: ReleaseRecord, *, dry_run: bool) -> None:
    if saved is None:
        for name in _ONLY_OURS:
            if os.path.lexists(folder / name):
                message = f"{folder / name} exists, and no record says that a release wrote it."
                raise UsageError(message, "Move it, or choose another --output-dir.")
        return
    # Once the platform has judged an upload, the next version may follow it: that is how a failure is mended.
    is_judged = saved.canonical is not None
    if saved.uploader and (dry_run or not (is_judged or is_same_release(saved, wanted))):
        state = "the" if is_judged else "the unfinished"
        raise UsageError(
            f"{folder} holds {state} release of {saved.name} {saved.version} to {saved.server}.",
            "Choose another --output-dir.",
        )


def is_same_release(one: ReleaseRecord, other: ReleaseRecord) -> bool:
    return (one.name, one.version, one.server) == (other.name, other.version, other.server)


def set_aside(folder: Path, saved: ReleaseRecord) -> Path:
    """Make way for another release. The record goes last, so that a crash on the way leaves no file unowned."""
    (folder / EARLIER).mkdir(exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix=f"{file_name(saved.version)}-", dir=folder / EARLIER))
    for name in (*_ONLY_OURS, REPORT, TRANSCRIPT, CHECKLIST, RELEASE_RECORD):
        if os.path.lexists(folder / name):
            shutil.move(folder / name, aside / name)
    return aside
