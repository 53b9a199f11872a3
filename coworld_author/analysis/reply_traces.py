"""Who calls the model, and where the words of their replies turn up."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from coworld_author.analysis.differences import parse
from coworld_author.analysis.episode_diff import Trace
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord
from coworld_author.evidence.markers import MARKER
from coworld_author.evidence.model_calls import ModelCall, Source, calls_of
from coworld_author.profile import GameProfile

# Too long to be said by chance, and spelt alike in any protocol.
_PHRASE = re.compile(r"(?<![\\\w])[A-Za-z]+[,.]? [A-Za-z ,.]{14,32}[A-Za-z]")
_MOST_PHRASES = 40
_LEAST_FOLLOWED = 4


@dataclass(frozen=True)
class Caller:
    """A player in all its seats; or the game, for one seat or for itself."""

    player: str | None = None
    seat: int | None = None

    @classmethod
    def of(cls, record: EpisodeRecord, slot: int | None, seat: int | None) -> Self:
        return cls(seat=seat) if slot is None else cls(record.seats[slot].player)

    @property
    def name(self) -> str:
        if self.player is not None:
            return f"player {self.player}"
        return "the game" if self.seat is None else f"the game for seat {self.seat}"

    def answered(self, episode: Episode) -> list[ModelCall]:
        return [call for call in calls_of(episode) if call.was_answered and caller_of(episode, call) == self]

    def slots(self, episode: Episode) -> list[int]:
        return sorted({call.caller for call in self.answered(episode) if call.caller is not None})

    def could_not_parse(self, episode: Episode) -> bool:
        """Whether it asked for JSON and got plain text, which a replay may keep although nothing was made of it."""
        return all(call.source == Source.PLAIN and "json" in call.prompt.lower() for call in self.answered(episode))


def caller_of(episode: Episode, call: ModelCall) -> Caller:
    return Caller.of(episode.record, call.caller, call.seat)


def planted_in(caller: Caller, episode: Episode, profile: GameProfile, twin: Episode | None = None) -> str | None:
    """Where words that only this caller's replies can have brought were seen.

    The script may say what a sample says. So a sample counts only beside a `twin` of the same seed that lacks it.
    """
    phrases: dict[str, Source | None] = {}
    prompted = set()
    for call in caller.answered(episode):
        is_ours = call.source in (Source.PLAIN, Source.SCHEMA)
        for phrase in (MARKER if is_ours else _PHRASE).findall(call.reply)[:2]:
            if phrase not in phrases and phrase in call.prompt:
                prompted.add(phrase)
            if len(phrases) < _MOST_PHRASES:
                phrases.setdefault(phrase, call.source)
    if caller.player is None:
        others = " ".join(call.reply for call in calls_of(episode) if caller_of(episode, call) != caller)
        prompted |= {phrase for phrase in phrases if phrase in others}
    wanted = {
        phrase for phrase, source in phrases.items() if phrase not in prompted and (twin or source != Source.SAMPLE)
    }
    if twin and wanted:
        wanted -= {phrase for phrase, _ in _sightings(caller, twin, profile, wanted)}
    return next((place for _, place in _sightings(caller, episode, profile, wanted)), None) if wanted else None


def _sightings(caller: Caller, episode: Episode, profile: GameProfile, phrases: set[str]) -> Iterator[tuple[str, str]]:
    pattern = re.compile(b"|".join(re.escape(phrase.encode()) for phrase in sorted(phrases, key=len, reverse=True)))

    def within(data: bytes) -> set[str]:
        return {found.decode() for found in pattern.findall(data)}

    if caller.player is not None:
        for slot in caller.slots(episode):
            heard: set[str] = set()  # A script may repeat what another seat has said.
            for frame in episode.frames(names.seat_frames(slot)):
                if frame.sender == "game":
                    heard |= within(frame.data)
                else:
                    yield from ((phrase, f"an action of seat {slot}") for phrase in within(frame.data) - heard)
        return
    sockets = {names.seat_frames(seat.slot): f"a frame to seat {seat.slot}" for seat in episode.record.seats}
    for name, place in (sockets | {names.GLOBAL_FRAMES: "a frame on /global"}).items():
        for frame in episode.frames(name):
            yield from ((phrase, place) for phrase in within(frame.data) if frame.sender == "game")
    if not caller.could_not_parse(episode):
        for name, place in ((names.RESULTS, "the results"), (names.REPLAY, "the replay")):
            yield from ((phrase, place) for phrase in within(Trace(episode, profile).file(name)))


def followed_key(caller: Caller, one: Episode, other: Episode) -> str | None:
    """A key whose value a player's actions took from the reply, every time that the two episodes' replies differed."""
    followed, missed = Counter[str](), set()
    for slot in caller.slots(one):
        for (mine, i_did), (theirs, they_did) in zip(
            _told_and_done(one, slot), _told_and_done(other, slot), strict=False
        ):
            for key in mine.keys() & theirs.keys():
                if mine[key] == theirs[key]:
                    continue
                if (i_did.get(key), they_did.get(key)) == (mine[key], theirs[key]):
                    followed[key] += 1
                else:
                    missed.add(key)
    return min((key for key, count in followed.items() if count >= _LEAST_FOLLOWED and key not in missed), default=None)


def _told_and_done(episode: Episode, slot: int) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The values of each reply, and of the action that came next."""
    actions = (frame for frame in episode.frames(names.seat_frames(slot)) if frame.sender == "seat")
    for call in calls_of(episode):
        if call.caller == slot and call.was_answered:
            if (action := next((frame for frame in actions if frame.at >= call.at), None)) is None:
                return
            yield _values(call.reply.encode()), _values(action.data)


def _values(data: bytes) -> dict[str, Any]:
    """By their own key, at any depth."""
    found, pending = dict[str, Any](), [parse(data)]
    while pending:
        if isinstance(value := pending.pop(), dict):
            found |= {key: inner for key, inner in value.items() if not isinstance(inner, dict)}
            pending += value.values()
    return found
