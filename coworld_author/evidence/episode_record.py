"""`episode.json`: what was observed in one episode. Times are seconds since the episode began."""

import math
import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from coworld_author.evidence.terms import Ending, Kind, Role

OFFICIAL_WAIT_SECONDS = 60

Surface = Literal["seat", "global", "game-log", "seat-log", "results", "replay", "page"]


class Observation(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class ProgramRecord(Observation):
    """The life of one container or process."""

    image: str = ""
    shared: bool = False
    """It ran in one container with the other seats of its player."""
    started_at: float | None = None
    start_error: str | None = None
    exited_at: float | None = None
    exit_code: int | None = None
    out_of_memory: bool = False
    memory_limit: int | None = None
    memory_limit_declared: bool = False
    stopped_by_us: bool = False
    ignored_sigterm_for: float | None = None
    obeyed_sigterm: bool = False

    @property
    def crashed(self) -> bool:
        """An exit that we caused is never a crash."""
        return self.start_error is not None or (not self.stopped_by_us and self.exit_code not in (None, 0))


class Traffic(Observation):
    """Totals for one socket, counted before its recording was capped."""

    reached: bool = False
    connected_at: float | None = None
    refused_with: int | None = None
    refused_at: float | None = None
    changed_its_url: bool = False
    """The player came without the slot or the token that it was given."""
    added_query: str = ""
    """What the player added to its URL, such as `&name=Ada`."""
    closed_at: float | None = None
    closed_by: Literal["game", "seat", "harness"] | None = None
    close_code: int | None = None
    sent: int = 0
    received: int = 0
    first_received_at: float | None = None
    last_received_at: float | None = None
    first_sent_at: float | None = None
    last_sent_at: float | None = None
    largest_frame: int = 0
    capped: bool = False


class SeatRecord(Observation):
    slot: int
    player: str
    name: str | None = None
    role: Role = Role.BASELINE
    scripted: bool = False
    """The harness played it, with the messages that its player had sent in another episode."""
    model_enabled: bool | None = None
    """Whether its player's environment gets it a sidecar when hosted. None if no player ran beside a sidecar."""
    program: ProgramRecord | None = None
    traffic: Traffic | None = None

    @property
    def has_left(self) -> bool:
        """Whether its program has ended by itself."""
        return self.program is not None and self.program.exit_code is not None and not self.program.stopped_by_us

    @property
    def shared_a_container(self) -> bool:
        return self.program is not None and self.program.shared

    @property
    def was_kept_out(self) -> bool:
        """Whether the game refused its valid token."""
        traffic = self.traffic or Traffic()
        return traffic.refused_with is not None and traffic.connected_at is None and not traffic.changed_its_url

    @property
    def stayed_away(self) -> bool:
        """Whether its program has ended without ever trying its socket."""
        return self.has_left and self.traffic is not None and not self.traffic.reached


class Probe(Observation):
    """One question put to a running game. `ok` is None when the game ended before it could answer."""

    ok: bool | None
    detail: str
    at: float = 0.0
    status: int | None = None
    """The HTTP status, if one came."""

    @model_validator(mode="after")
    def _status_of_format_1(self) -> Self:
        """The first release stored the status only in words."""
        if "status" not in self.model_fields_set and (said := re.fullmatch(r"answered (\d+)", self.detail)):
            self.status = int(said[1])
        return self


class FileRecord(Observation):
    """A file that the game or a player left."""

    size: int = 0
    appeared_at: float | None = None
    incomplete_at: float | None = None
    """The last moment at which it was seen with a size other than its final one."""
    problem: str | None = None
    """Why it was not copied: it is a link, a pipe or a folder."""


class Sighting(Observation):
    """A watched value seen where it may not belong."""

    value: Literal["token", "seed", "secret", "seat-output"]
    label: str
    owner: int | None = None
    surface: Surface
    viewer: int | None = None
    """The seat that the surface belongs to."""
    at: float | None = None
    count: int = 1
    excerpt: str = ""


class OutsideCall(Observation):
    """A host that a program tried to reach from a closed episode."""

    slot: int | None = None
    """None for the game."""
    host: str
    allowed: bool = False


class SlowPlay(Observation):
    """How the game treated a seat whose answers were held until just before a deadline."""

    wait_key: str
    """The config key that was taken for that deadline."""
    waited_for: int = 0
    """The held answers during which the game stood still."""
    not_waited_for: int = 0
    held_seconds: float = 0.0
    unheld: int = 0
    """The later answers, which were let through at once to save time."""


class IdPlace(Observation):
    """Where the game's frames of one topic hold a value that is new in each episode, and that seats send back."""

    model_config = ConfigDict(frozen=True)

    topic: str
    form: Literal["json", "word", "bytes"]
    place: tuple[str | int, ...]
    """A JSON path, the number of a word, or an offset and a length."""


class ScriptedPlay(Observation):
    """How closely the scripted seats could keep to their script."""

    source: str
    """The episode that the script was read from."""
    messages: int = 0
    sent: int = 0
    off_cue: int = 0
    """Those that were sent although the frame that they had answered never came."""
    out_of_order: int = 0
    """Those that could not wait for another seat's."""
    ids: list[IdPlace] = Field(default_factory=list)

    @property
    def was_followed(self) -> bool:
        """The last messages of a game cross its ending on the wire, so the count that was sent says little."""
        return not self.off_cue


class OtherReplies(Observation):
    """Who was given other replies by the model. Callers are named as in `analysis.reply_effects`."""

    variant: int
    callers: list[str] | None = None
    """None for all. The rest got the usual replies."""
    usable: list[str] = Field(default_factory=list)
    """Those that got a new reply which they should be able to use."""
    with_more: list[str] = Field(default_factory=list)
    """Those for which the next variant has yet another."""


class EpisodeRecord(Observation):
    format: Literal[1] = 1
    name: str
    kinds: list[Kind] = Field(default_factory=list)
    purpose: str = ""
    origin: Literal["local", "hosted"] = "local"
    request: str | None = None
    """The Experience Request that a hosted episode belongs to."""
    variant: str | None = None
    seed: int | None = None
    made_up_roster: bool = False
    hosted_names: bool = False
    relayed: bool = False
    official_limits: bool = False
    """Its programs' requests were hard limits, as under the official runner."""
    closed: bool = False
    """Its programs could reach no outside host but those declared."""
    shortened_waits: bool = False
    crowded: bool = False
    """It shared the machine with another episode."""
    superseded: bool = False
    """A first attempt that was played again; checks leave it out."""
    ending: Ending = Ending.INTERRUPTED
    detail: str = ""
    began: float | None = None
    """Seconds since 1970."""
    seconds: float = 0.0
    healthy_at: float | None = None
    seated_at: float | None = None
    ended_at: float | None = None
    last_progress_at: float | None = None
    join_window: float | None = None
    game: ProgramRecord = Field(default_factory=ProgramRecord)
    seats: list[SeatRecord] = Field(default_factory=list)
    spectator: Traffic | None = None
    probes: dict[str, Probe] = Field(default_factory=dict)
    files: dict[str, FileRecord] = Field(default_factory=dict)
    sightings: list[Sighting] = Field(default_factory=list)
    watched: list[str] = Field(default_factory=list)
    """Which kinds of value were searched for."""
    log_times: dict[str, list[tuple[int, float]]] = Field(default_factory=dict)
    """For each of the game's logs, how many bytes had come by when."""
    model_calls: dict[str, int] | None = None
    """How many calls each program made to the model; None when there was no sidecar."""
    waits_for_actions: bool | None = None
    """Whether the game stood still while one action was held back."""
    outside_calls: list[OutsideCall] = Field(default_factory=list)
    slow_play: SlowPlay | None = None
    scripted: ScriptedPlay | None = None
    other_replies: OtherReplies | None = None
    viewer_left_at: float | None = None
    """When a viewer hung up on /global, as the platform's does after its first frame."""

    @property
    def all_joined_at(self) -> float:
        """When the last seat connected; 0 if none did."""
        return max((seat.traffic.connected_at or 0 for seat in self.seats if seat.traffic), default=0)

    @property
    def most_received(self) -> int:
        """The most frames that any one seat has been sent."""
        return max((seat.traffic.received for seat in self.seats if seat.traffic), default=0)

    @property
    def play_began_at(self) -> float:
        """When every seat had been filled, and had connected if it ever did."""
        return max(self.seated_at or 0, self.all_joined_at)

    @property
    def crashed_seat(self) -> SeatRecord | None:
        """The first seat whose player crashed."""
        return next((seat for seat in self.seats if seat.program and seat.program.crashed), None)

    def player_at(self, slot: int | None) -> str | None:
        """The id of the player in a slot. None stands for the game, in both."""
        return None if slot is None else self.seats[slot].player

    def crashed_after_play(self, seat: SeatRecord) -> bool:
        """Whether a player crashed only once the game had hung up, as one does that sends a move too late."""
        if not (self.ending == Ending.FINISHED and seat.program and seat.program.crashed):
            return False
        if seat.traffic:
            return seat.traffic.closed_by == "game"
        return (seat.program.exited_at or 0) > (self.ended_at or 0) - 1

    @property
    def missed_the_window(self) -> bool:
        """Whether a player that should have been on time started too slowly for the join window."""
        closes = (self.healthy_at or 0) + self.join_window if self.join_window else math.inf
        started = [seat for seat in self.seats if seat.program and not seat.program.crashed and not seat.stayed_away]
        sockets = [seat.traffic for seat in started if seat.traffic and seat.role != Role.LATE]
        return any((traffic.connected_at or traffic.refused_at or self.seconds) > closes for traffic in sockets)
