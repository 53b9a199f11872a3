"""Hand-built episodes with a slow model, so that projections can be judged with nothing played."""

import json

from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord, Traffic
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.model_calls import MODEL_CALLS, ModelCall, Route, Source, caller_name
from coworld_author.evidence.model_pace import MODEL_PACE, ModelPace
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from tests.support.specimen import manifest

CHECKS = ("model.rate", "model.time", "model.parallel", "model.tokens")


class Play:
    """Writes down frames and calls as its clock advances."""

    def __init__(self, seats=2):
        self.now, self.slots, self.calls = 1.0, range(seats), []
        self.frames = {name: [] for name in (GLOBAL_FRAMES, *map(seat_frames, self.slots))}

    def frame(self, slot=None, sender="game", **message):
        self.now += 0.001
        data = json.dumps(message).encode()
        stream = GLOBAL_FRAMES if slot is None else seat_frames(slot)
        self.frames[stream].append(Frame(self.now, sender, "text", len(data), data))
        self.now += 0.001

    def call(self, seat=None, *, by_player=False, seconds=0.1, waits=True, **fields):
        usual = {"path": Route.CHAT, "model": "a/b", "status": 200, "source": Source.PLAIN, "reply": "I am ready."}
        usual |= {"prompt": f"Question {len(self.calls)}?", "input_tokens": 1000, "output_tokens": 10}
        times = {"at": self.now, "ended_at": self.now + seconds}
        self.calls.append(ModelCall(caller=seat if by_player else None, seat=seat, **times, **{**usual, **fields}))
        self.now += seconds if waits else 0

    def saved(self, folder, kind="model-pace", *, config=None, ending="finished", **pace):
        folder = folder / "episodes" / kind
        (folder / "frames").mkdir(parents=True)
        for name, frames in self.frames.items():
            (folder / name).write_bytes(b"".join(frame.to_line() for frame in frames))
        (folder / MODEL_CALLS).write_text("".join(f"{call.model_dump_json()}\n" for call in self.calls), "utf-8")
        (folder / MODEL_PACE).write_text(ModelPace(**{"held_seconds": 2, **pace}).model_dump_json())
        (folder / "config.json").write_text(json.dumps({"turn_timeout_seconds": 30, **(config or {})}))
        received = sum(frame.sender == "game" for frame in self.frames[seat_frames(0)])
        traffic = Traffic(connected_at=1, received=received)
        callers = [caller_name(call.caller) for call in self.calls]
        record = EpisodeRecord(
            name=kind,
            kinds=[kind],
            variant="league",
            ending=ending,
            seated_at=1,
            ended_at=self.now,
            seconds=self.now,
            seats=[SeatRecord(slot=slot, player="baseline", traffic=traffic) for slot in self.slots],
            model_calls={name: callers.count(name) for name in set(callers)},
        )
        return Episode(folder, record)


def judged(*episodes, game=None, **model):
    """The status of each check and all that it said, by the end of its id. The episode's limit is 20 minutes."""
    source = source_from_bytes(json.dumps(manifest(image="specimen")).encode(), "manifest.json")
    evidence = Evidence(episodes[0].folder.parents[1], RunRecord(command="certify", runtime="docker"), list(episodes))
    settings = Settings.model_validate({"model": model, "game": game or {}})
    case = Case("certify", source, SettingsSource(settings), source, evidence)
    return {
        result.id.partition(".")[2]: " ".join(
            [
                f"{result.status.value}:",
                *(found.message for found in result.findings),
                result.reason or "",
                *result.notes,
            ]
        )
        for result in judge([case], Selection(CHECKS, ()))
        if result.id in CHECKS
    }
