"""Projects of earlier templates, and what the tests of `upgrade` share."""

import shutil
import tarfile
from pathlib import PurePosixPath

from coworld_author.scaffold.template import is_authors
from tests.support.specimen import REPOSITORY

LOCK = ".coworld-author.lock"


def saved_project(folder, name="0.1.0-platform-hosted"):
    """What an earlier `new old-chests --seats 2-3 --owner ada@example.com` wrote."""
    shutil.unpack_archive(
        REPOSITORY / f"tests/formats/project-{name}.tar.gz",
        folder,
        **({"filter": "tar"} if hasattr(tarfile, "tar_filter") else {}),
    )
    return folder / "old-chests"


def contents(project):
    return {str(file.relative_to(project)): file.read_bytes() for file in project.rglob("*") if file.is_file()}


def authors_files(project):
    return {name: data for name, data in contents(project).items() if is_authors(PurePosixPath(name))}


def edit(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), encoding="utf-8")


def actions(done):
    return {change.path: change.action for change in done.changes}
