"""Who can get in, and who can see what."""

import json
from collections.abc import Iterator
from typing import Any

from coworld_author.analysis import exposure
from coworld_author.analysis.causes import game_log
from coworld_author.analysis.differences import NOT_JSON, parse
from coworld_author.analysis.noise import Mask
from coworld_author.checks.image import in_each_image
from coworld_author.evidence import episode as names
from coworld_author.evidence.credentials import credential_in_text
from coworld_author.evidence.episode import Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import Sighting, Surface
from coworld_author.evidence.folder import ImageRecord
from coworld_author.evidence.terms import Capability, Ending, Kind, Need
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Episodes, EveryEpisode, Together, episodes_of, first_of
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.report.record import Exhibit, Finding, Location

_FIX = "Accept a player only if its slot is in range and its token equals tokens[slot]."
# A shorter value would turn up by chance.
_DISTINCTIVE = 8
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


def _door(episode: Episode, name: str) -> Outcome | None:
    """None when the game let the visitor in."""
    probes = episode.record.probes
    if (intruder := probes.get("bad-token")) and intruder.ok is False:
        return Blocked("contract.bad-token")
    if name not in probes or probes[name].ok is None:
        return Unchecked("The game did not answer on /player.")
    return Seen() if probes[name].ok else None


def _ignores_the_slot(case: Case, episode: Episode) -> bool:
    """A game that seats by token alone lets a visitor in with any slot, and gives nobody another's seat."""
    probes = episode.record.probes
    ordinary = first_of(case, Kind.ORDINARY)
    any_slot = all(probes[name].ok is False for name in ("crossed-token", "slot-out-of-range") if name in probes)
    if ordinary is None or "crossed-token" not in probes or probes["crossed-token"].ok is not False:
        return any_slot
    mask = Mask(ordinary.record)
    own, other = (
        next((mask(frame.data) for frame in ordinary.frames(seat_frames(slot)) if frame.sender == "game"), b"")
        for slot in (0, 1)
    )
    shown = mask(probes["crossed-token"].detail.encode())
    is_own, is_others = own.startswith(shown), other.startswith(shown)
    return any_slot if is_own == is_others else is_own


def _seats_by_token(case: Case, episode: Episode) -> bool:
    return _door(episode, "slot-out-of-range") is None and _ignores_the_slot(case, episode)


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


@check(
    "privacy.seat-token",
    "A seat's token does not open another seat",
    why="Every entrant holds one valid token, and can change the slot in its URL.",
    fix=_FIX,
    on=Episodes(Kind.DOORS, beside=[Kind.ORDINARY], runtime="platform-hosted"),
)
def seat_token(case: Case, episode: Episode) -> Iterator[Outcome]:
    if len(episode.record.seats) < 2:
        yield Skip("The fixture has one seat.")
    elif outcome := _door(episode, "crossed-token"):
        yield outcome
    elif _ignores_the_slot(case, episode):
        message = "/player takes a valid token with any slot. That is safe only if the token alone picks the seat."
        yield warn(message, episode=episode.name)
    else:
        shown = Exhibit(label="It was sent", text=episode.record.probes["crossed-token"].detail[:400])
        yield fail("Seat 0's token was accepted for seat 1.", episode=episode.name, slot=1, exhibits=[shown])


@check(
    "privacy.slot-range",
    "A slot out of range is refused",
    why="An index that wraps round, or is never checked, gives an entrant a second seat or crashes the game.",
    fix=_FIX,
    on=Episodes(Kind.DOORS, runtime="platform-hosted"),
)
def slot_range(case: Case, episode: Episode) -> Iterator[Outcome]:
    seats = len(episode.record.seats)
    negative = episode.record.probes.get("negative-slot")
    if episode.record.game.crashed and "slot-out-of-range" in episode.record.probes:
        message = "The game crashed when a valid token came with a wrong slot."
        yield fail(message, episode=episode.name, exhibits=[game_log(episode)])
    elif negative and _door(episode, "negative-slot") is None and not _seats_by_token(case, episode):
        yield fail("/player accepted slot -1 with the last seat's token.", episode=episode.name)
    elif outcome := _door(episode, "slot-out-of-range"):
        yield outcome
    elif not _ignores_the_slot(case, episode):
        yield fail(f"/player accepted slot {seats} in a game of {seats} seats.", episode=episode.name)
    elif seats > 1:
        yield Blocked("privacy.seat-token")
    else:
        yield warn("/player takes the one valid token with any slot.", episode=episode.name)


