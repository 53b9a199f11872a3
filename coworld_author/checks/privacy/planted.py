"""Where the values that we planted turn up: tokens, credentials, the seed and a seat's output."""

from collections.abc import Iterator

from coworld_author.analysis import exposure
from coworld_author.checks.image import in_each_image
from coworld_author.evidence.credentials import credential_in_text
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Sighting, Surface
from coworld_author.evidence.folder import ImageRecord
from coworld_author.evidence.terms import Capability, Ending, Kind, Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Episodes, EveryEpisode, EveryLeak, Together, episodes_of, first_of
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


def _unseen(case: Case, episode: Episode, planted: str, *kinds: Kind) -> Unchecked | None:
    """Finding nothing shows nothing on a surface that no episode let us watch."""
    reason = exposure.unwatched(episode, game_hosted=case.game_hosted)
    if reason is None:
        return None
    for other in episodes_of(case, *kinds)[0]:
        searched = other.record.ending == Ending.FINISHED and planted in other.record.watched
        if searched and exposure.unwatched(other, game_hosted=case.game_hosted) is None:
            return None
    return Unchecked(reason)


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
    on=EveryLeak(Kind.SMOKE, Kind.ORDINARY),
)
def tokens(case: Case, episode: Episode) -> Iterator[Outcome]:
    for sighting in _sightings(episode, "token"):
        in_a_url = sighting.surface == "game-log" and "token=" in sighting.excerpt
        remedy = "Turn the server's access log off, or leave the query out of it." if in_a_url else ""
        finding = _finding(episode, "A seat's token", sighting, remedy)
        # A token opens nothing once the game is over.
        is_spent = exposure.came_after_the_last_action(episode, sighting)
        yield finding if sighting.surface in _LIVE and not is_spent else finding.as_warning()
    if episode.record.ending == Ending.FINISHED:
        # Where the game hosts its players there is no /player, so a token has no moment at which it matters more.
        yield Seen() if case.game_hosted else _unseen(case, episode, "token") or Seen()


@check(
    "privacy.secrets",
    "Secret values are not shown or logged",
    why="The game log, the results and the replay are not private, and a signed URL is as good as its secret.",
    fix="Never print or send a secret, or the environment that holds it. Replace any that has been published.",
    commands=("certify", "run"),
    on=EveryLeak(Kind.SMOKE, Kind.ORDINARY),
)
def secrets(case: Case, episode: Episode) -> Iterator[Outcome]:
    for sighting in _sightings(episode, "secret"):
        finding = _finding(episode, f"The {sighting.label}", sighting)
        # Only its owner reads a player's log.
        yield finding.as_warning() if sighting.surface == "seat-log" else finding
    if kind := credential_in_text(episode.game_log()):
        yield warn(f"The game's log holds what looks like {kind}.", episode=episode.name)
    if episode.record.ending == Ending.FINISHED:
        if "secret" in episode.record.watched:
            yield _unseen(case, episode, "secret") or Seen()
        else:
            yield Skip("The game and its players were given no secret.")


@check(
    "privacy.seed",
    "The seed is not shown during play",
    why="With the seed and the game's source, a player can work out every hidden card and every later roll.",
    fix="Keep the seed out of frames and pages until the game is over. The replay may record it.",
    on=Together(Kind.SEEDED, Kind.DOORS),
)
def seed(case: Case) -> Iterator[Outcome]:
    yield from Episodes(Kind.SEEDED, Kind.RESEEDED).outcomes(case, _seed_in_play)
    # Only this episode loads the pages with the seed planted.
    if doors := first_of(case, Kind.DOORS):
        on_pages = (sighting for sighting in _sightings(doors, "seed") if sighting.surface == "page")
        yield from (_finding(doors, "Before play begins, the seed", sighting).as_warning() for sighting in on_pages)


def _seed_in_play(case: Case, episode: Episode) -> Iterator[Outcome]:
    record = episode.record
    if "seed" not in record.watched:
        yield Skip("The schema allows only seeds too small to be told from other numbers.")
    elif record.ending == Ending.FINISHED:
        for sighting in _sightings(episode, "seed"):
            if sighting.surface in _LIVE and exposure.came_during_play(episode, sighting, case.profile):
                yield _finding(episode, "While seats still act, the seed", sighting).as_warning()
        yield _unseen(case, episode, "seed", Kind.SEEDED, Kind.RESEEDED) or Seen()


@check(
    "privacy.seat-output",
    "A seat's output reaches only its own log",
    why="What a player prints is its owner's, and may hold its prompts or its strategy.",
    fix="Send each player's stdout and stderr to its log_uri alone; do not let it inherit the game's.",
    commands=("certify", "run"),
    on=EveryEpisode(Kind.SMOKE, runtime="game-hosted"),
)
def seat_output(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending == Ending.FINISHED:
        # The game may have written the same line to both places on purpose.
        for sighting in _sightings(episode, "seat-output"):
            yield _finding(episode, "A line of a seat's private log", sighting).as_warning()
        yield Seen() if "seat-output" in episode.record.watched else Skip("No seat printed a line to search for.")


@check(
    "privacy.image",
    "Images hold no credential",
    why="Uploaded images are published, with their settings and the commands that built each layer.",
    fix="Replace the credential. Pass build secrets with a secret mount, and run-time ones as secret:// values.",
    needs={Need.HISTORY},
    capabilities={Capability.IMAGES},
)
@in_each_image
def image(record: ImageRecord, location: Location | None) -> Iterator[Outcome]:
    for place in record.credentials:
        yield warn(f"The image {record.reference} seems to hold a credential: {place}.", location=location)
    if record.history_problem:
        yield Unchecked(f"The layer history of {record.reference} is not known: {record.history_problem}.")
