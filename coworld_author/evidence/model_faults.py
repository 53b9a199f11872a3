"""`model-faults.json`: how the model was made to misbehave in an episode, and which calls met each fault."""

from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import Field

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import Observation
from coworld_author.evidence.model_calls import Route

FAULTS_RECORD = "model-faults.json"

# By these the model's text is known in a replay. trail.js looks for them on the page.
WIDE_CHARACTER = "\N{OWL}"
LONG_TEXT_MARK = "cwa-long"


class ModelFault(StrEnum):
    THROTTLED = "throttled"
    SERVER_ERROR = "500"
    UNAVAILABLE = "503"
    SPENT = "spent"
    SLOW = "slow"
    NO_ANSWER = "no-answer"
    EMPTY = "empty"
    CUT_OFF = "cut-off"
    PROSE = "prose"
    FENCED = "fenced"
    MULTI_BYTE = "multi-byte"
    MARKUP = "markup"
    LONG = "long"


ERRORS = (ModelFault.SERVER_ERROR, ModelFault.UNAVAILABLE)
WAITS = (ModelFault.SLOW, ModelFault.NO_ANSWER)
BROKEN_REPLIES = (ModelFault.EMPTY, ModelFault.CUT_OFF, ModelFault.PROSE, ModelFault.FENCED)
ODD_TEXTS = (ModelFault.MULTI_BYTE, ModelFault.MARKUP, ModelFault.LONG)
OF_TRANSPORT = (ModelFault.THROTTLED, *ERRORS, *WAITS)
"""The platform lets no seat be blamed for these."""
GROUPS = {"errors": ERRORS, "waits": WAITS, "spent": (ModelFault.SPENT,), "replies": BROKEN_REPLIES, "text": ODD_TEXTS}
"""Those that share an episode. They are alike, so that a caller's retry does not escape to a sound reply."""

FAULT_NAMES = {
    ModelFault.THROTTLED: "HTTP 429",
    ModelFault.SERVER_ERROR: "HTTP 500",
    ModelFault.UNAVAILABLE: "HTTP 503",
    ModelFault.SPENT: "a spent budget (HTTP 429, `spend_limit`)",
    ModelFault.SLOW: "a slow answer",
    ModelFault.NO_ANSWER: "no answer",
    ModelFault.EMPTY: "an empty reply",
    ModelFault.CUT_OFF: "a reply that was cut off",
    ModelFault.PROSE: "a reply wrapped in prose",
    ModelFault.FENCED: "a reply in a code fence",
    ModelFault.MULTI_BYTE: "multi-byte text",
    ModelFault.MARKUP: "text with markup",
    ModelFault.LONG: "very long text",
}


class CallSite(NamedTuple):
    """Calls that are likely to be made by the same code. Each site is given every fault."""

    player: str | None
    """None for the game."""
    is_for_a_seat: bool
    path: str

    def can_meet(self, fault: ModelFault) -> bool:
        """The game's own account has no limit, and the sidecar lets no malformed System One answer through."""
        if fault == ModelFault.SPENT:
            return self.is_for_a_seat
        return fault in OF_TRANSPORT or self.path != Route.SYSTEM_ONE


def site_of(episode: Episode, caller: int | None, seat: int | None, path: str) -> CallSite:
    return CallSite(episode.record.player_at(caller), seat is not None, path)


class Served(Observation):
    """One call that met a fault."""

    fault: ModelFault
    caller: int | None = None
    seat: int | None = None
    path: str = ""
    at: float = 0.0
    seconds: float = 0.0
    """How long it was held."""
    end: Literal["answered", "hung-up", "episode-ended", "outwaited"] = "answered"
    """`outwaited`: the caller was still waiting when we stopped."""
    meanwhile: Literal["play", "frames", "nothing"] = "nothing"
    """What went on in the later half of that time. `play` is a seat's message or another call."""


class FaultsRecord(Observation):
    planned: list[ModelFault] = Field(default_factory=list)
    """Empty in a control."""
    served: list[Served] = Field(default_factory=list)
    without_sidecar: bool = False

    @property
    def faults(self) -> list[ModelFault]:
        return list(dict.fromkeys(each.fault for each in self.served))


@lru_cache(maxsize=256)
def faults_record(episode: Episode) -> FaultsRecord | None:
    record, slots = episode.read(FAULTS_RECORD, FaultsRecord), {None, *range(len(episode.record.seats))}
    if record and not all({each.caller, each.seat} <= slots for each in record.served):
        raise episode.damaged(FAULTS_RECORD, "names a seat that the episode lacks")
    return record
