"""Projects of earlier templates, and a next template to upgrade today's to."""

import shutil
import tarfile
from pathlib import PurePosixPath

from coworld_author import resources
from coworld_author.scaffold.bases import Bases, todays_plumbing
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


def own_template(folder, monkeypatch, files):
    """Ship a copy of the template that has these files too, and return the layer that a test may go on to change."""
    common = shutil.copytree(resources.resource_folder("templates"), folder / "templates") / "game/common"
    monkeypatch.setattr(resources, "_PACKAGE", folder / "package")
    for name, text in files.items():
        (common / name).parent.mkdir(exist_ok=True)
        (common / name).write_text(text)
    Bases().add(list(todays_plumbing()))
    return common
