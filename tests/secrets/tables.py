"""Hand-written episodes of games with hidden information, under as many seeds as a test wants."""

import json
import random
import tomllib

from coworld_author.evidence.episode import GAME_STDOUT, GLOBAL_FRAMES, Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.recorders import FrameRecorder, Watchlist
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import Settings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from tests.support.specimen import manifest

CHECKS = ("privacy.fields", "privacy.spectator", "privacy.tracking")


class Table:
    """One episode. Each call passes a message a tenth of a second after the last."""

    def __init__(self, folder, seats, seed):
        self.folder, self.slots, self.seed, self.dice, self.now = folder, range(seats), seed, random.Random(seed), 1.0
        names = {None: GLOBAL_FRAMES} | {slot: seat_frames(slot) for slot in self.slots}
        self._sockets = {key: FrameRecorder(folder / name, Watchlist(), "seat", key) for key, name in names.items()}
        self._log, self._times = b"", []
        for socket in self._sockets.values():
            socket.traffic.reached, socket.traffic.connected_at = True, 0.5

    def _pass(self, slot, sender, message):
        self.now += 0.1
        kind = "binary" if isinstance(message, bytes) else "text"
        data = message if kind == "binary" else (message if isinstance(message, str) else json.dumps(message)).encode()
        self._sockets[slot].record(Frame(self.now, sender, kind, len(data), data))

    def tell(self, slot, message):
        self._pass(slot, "game", message)

    def move(self, slot, message):
        self._pass(slot, "seat", message)

    def log(self, line):
        self._log += line.encode() + b"\n"
        self._times.append((len(self._log), self.now + 0.01))

    def turn(self, view, public, movers=None):
        self.tell(None, public)
        for slot in self.slots:
            self.tell(slot, view(slot))
        for slot in self.slots if movers is None else movers:
            self.move(slot, {"do": f"move {self.dice.randrange(9)}"})

    def episode(self, kinds):
        for socket in self._sockets.values():
            socket.close()
        (self.folder / "results.json").write_text(json.dumps({"scores": list(self.slots)}))
        (self.folder / "logs").mkdir()
        (self.folder / GAME_STDOUT).write_bytes(self._log)
        record = EpisodeRecord(
            name=self.folder.name,
            kinds=kinds,
            seed=self.seed,
            relayed=True,
            ending="finished",
            ended_at=self.now,
            seats=[
                SeatRecord(slot=slot, player="baseline", traffic=self._sockets[slot].traffic) for slot in self.slots
            ],
            spectator=self._sockets[None].traffic,
            log_times={GAME_STDOUT: self._times},
        )
        return Episode(self.folder, record)


def played(folder, play, *, seats=4, deals=8, first_seed=0):
    evidence = Evidence(folder, RunRecord(command="certify", runtime="docker"))
    for number in range(deals):
        play(table := Table(folder / f"deal-{number}", seats, first_seed + number))
        evidence.attempts.append(table.episode(["reseeded"] if number else ["ordinary"]))
    return evidence


def judged(evidence, settings=""):
    source = source_from_bytes(json.dumps(manifest(image="specimen")).encode(), "manifest.json")
    case = Case("certify", source, SettingsSource(Settings.model_validate(tomllib.loads(settings))), source, evidence)
    return {result.id.partition(".")[2]: result for result in judge([case], Selection(CHECKS)) if result.id in CHECKS}


def complaints(evidence, settings=""):
    results = judged(evidence, settings)
    return {name: each.status.value for name, each in results.items() if each.status not in ("pass", "skip")}


def village(public=lambda game: {}, own=lambda game, slot: {}, log=lambda game: None):
    """Hidden roles. A seat dies after each of the first two days, and all is told at the end."""

    def play(table):
        table.roles = table.dice.sample(["wolf", "seer", *["town"] * (len(table.slots) - 2)], len(table.slots))
        table.alive = [True for _ in table.slots]
        for table.day in range(4):
            state = {"day": table.day, "alive": table.alive, **public(table)}
            if line := log(table):
                table.log(line)
            living = [slot for slot in table.slots if table.alive[slot]]
            table.turn(lambda slot, s=state: {**s, "role": table.roles[slot], **own(table, slot)}, state, living)
            if table.day < 2:
                table.alive[table.dice.choice(living)] = False
        table.turn(lambda _: {"type": "final", "roles": table.roles}, {"type": "final", "roles": table.roles}, ())
        table.log(f"the roles were {table.roles}")

    return play


def cards(view, public=lambda game: {}, sides=13):
    """Each turn, each seat is dealt a card."""

    def play(table):
        table.cards = None
        for turn in range(6):
            table.last, table.cards = table.cards, [1 + table.dice.randrange(sides) for _ in table.slots]
            table.turn(lambda slot, n=turn: {"turn": n, **view(table, slot)}, {"turn": turn, **public(table)})
        table.turn(lambda _: {"type": "final"}, {"type": "final"}, ())

    return play
