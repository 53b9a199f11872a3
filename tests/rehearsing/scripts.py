"""Episodes written by hand, so that a protocol of any style can be judged with nothing played."""

import json

from coworld_author.evidence.episode import Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.recorders import FrameRecorder, Watchlist
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from tests.support.specimen import manifest


def to(slot, **message):
    return [(slot, "game", message)]


def to_all(**message):
    return to(0, **message) + to(1, **message)


def sent(slot, **message):
    return [(slot, "seat", message)]


def turns(pots, bid=lambda pot: pot % 10, slots=(0, 1)):
    """The seats are asked one after the other."""
    asked = ((slot, pot) for pot in pots for slot in slots)
    return [line for slot, pot in asked for line in to(slot, kind="ask", pot=pot) + sent(slot, bid=bid(pot))]


class Run:
    def __init__(self, folder, edit=lambda document: None):
        self._manifest = manifest(image="specimen")
        edit(self._manifest)
        self.record = RunRecord(command="certify", runtime="docker")
        self._evidence = Evidence(folder, self.record)

    def episode(self, kinds, script=(), *, scores=(3, 4), replay=None, roles=(), name=None, **observed):
        """The script's messages pass one a second, from second 1."""
        name = name or f"{kinds.split()[0]}-{len(self._evidence.attempts)}"
        folder, seats = self._evidence.folder / name, []
        for slot in range(len(scores)):
            recorder = FrameRecorder(folder / seat_frames(slot), Watchlist(), "seat", slot)
            recorder.traffic.reached, recorder.traffic.connected_at = True, 0.5
            for at, (whose, sender, message) in enumerate(script, 1):
                if whose == slot:
                    data = json.dumps(message).encode()
                    recorder.record(Frame(at, sender, "text", len(data), data))
            recorder.close()
            role = dict(roles).get(slot, "baseline")
            seats.append(SeatRecord(slot=slot, player="baseline", role=role, traffic=recorder.traffic))
        (folder / "results.json").write_text(json.dumps({"scores": scores}))
        (folder / "replay").write_text(json.dumps(replay or {"scores": scores}))
        defaults = {"ending": "finished", "healthy_at": 0.1, "seated_at": 0.5, "ended_at": len(script) + 1}
        record = EpisodeRecord(name=name, kinds=kinds.split(), seats=seats, **{**defaults, **observed})
        self._evidence.attempts.append(Episode(folder, record))
        return record

    def judged(self, *select):
        source = source_from_bytes(json.dumps(self._manifest).encode(), "manifest.json")
        case = Case("certify", source, SettingsSource(Settings()), source, self._evidence)
        return {result.id: result for result in judge([case], Selection(select, ()))}

    def statuses(self, *check_ids):
        results = self.judged(*check_ids)
        return " ".join(results[check_id].status.value for check_id in check_ids)
