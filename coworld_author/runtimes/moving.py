"""Takes an image from one engine to another. It goes by its id, so it replaces no name that the other engine has."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import docker
from docker.errors import NotFound

from coworld_author.build.commands import step_seconds
from coworld_author.runtimes.engine import ENGINE_ERRORS, SEE_THE_DOCTOR, explain
from coworld_author.runtimes.interface import MachineError

# Engines with different stores give one image different ids, so it is also tagged with the id that it came by.
_REPOSITORY = "coworld-author-received"
_PART_BYTES = 4 * 2**20


def _tag(image_id: str) -> str:
    return image_id.rpartition(":")[2]


@contextlib.contextmanager
def _blaming_the_engine(doing: str) -> Iterator[None]:
    try:
        yield
    except ENGINE_ERRORS as error:
        raise MachineError(f"Cannot {doing} an image: {explain(error)}.", SEE_THE_DOCTOR) from None


def local_image(api: docker.APIClient, image_id: str) -> str | None:
    for name in (image_id, f"{_REPOSITORY}:{_tag(image_id)}"):
        with _blaming_the_engine("inspect"), contextlib.suppress(NotFound):
            api.inspect_image(name)
            return name
    return None


def export_image(api: docker.APIClient, image_id: str) -> Iterator[bytes]:
    part = bytearray()
    with _blaming_the_engine("read"):
        for chunk in api.get_image(image_id):
            part += chunk
            if len(part) >= _PART_BYTES:
                yield bytes(part)
                part.clear()
    yield bytes(part)


def import_image(api: docker.APIClient, image_id: str, archive: Path) -> None:
    api.timeout = int(step_seconds())  # The engine says nothing until it has unpacked every layer.
    with _blaming_the_engine("load"), archive.open("rb") as data:
        said = " ".join(str(event.get("stream") or event.get("error") or "") for event in api.load_image(data))
        if not (loaded := re.search(r"Loaded image(?: ID)?: (\S+)", said)):
            raise MachineError(f"Cannot load an image: {said.strip()}.", SEE_THE_DOCTOR)
        api.tag(loaded[1], _REPOSITORY, _tag(image_id))
