"""What only some games export: events, the seats' roles, and the policies' memory."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from coworld_author.analysis import exposure
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.optional_files import EVENTS, MEMORY_INPUT, MEMORY_OUTPUT, MEMORY_PROTOCOL, PLANTED_MEMORY
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.evidence.unpacking import unpacked_chunks
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    PLAYING,
    TOO_MANY_FRAMES,
    EveryEpisode,
    episodes_of,
    is_ordinary,
    is_smoke,
    outgrew_its_recordings,
)
from coworld_author.judge.wording import file_exhibit
from coworld_author.manifest.text import counted, printable, quoted

_EVENTS_READ = 16 * 2**20
_MEMORY_FILE_LIMIT = 16 * 2**20
_NOTE_LIMIT = 16384
_WORD_ACROSS_CHUNKS = 64


@check(
    "artifacts.events",
    "The events have the shape that the platform's log page reads",
    why="The platform ignores events that it does not recognise, and its log page then shows only the results.",
    fix='Write a JSON array, or one object a line, to COGAME_EVENTS_URI. Each event needs a whole number as "tick" and '
    'a text as "kind".',
    commands=("certify", "run"),
    on=EveryEpisode(Kind.ORDINARY),
)
def events(case: Case, episode: Episode) -> Iterator[Outcome]:
    hints = case.manifest.game.log
    promised = hints is not None and bool(hints.panels or hints.agent_label_field or hints.team_field)
    if not promised:
        yield Skip("The game writes no events, which are optional.")
    if episode.record.ending != Ending.FINISHED or not is_ordinary(episode):
        return
    file = episode.record.files.get(EVENTS)
    if file and file.problem:
        yield warn(f"{EVENTS} is {file.problem}.", episode=episode.name)
    elif file and file.size:
        yield _judge_events(episode, file.size)
    elif promised and not is_smoke(episode) and not _any_events(case):
        message = "game.log describes events, and the game wrote none."
        yield warn(message, location=case.source.locate("game", "log"), episode=episode.name)


def _any_events(case: Case) -> bool:
    """One short episode may have nothing to tell."""
    return any(episode.size(EVENTS) for episode in case.episodes)


def _judge_events(episode: Episode, size: int) -> Outcome:
    data = episode.head(EVENTS, _EVENTS_READ)
    is_array = data.lstrip().startswith(b"[")
    if is_array and size > _EVENTS_READ:
        return Unchecked(f"{EVENTS} is an array of more than 16 MiB, which is not read; write one event a line.")
    lines = data.splitlines()[:-1] if size > _EVENTS_READ else data.splitlines()
    try:
        records = json.loads(data) if is_array else [json.loads(line) for line in lines if line.strip()]
    except (ValueError, RecursionError):
        fault = "is neither a JSON array nor JSON lines"
    else:
        if not records:
            return Skip("The game had no events to write.")
        if any(map(_is_event, records)):
            return Seen()
        fault = "has no record with a whole number as `tick` and a text as `kind`"
    return warn(f"{EVENTS} {fault}.", episode=episode.name, exhibits=[file_exhibit(episode, EVENTS)])


def _is_event(record: object) -> bool:
    return isinstance(record, dict) and type(record.get("tick")) is int and isinstance(record.get("kind"), str)


@check(
    "artifacts.roles",
    "The results' `roles` name one role for each seat",
    why="A league that rates roles cannot settle a round in which `roles` has another shape. Other leagues ignore it.",
    fix="Give each seat, in slot order, a text or a list of texts, none of them empty. If the field means something "
    "else, rename it.",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE),
)
def roles(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield Skip("The results have no `roles`, which are optional.")
    results, seats = episode.results.value if episode.results else None, len(episode.record.seats)
    listed = results.get("roles") if isinstance(results, dict) else None
    if listed is None or episode.record.ending != Ending.FINISHED or not seats:
        return
    if not isinstance(listed, list):
        fault = "is not an array"
    elif len(listed) != seats:
        fault = f"names {counted(len(listed), 'role')} for {counted(seats, 'seat')}"
    elif wrong := [entry for entry in listed if not _is_role(entry)]:
        fault = f"holds {quoted(wrong[0])}, which is no role"
    else:
        yield Seen()
        return
    yield warn(f"The results' `roles` {fault}.", episode=episode.name, exhibits=[file_exhibit(episode, names.RESULTS)])


def _is_role(entry: object) -> bool:
    labels = entry if isinstance(entry, list) else [entry]
    return bool(labels) and all(isinstance(label, str) and label for label in labels)


def _without_memory(case: Case) -> Skip | None:
    manifest = case.source.manifest
    return Skip("The game declares no `memory`.") if manifest and not manifest.game.memory else None


_memory_check = partial(check, commands=("certify", "run"), on=EveryEpisode(Kind.ORDINARY), unless=_without_memory)


def _policies(episode: Episode) -> dict[str, Any]:
    """The snapshots that a finished episode was given, by policy."""
    given = episode.json(MEMORY_INPUT) if episode.record.ending == Ending.FINISHED else None
    return given.value.get("policies", {}) if given and isinstance(given.value, dict) else {}


@_memory_check(
    "artifacts.memory",
    "The policies' new notes have the platform's shape",
    why="The platform takes the notes when the results appear, and keeps at most 16,384 bytes for each policy.",
    fix='Before the results, write {"protocol": "append-v1", "notes": {POLICY: TEXT}} to COGAME_MEMORY_OUTPUT_URI, '
    "with the policies' keys from COGAME_MEMORY_INPUT_URI.",
)
def memory(case: Case, episode: Episode) -> Iterator[Outcome]:
    policies, files = _policies(episode), episode.record.files
    if not policies:
        return
    if MEMORY_OUTPUT not in files:
        yield Skip("The game wrote no notes, which it need not.")
    elif (files[MEMORY_OUTPUT].incomplete_at or 0) > max(
        files[name].appeared_at or 0 for name in (names.RESULTS, names.REPLAY)
    ):
        yield fail(f"{MEMORY_OUTPUT} was finished after the results.", episode=episode.name)
    elif fault := _notes_fault(episode, policies, case.game_hosted):
        yield fail(printable(f"{MEMORY_OUTPUT} {fault}."), episode=episode.name)
    else:
        yield Seen()


def _notes_fault(episode: Episode, policies: dict[str, Any], has_real_keys: bool) -> str | None:
    """Only a file player's key is the one that it has when hosted."""
    if (episode.size(MEMORY_OUTPUT) or 0) > _MEMORY_FILE_LIMIT:
        return "is past the limit of 16 MiB"
    file = episode.json(MEMORY_OUTPUT)
    if file is None or file.error:
        return file.error if file else "is not a regular file"
    if not isinstance(file.value, dict) or file.value.get("protocol") != MEMORY_PROTOCOL:
        return f'is not an object whose `protocol` is "{MEMORY_PROTOCOL}"'
    notes = file.value.get("notes")
    if not isinstance(notes, dict) or not all(isinstance(note, str) for note in notes.values()):
        return "needs `notes`, an object with one text for each policy"
    for policy, note in notes.items():
        if policy not in policies and (has_real_keys or not policy.startswith("sha256:")):
            return f"has a note for {quoted(policy)}, which is not one of the episode's policies"
        if len(note.encode(errors="replace")) > _NOTE_LIMIT:
            return "has a note past the limit of 16,384 bytes"
    return None


