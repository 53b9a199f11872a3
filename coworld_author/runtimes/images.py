"""Looks at the images that a manifest names."""

import contextlib
import re
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import docker
from docker.errors import APIError, DockerException, NotFound

from coworld_author.build.commands import step_seconds
from coworld_author.defaults import BUILD_SECONDS_VARIABLE
from coworld_author.errors import CannotJudgeError, NotPlayableError
from coworld_author.evidence.cache import cache_folder
from coworld_author.evidence.credentials import credential_in_assignment, credential_in_text
from coworld_author.evidence.folder import BUNDLED_IMAGE_LIMIT, ImageRecord, Pointer, RunRecord
from coworld_author.evidence.output import write_atomically
from coworld_author.evidence.terms import Need
from coworld_author.runtimes.engine import ENGINE_ERRORS, SEE_THE_DOCTOR, explain
from coworld_author.runtimes.interface import MachineError

_T = TypeVar("_T")
_UNPUBLISHED_ID = re.compile(r"img_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_REGISTRY_SAID_NO = ("not found", "denied", "manifest unknown", "does not exist", "no matching manifest")
_LOCAL_BUILD_TAG = re.compile(r"[^/]+:coworld-[0-9a-f]{12}")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([A-Za-z_]\w*)=("[^"]*"|'[^']*'|\S+)""")


def examine_images(
    api: docker.APIClient,
    run: RunRecord,
    uses: Mapping[str, list[Pointer]],
    needs: frozenset[Need],
    say: Callable[[str], None],
) -> None:
    run.images = [_examine(api, name, used, history=Need.HISTORY in needs) for name, used in uses.items()]
    for image in run.images:
        plays = any(pointer[:1] in ([], ["game"], ["player"]) for pointer in image.used_at)
        if image.registry_unreachable and plays:
            remedy = "Check this machine's connection to the registry, or build the project."
            if not image.used_at[0]:
                remedy = "Check its name with `docker image ls`, or this machine's connection to the registry."
            raise CannotJudgeError(f"The image {image.reference} cannot be had: {image.problem}", remedy)
        if image.problem and plays:
            raise NotPlayableError("Nothing was played, because an image is missing.")
        if Need.PACKED_SIZE in needs and image.is_large_player_image:
            say(f"Measuring the compressed size of {image.reference}")
            image.packed_size = _packed_size(api, image.id, BUNDLED_IMAGE_LIMIT)


def _examine(api: docker.APIClient, reference: str, used_at: list[Pointer], *, history: bool) -> ImageRecord:
    """Describe an image, pulling it first when it is not here."""
    record = ImageRecord(reference=reference, used_at=used_at)
    if _UNPUBLISHED_ID.fullmatch(reference):
        record.problem = "it is a platform image id that has not been published to a registry yet"
        return record
    try:
        details = _inspect_or_pull(api, record)
        if details is not None:
            config = details.get("Config") or {}
            record.id, record.size, record.user = details["Id"], details["Size"], config.get("User") or ""
            record.platform = f"{details['Os']}/{details['Architecture']}"
            if history:
                layers = _history(api, record)
                record.credentials = list(dict.fromkeys(_credentials(config, layers)))
    except ENGINE_ERRORS as error:
        raise MachineError(f"Cannot inspect {reference}: {explain(error)}.", SEE_THE_DOCTOR) from None
    return record


def _history(api: docker.APIClient, record: ImageRecord) -> list[dict[str, Any]]:
    """The containerd store fails here for an image whose layers it has not unpacked, though the image runs."""
    try:
        return list(api.history(record.reference) or ())
    except ENGINE_ERRORS as error:
        record.history_problem = explain(error)
        return []


def _in_time(work: Callable[[], _T], doing: str) -> _T:
    """The SDK puts no limit on a stream, so it is read in a thread that can be left behind."""
    seconds, outcome = step_seconds(), Future[_T]()

    def settle() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    if not wait([outcome], seconds).done:
        remedy = f"Restart Docker. If it is only slow, raise {BUILD_SECONDS_VARIABLE}."
        raise MachineError(f"The engine did not finish {doing} within {seconds:g} s.", remedy)
    return outcome.result()


def _packed_size(api: docker.APIClient, image_id: str, enough: int) -> int:
    """Compress an image as upload does, stopping past `enough` bytes. Slow, so the answer is kept by image id."""
    known = cache_folder() / "packed-sizes" / image_id.replace(":", "-")
    with contextlib.suppress(OSError, ValueError):
        return int(known.read_text())
    try:
        size = _in_time(lambda: _compressed_size(api.get_image(image_id), enough), f"reading {image_id}")
    except ENGINE_ERRORS as error:
        raise MachineError(f"Cannot read the image {image_id}: {explain(error)}.", SEE_THE_DOCTOR) from None
    with contextlib.suppress(OSError):
        known.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(known, str(size).encode())
    return size


def _compressed_size(chunks: Iterable[bytes], enough: int) -> int:
    compressor, size = zlib.compressobj(1), 0
    for chunk in chunks:
        size += len(compressor.compress(chunk))
        if size > enough:
            break
    return size + len(compressor.flush())


def _pull(api: docker.APIClient, reference: str) -> str | None:
    """Return the reason if it fails."""
    try:
        events = api.pull(reference, platform="linux/amd64", stream=True, decode=True)
        return next((event["error"] for event in events if "error" in event), None)
    except DockerException as error:
        return explain(error)


def _inspect_or_pull(api: docker.APIClient, record: ImageRecord) -> dict[str, Any] | None:
    try:
        return dict(api.inspect_image(record.reference))
    except NotFound:
        pass
    except APIError as error:
        if error.status_code != 400 and "invalid reference" not in explain(error):
            raise
        record.problem = explain(error)
        return None
    if _LOCAL_BUILD_TAG.fullmatch(record.reference):
        record.problem = "this build of it is no longer on this machine"
        return None
    refusal = _in_time(lambda: _pull(api, record.reference), f"pulling {record.reference}")
    if refusal is None:
        return dict(api.inspect_image(record.reference))
    record.problem = f"it is not on this machine, and pulling it failed: {refusal}"
    record.registry_unreachable = not any(sign in refusal.lower() for sign in _REGISTRY_SAID_NO)
    return None


def _credentials(config: dict[str, Any], history: list[dict[str, Any]]) -> Iterator[str]:
    settings = dict(entry.partition("=")[::2] for entry in config.get("Env") or []) | (config.get("Labels") or {})
    named = {name for name, value in settings.items() if credential_in_assignment(name, value)}
    yield from (f"the image setting {name}" for name in sorted(named))
    for layer in history:
        step = layer.get("CreatedBy") or ""
        names = [
            name for name, value in _ASSIGNMENT.findall(step) if credential_in_assignment(name, value.strip("'\""))
        ]
        yield from (f"{name} in the layer history" for name in names if name not in named)
        if not names and (kind := credential_in_text(step)):
            yield f"{kind} in the layer history"
