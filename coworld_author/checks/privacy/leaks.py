"""Judges where tokens, secrets, the seed and the seats' own output were sighted."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Skip, as_warning, check, fail, warn
from coworld_author.checks.image import in_each_image
from coworld_author.checks.played import REHEARSING, first_of, in_each
from coworld_author.evidence.credentials import credential_in_text
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, seat_frames
from coworld_author.evidence.episode_record import Sighting, Surface
from coworld_author.evidence.run_record import ImageRecord
from coworld_author.evidence.topics import is_small_talk
from coworld_author.report.record import Exhibit, Finding, Location

_PLACES: dict[Surface, str] = {
    "seat": "in a frame to a seat",
    "global": "on /global, which needs no token",
    "page": "in a page",
    "game-log": "in the game's log",
    "seat-log": "in a player's log",
    "results": "in the results",
    "replay": "in the replay",
}
_LIVE: tuple[Surface, ...] = ("seat", "global", "page")


def _sightings(episode: Episode, value: str) -> list[Sighting]:
    """A seat may see what is its own."""
    found = [sighting for sighting in episode.record.sightings if sighting.value == value]
    return [sighting for sighting in found if sighting.owner is None or sighting.owner != sighting.viewer]


def _finding(episode: Episode, subject: str, sighting: Sighting, remedy: str = "") -> Finding:
    place = "in a frame to another seat" if sighting.surface == "seat" and sighting.owner is not None else None
    return fail(
        f"{subject} is {place or _PLACES[sighting.surface]}.",
        remedy,
        episode=episode.name,
        slot=sighting.viewer,
        exhibits=[Exhibit(label="Where it was seen", text=sighting.excerpt)],
    )


@check(
    "privacy.tokens",
    "Tokens stay with their seats",
    why="A token opens its seat. Players can reach /global, and anyone who can see an episode can read its log.",
    fix="Take `tokens` out of the config before any of it is sent, logged or saved.",
    commands=("certify", "run"),
    needs=("smoke", "ordinary"),
)
@in_each()
def tokens(case: Case, episode: Episode) -> Iterator[Outcome]:
    for sighting in _sightings(episode, "token"):
        in_a_url = sighting.surface == "game-log" and "token=" in sighting.excerpt
        remedy = "Turn the server's access log off, or leave the query out of it." * in_a_url
        finding = _finding(episode, "A seat's token", sighting, remedy)
        yield finding if sighting.surface in _LIVE else as_warning(finding)
    if episode.record.ending == "finished":
        yield Seen()


@check(
    "privacy.secrets",
    "Secret values are not shown or logged",
    why="The game log, the results and the replay are not private, and a signed URL is as good as its secret.",
    fix="Never print or send a secret, or the environment that holds it. Replace any that has been published.",
    commands=("certify", "run"),
    needs=("smoke", "ordinary"),
)
@in_each()
def secrets(case: Case, episode: Episode) -> Iterator[Outcome]:
    for sighting in _sightings(episode, "secret"):
        finding = _finding(episode, f"The {sighting.label}", sighting)
        # Only its owner reads a player's log.
        yield as_warning(finding) if sighting.surface == "seat-log" else finding
    if kind := credential_in_text(episode.game_log()):
        yield warn(f"The game's log holds what looks like {kind}.", episode=episode.name)
    if episode.record.ending == "finished":
        yield Seen() if "secret" in episode.record.watched else Skip("The game and its players were given no secret.")


@check(
    "privacy.seed",
    "The seed is not shown during play",
    why="With the seed and the game's source, a player can work out every hidden card and every later roll.",
    fix="Keep the seed out of frames and pages until the game is over. The replay may record it.",
    commands=REHEARSING,
    needs=("seeded", "doors"),
)
def seed(case: Case) -> Iterator[Outcome]:
    yield from _seed_in_play(case)
    # Only this episode loads the pages with the seed planted.
    if doors := first_of(case, "doors"):
        on_pages = (sighting for sighting in _sightings(doors, "seed") if sighting.surface == "page")
        yield from (as_warning(_finding(doors, "Before play begins, the seed", sighting)) for sighting in on_pages)


@in_each("seeded", "reseeded")
def _seed_in_play(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if "seed" not in record.watched:
        yield Skip("The schema allows only seeds too small to be told from other numbers.")
    elif record.ending == "finished":
        actions = [seat.traffic.last_sent_at for seat in record.seats if seat.traffic and seat.traffic.last_sent_at]
        over_at = max(actions, default=(record.ended_at or 0) - 0.5)
        for sighting in _sightings(episode, "seed"):
            if (
                sighting.surface in _LIVE
                and (sighting.at or 0) < over_at
                and not _is_in_the_last_frame(episode, sighting)
            ):
                yield as_warning(_finding(episode, "While seats still act, the seed", sighting))
        yield Seen()


def _is_in_the_last_frame(episode: Episode, sighting: Sighting) -> bool:
    """A seat may answer the frame that ends the game, or its last action may cross that frame."""
    slot, at = sighting.viewer, sighting.at or 0
    traffic = episode.record.spectator if slot is None else episode.record.seats[slot].traffic
    if (
        traffic is None
        or traffic.capped
        or all((seat.traffic.first_sent_at or at) >= at for seat in episode.record.seats if seat.traffic)
    ):
        return False
    frames = episode.frames(GLOBAL_FRAMES if slot is None else seat_frames(slot))
    return sum(frame.sender == "game" and frame.at >= at and not is_small_talk(frame.data) for frame in frames) <= 1


@check(
    "privacy.seat-output",
    "A seat's output reaches only its own log",
    why="What a player prints is its owner's, and may hold its prompts or its strategy.",
    fix="Send each player's stdout and stderr to its log_uri alone; do not let it inherit the game's.",
    commands=("certify", "run"),
    needs=("smoke",),
)
@in_each(runtime="game-hosted")
def seat_output(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending == "finished":
        # The game may have written the same line to both places on purpose.
        for sighting in _sightings(episode, "seat-output"):
            yield as_warning(_finding(episode, "A line of a seat's private log", sighting))
        yield Seen() if "seat-output" in episode.record.watched else Skip("No seat printed a line to search for.")


@check(
    "privacy.image",
    "Images hold no credential",
    why="Uploaded images are published, with their settings and the commands that built each layer.",
    fix="Replace the credential. Pass build secrets with a secret mount, and run-time ones as secret:// values.",
    commands=REHEARSING,
    needs=("history",),
)
@in_each_image
def image(record: ImageRecord, location: Location | None) -> Iterator[Outcome]:
    for place in record.credentials:
        yield warn(f"The image {record.reference} seems to hold a credential: {place}.", location=location)
