"""The images: whether they build, can be pulled, and suit the platform."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from coworld_author.analysis.causes import size_text
from coworld_author.evidence.folder import BUNDLED_IMAGE_LIMIT, ImageRecord
from coworld_author.evidence.terms import Capability, Need
from coworld_author.judge.declaration import Case, Judge, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import CERTIFYING, PLAYING, why_nothing
from coworld_author.report.record import Exhibit, Location

_image_check = partial(check, needs={Need.BUILD}, capabilities={Capability.IMAGES})


def _no_concern_of_a_study(case: Case) -> Skip | None:
    is_spared = case.command == "balance" and case.lacks(Capability.IMAGES)
    return Skip("The study used no image.") if is_spared else None


def in_each_image(
    judge: Callable[[ImageRecord, Location | None], Iterable[Outcome]], *, missing_too: bool = False
) -> Judge:
    def judged(case: Case) -> Iterator[Outcome]:
        run = case.run
        if run is None or run.images is None:
            yield why_nothing(case)
            return
        for image in run.images:
            if image.problem and not missing_too:
                yield Unchecked(f"{image.reference} could not be had.")
            else:
                location = case.source.locate(*image.used_at[0]) if image.used_at[0] else None
                yield from list(judge(image, location)) or [Seen()]

    return judged


@check(
    "image.builds",
    "The project builds",
    why="A template has to become images, a viewer bundle and a manifest before anything can be played.",
    fix="Mend the step that the log shows, then run `coworld-author build`.",
    commands=PLAYING,
    needs={Need.BUILD},
    stops="play",
)
def builds(case: Case) -> Iterator[Outcome]:
    run = case.run
    if case.source.manifest and not case.source.is_template and not (run and run.build):
        yield Skip("The manifest is already built.")
    elif run is None or run.build is None:
        yield why_nothing(case)
    elif not run.build.ok:
        yield fail(run.build.message, run.build.remedy, exhibits=[Exhibit(label="Build log", text=run.build.log)])
    else:
        yield _no_concern_of_a_study(case) or case.lacks(Capability.IMAGES) or Seen()


def _reachable(image: ImageRecord, location: Location | None) -> Iterator[Outcome]:
    if image.registry_unreachable:
        yield Unchecked(f"{image.reference} could not be had: {image.problem}")
    elif image.problem:
        message = f"The image {image.reference} cannot be used: {image.problem.rstrip('.')}."
        yield fail(message, location=location, official_refuses=True)


_image_check(
    "image.reachable",
    "Every image is here or can be pulled",
    why="Certification and upload need the image of every role, whether or not the fixture starts it.",
    fix="Build the project again, or correct the image's name.",
    commands=PLAYING,
    unless=_no_concern_of_a_study,
    step="images-reachable",
    stops="play",
)(in_each_image(_reachable, missing_too=True))


@_image_check(
    "image.platform",
    "Images are linux/amd64",
    why="The platform runs nothing else, and a build on Apple Silicon makes arm64 unless told otherwise.",
    fix="Set `platform: linux/amd64` on the Compose service, or build with `--platform linux/amd64`.",
    commands=PLAYING,
    step="images-reachable",
)
@in_each_image
def platform(image: ImageRecord, location: Location | None) -> Iterator[Outcome]:
    if "" in image.platform.split("/"):  # The containerd store leaves them out for an image of another platform.
        yield Unchecked(f"The engine does not say which platform {image.reference} is for.")
    elif image.platform != "linux/amd64":
        yield fail(f"The image {image.reference} is {image.platform}.", location=location, official_refuses=True)


@_image_check(
    "image.user",
    "The game's image runs as root, as the official runner needs",
    why="The official runner mounts a folder that only its owner can read, so a game that is not root cannot read its "
    "config there. Hosted play is not affected, but upload repeats that run.",
    fix="Remove `USER` from the game's image; the game can still drop privileges once it has opened its files.",
    commands=CERTIFYING,
    step="smoke-episode",
)
@in_each_image
def user(image: ImageRecord, location: Location | None) -> Iterator[Outcome]:
    if image.used_at[0][:1] == ["game"] and image.user.partition(":")[0] not in ("", "root", "0"):
        yield warn(
            f"The game runs as user {image.user}. That is sound, but the official certify and upload will refuse it.",
            location=location,
            official_refuses=True,
        )


@_image_check(
    "image.size",
    "Bundled player images are within the upload limit",
    why="The platform takes at most 512 MiB for a bundled player's image. It is measured here as upload compresses it.",
    fix="Give the player a Compose service and a smaller image of its own.",
    needs={Need.PACKED_SIZE},
)
@in_each_image
def size(image: ImageRecord, location: Location | None) -> Iterator[Outcome]:
    if not image.is_large_player_image:
        return
    if image.packed_size is None:
        yield Unchecked(f"The compressed size of {image.reference} was not measured.")
    elif image.packed_size > BUNDLED_IMAGE_LIMIT:
        message = f"The player image {image.reference} is {size_text(image.size)}, and past 512 MiB even compressed."
        yield fail(message, location=location)
    else:
        yield Seen(f"{image.reference} is {size_text(image.size)}, and {size_text(image.packed_size)} compressed.")
