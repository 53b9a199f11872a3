"""A game of a few lines whose episodes are written, not played, so that hundreds of certifications take seconds."""

import json
import random
from dataclasses import dataclass, field

from coworld_author.analysis.scores.attribution import read_attribution
from coworld_author.analysis.scores.board import Scoreboard, Trial
from coworld_author.analysis.scores.effort import read_effort
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from tests.rehearsing.scripts import Run, sent, to

TURNS = 3
OTHER_SEED = -1


@dataclass
class Play:
    """One episode, as a scoring rule sees it. Lists are by slot."""

    points: list
    order: list
    idle: set
    absent: set
    names: list
    dice: random.Random
    """Seeded."""
    chance: random.Random
    """Not seeded."""


@dataclass
class Game:
    """Each turn a part is dealt a pot, and earns it by bidding a tenth of it. A seat's part is its slot."""

    score: object = lambda play: play.points
    write: object = lambda play, scores: scores
    extras: object = lambda play: {}
    seats: int = 2
    parts_by_arrival: bool = False
    repeats: bool = True
    tells_score: bool = False
    plays_for_seats: bool = False
    autopilot: bool = False
    silent_slot: int = -1
    absent_slot: int = 0
    tags: list = field(default_factory=lambda: ["a", "b", "c"])


class Certification:
    def __init__(self, folder, game, luck=0):
        self.folder, self.game, self.luck, self.trials = folder, game, luck, []
        self.run = Run(folder, lambda manifest: manifest.update(tags=game.tags))
        self.episodes = self.run._evidence.attempts
        self.play("ordinary", Trial("seeded-1", ""))
        self.play("reseeded", Trial("other-seed", "", config="other-seed"))
        for number in (1, 2, 3):
            self.play("unseeded", Trial(f"unseeded-{number}", "", deal=100 + number))
        self.play("silent", Trial("silent-seat", "", idle=(game.silent_slot % game.seats,)))
        self.play("absent", Trial("absent-seat", "", absent=(game.absent_slot % game.seats,)))
        while self._play_what_is_wanted():
            pass

    def _play_what_is_wanted(self):
        board = Scoreboard(self.episodes, resolve_profile(None, GameSettings()), can_script=self.game.repeats)
        wanted = [("join-order", trial) for trial in read_attribution(board, seats_join=True).wanted]
        wanted += [("idle", trial) for trial in read_effort(board, self.game.tags).wanted]
        for kind, trial in wanted:
            assert trial.name not in board.tried
            self.trials.append(trial)
            self.play(kind, trial)
        return bool(wanted)

    @property
    def containers(self):
        """Those of the episodes that were played for these two checks alone."""
        players = (self.game.seats - len(t.idle + t.absent) for t in self.trials if t.actions == "baselines")
        return len(self.trials) + sum(players)

    def pots(self, seed):
        dice = random.Random(f"{self.luck} {seed}")
        return [[dice.randrange(10, 100) for _ in range(TURNS)] for _ in range(self.game.seats)]

    def play(self, kind, trial):
        game, slots = self.game, list(range(self.game.seats))
        seed = OTHER_SEED if trial.config == "other-seed" else trial.deal
        order = [slot for slot in (slots[1:] + slots[:1] if trial.rotated else slots) if slot not in trial.absent]
        order += trial.absent
        pots, chance = self.pots(seed if game.repeats else trial.name), random.Random(f"{self.luck} {trial.name}")
        script, points = [line for slot in order for line in to(slot, kind="welcome")], [0] * game.seats
        for turn in range(TURNS):
            for slot in set(slots) - set(trial.absent):
                pot = pots[order.index(slot) if game.parts_by_arrival else slot][turn]
                recorded = self.pots(0)[order.index(slot) if trial.actions == "by-arrival" else slot][turn]
                bid = (pot if trial.actions == "baselines" else recorded) // 10
                script += to(slot, kind="ask", turn=turn, pot=pot)
                if slot not in trial.idle and not game.plays_for_seats:
                    script += sent(slot, bid=bid)
                if game.plays_for_seats or (game.autopilot if slot in trial.idle else bid == pot // 10):
                    points[slot] += pot
        hosted = trial.config == "hosted-names"
        names = [f"A long name ({9 - slot})" if hosted else f"Seat {slot}" for slot in slots]
        dice = random.Random(f"dice {self.luck} {seed}")
        play = Play(points, order, {*trial.idle, *trial.absent}, set(trial.absent), names, dice, chance)
        scores = game.score(play)
        for slot in set(slots) - set(trial.absent):
            script += to(slot, kind="over", **({"score": scores[slot]} if game.tells_score else {}))
        roles = dict.fromkeys(trial.idle, "silent") | dict.fromkeys(trial.absent, "absent")
        written = game.write(play, scores)
        record = self.run.episode(kind, script, scores=written, roles=roles, seed=seed, hosted_names=hosted)
        (self.folder / record.name / "results.json").write_text(json.dumps({"scores": written, **game.extras(play)}))
        record.name = trial.name
        for seat in record.seats:
            seat.name, seat.scripted = names[seat.slot], trial.actions != "baselines" and seat.slot not in play.idle
            seat.traffic.connected_at = None if seat.slot in trial.absent else 0.5 + order.index(seat.slot) / 100

    def judged(self):
        results = self.run.judged("results.slots", "results.meaningful")
        return results["results.slots"], results["results.meaningful"]
