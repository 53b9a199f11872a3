"""A generated project's record of where it came from: the template's version, the answers, and each file's hash."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.version import Version

from coworld_author._version import __version__
from coworld_author.errors import UsageError
from coworld_author.manifest.text import UnreadableError, decode, read_bytes
from coworld_author.scaffold import choices
from coworld_author.scaffold.choices import Choices
from coworld_author.scaffold.installation import REQUIREMENT

LOCK = PurePosixPath(".coworld-author.lock")
_FORMAT = 1
_HASH = re.compile(r"[0-9a-f]{64}")


class NewerLockError(UsageError):
    """The project has a later template than this program knows."""


@dataclass(frozen=True)
class Lock:
    chosen: Choices
    files: Mapping[PurePosixPath, str]
    """The hash of each file as the template had it, which is the base of a later merge."""
    template: str
    """A digest that tells apart templates that were changed between releases. Empty if the files are not all of one."""
    version: str = __version__

    def text(self) -> str:
        chosen = self.chosen
        template = {"version": self.version, "sha256": self.template}
        if chosen.requirement:
            template["requirement"] = chosen.requirement
        document = {
            "format": _FORMAT,
            "template": template,
            "answers": {
                "name": chosen.name,
                "owner": chosen.owner,
                "kind": chosen.kind,
                "player_runtime": chosen.player_runtime,
                "seats": f"{chosen.fewest}-{chosen.most}",
            },
            "files": {str(path): self.files[path] for path in sorted(self.files)},
        }
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def read_lock(folder: Path) -> Lock | None:
    """None if there is none. Raises `UsageError` for one that is damaged or from a later version."""
    file = folder / LOCK
    if not os.path.lexists(file):
        return None
    try:
        source = decode(read_bytes(file, str(file)), str(file))
        if conflict := source.merge_conflict():
            raise conflict
        return _parsed(json.loads(source.text), file)
    except NewerLockError:
        raise
    except UnreadableError as error:
        cause = error.problem.message
    except UsageError as error:
        cause = error.message
    except (ValueError, RecursionError) as error:
        cause = f"{error}."
    raise UsageError(
        f"{file} is damaged. {cause}",
        "Restore it from version control, or delete it: `upgrade` then knows the project by its files.",
    )


def _parsed(document: object, file: Path) -> Lock:
    if (format_ := _field(document, "format", int)) > _FORMAT:
        raise _newer(file, f"format {format_}")
    template, answers, files = (_field(document, key, dict) for key in ("template", "answers", "files"))
    if Version(version := _field(template, "version", str)) > Version(__version__):
        raise _newer(file, f"version {version}")
    requirement = _field(template, "requirement", str) if "requirement" in template else ""
    if requirement and not REQUIREMENT.fullmatch(requirement):
        raise ValueError("`requirement` is not the address of a commit or an archive of coworld-author")
    fewest, most = choices.checked_seats(_field(answers, "seats", str))
    chosen = Choices(
        name=choices.checked_name(_field(answers, "name", str)),
        owner=choices.checked_owner(_field(answers, "owner", str)),
        player_runtime=choices.checked_runtime(_field(answers, "player_runtime", str)),
        fewest=fewest,
        most=most,
        kind=choices.checked_kind(answers.get("kind", choices.DEFAULT_KIND)),
        requirement=requirement,
    )
    for name, saved in files.items():
        # A file that the lock names may be removed, so it must be one of the project's.
        if not name.isprintable() or not {"", ".", "..", ".git"}.isdisjoint(name.split("/")):
            raise ValueError(f"{name!r} is not a path inside the project")
        if not (isinstance(saved, str) and _HASH.fullmatch(saved)):
            raise ValueError(f"The entry for {name} is not a SHA-256 hash")
    if not files:
        raise ValueError("It lists no file")
    hashes = {PurePosixPath(name): saved for name, saved in files.items()}
    return Lock(chosen, hashes, _field(template, "sha256", str), version)


def _field(document: object, key: str, kind: type) -> Any:
    value = document.get(key) if isinstance(document, dict) else None
    if not isinstance(value, kind):
        raise ValueError(f"`{key}` is missing, or is of another type")
    return value


def _newer(file: Path, which: str) -> NewerLockError:
    return NewerLockError(
        f"{file} was written by a later coworld-author ({which}); this is {__version__}.",
        "Install the latest coworld-author. This one would put older plumbing in place of newer.",
    )