@_memory_check(
    "artifacts.memory-private",
    "A policy's memory is shown to nobody else",
    why="Memory is private to its policy. Rivals can read the results, the replay, the events, /global and the log.",
    fix="Give each policy only its own snapshot, and keep snapshots out of all that the game publishes or logs.",
)
def memory_private(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not _policies(episode):
        return
    slots = [seat.slot for seat in episode.record.seats]
    said_aloud = {word for slot in slots for word in _planted_in_frames(episode, names.seat_frames(slot), "seat")}
    public = {
        "in the results": _planted_in_file(episode, names.RESULTS),
        "in the replay": _planted_in_file(episode, names.REPLAY),
        "in the events": _planted_in_file(episode, EVENTS),
        "in the game's log": _planted([episode.game_log().encode()]),
        "on /global": _planted_in_frames(episode, names.GLOBAL_FRAMES, "game"),
    }
    for where, words in public.items():
        if words - said_aloud:
            yield fail(f"A word that we planted in a policy's memory is {where}.", episode=episode.name)
    for slot in slots:
        if len(_planted_in_frames(episode, names.seat_frames(slot), "game") - said_aloud) > 1:
            yield fail("One seat was sent the memory of several policies.", episode=episode.name, slot=slot)
    # One episode that was searched through is enough.
    given = (each for each in episodes_of(case)[0] if _policies(each))
    reason = _why_unsearched(case, episode)
    yield Unchecked(reason) if reason and all(_why_unsearched(case, each) for each in given) else Seen()


def _why_unsearched(case: Case, episode: Episode) -> str | None:
    if outgrew_its_recordings(episode):
        return TOO_MANY_FRAMES
    return exposure.unwatched(episode, game_hosted=case.game_hosted)


def _planted(pieces: Iterable[bytes]) -> set[bytes]:
    words, carry = set[bytes](), b""
    for piece in pieces:
        words.update(PLANTED_MEMORY.findall(carry + piece))
        carry = piece[-_WORD_ACROSS_CHUNKS:]
    return words


def _planted_in_file(episode: Episode, name: str) -> set[bytes]:
    return _planted(unpacked_chunks(episode.folder / name) if episode.size(name) else ())


def _planted_in_frames(episode: Episode, name: str, sender: names.Sender) -> set[bytes]:
    return _planted(frame.data for frame in episode.frames(name) if frame.sender == sender)