def _no_private_fields(case: Case) -> Skip | None:
    named = case.profile.private_fields.value
    return None if named else Skip(f"{SETTINGS_NAME} names no `private_fields` under [game].")


@check(
    "privacy.fields",
    "Fields named as private reach only their own seat",
    why="Hidden state that is sent and merely not drawn is there for any player to read.",
    fix="Build each seat's view, and the public one, from only what it may see.",
    on=Episodes(Kind.ORDINARY, runtime="platform-hosted"),
    unless=_no_private_fields,
)
def fields(case: Case, episode: Episode) -> Iterator[Outcome]:
    import jsonpath

    for path in case.profile.private_fields.value if episode.record.ending == Ending.FINISHED else ():
        try:
            query = jsonpath.compile(path)
        except jsonpath.JSONPathError as error:
            yield Unchecked(f"{path} is not a JSON path: {error.args[0]}.")
            continue
        owned = {
            seat.slot: {
                _text(value): frame.at
                for frame, message in _messages(episode, names.seat_frames(seat.slot))
                for value in query.findall(message)
            }
            for seat in episode.record.seats
        }
        if any(owned.values()):
            yield _first_leak(episode, path, query, owned) or _unread(episode) or Seen()
        else:
            yield Unchecked(f"No JSON frame to a seat has a value at {path}.")


def _unread(episode: Episode) -> Unchecked | None:
    """Fields are looked for in the recordings, which keep only so much, and only in JSON."""
    record = episode.record
    if reason := exposure.unwatched(episode, game_hosted=False):
        return Unchecked(reason)
    if any(traffic and traffic.capped for traffic in (record.spectator, *(seat.traffic for seat in record.seats))):
        return Unchecked("The episode sent more than its recordings keep, so its later frames were not searched.")
    if record.spectator and next(_messages(episode, names.GLOBAL_FRAMES), None) is None:
        return Unchecked("The frames on /global are not JSON, so they were not searched.")
    return None


def _first_leak(episode: Episode, path: str, query: Any, owned: dict[int, dict[str, float]]) -> Outcome | None:
    """A value may be revealed once its seat no longer holds it, or once nobody acts any more."""
    over_at = max((seat.traffic.last_sent_at or 0 for seat in episode.record.seats if seat.traffic), default=0)
    for viewer in (None, *owned):
        hidden = {
            value: min(until, over_at)
            for slot, values in owned.items()
            for value, until in values.items()
            if slot != viewer and (viewer is None or value not in owned[viewer])
        }
        for frame, message in _messages(episode, names.GLOBAL_FRAMES if viewer is None else names.seat_frames(viewer)):
            shown = [text for text in map(_text, _parts(message)) if len(text) >= _DISTINCTIVE]
            shown += [_text(value) for value in query.findall(message) if value] if viewer is None else []
            if leaked := next((text for text in shown if frame.at <= hidden.get(text, -1)), None):
                return fail(
                    f"A seat's {path} is {'on /global' if viewer is None else 'in a frame to another seat'}.",
                    episode=episode.name,
                    slot=viewer,
                    exhibits=[Exhibit(label=f"The frame that holds {leaked[:60]}", text=frame.preview(400))],
                )
    return None


def _messages(episode: Episode, recording: str) -> Iterator[tuple[Frame, Any]]:
    for frame in episode.frames(recording):
        if frame.sender == "game" and (message := parse(frame.data)) is not NOT_JSON:
            yield frame, message


def _parts(message: Any) -> Iterator[Any]:
    pending = [message]
    while pending:
        yield (part := pending.pop())
        pending += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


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
    on=EveryEpisode(Kind.SMOKE, Kind.ORDINARY),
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
    on=EveryEpisode(Kind.SMOKE, Kind.ORDINARY),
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
