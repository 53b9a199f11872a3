"""The rules: each turn a seat is dealt a private card, and scores the turn's prize by naming it."""

import random

from switches import on


class Table:
    def __init__(self, config):
        seed = config.get("seed", 7 if on("fixed-default-seed") else None)
        if on("ignores-seed"):
            seed = None
        is_pinned = on("short-games-pinned") and config.get("turns", 0) < 12
        self.dice = random.Random(1 if on("one-board") or is_pinned else seed)
        self.tokens, self.seats = config["tokens"], len(config["tokens"])
        self.board = [self.dice.randrange(1, 100) for _ in range(12)]
        self.points = [0] * self.seats
        self.turn = 0
        self.history = []
        self._deal()

    def _deal(self):
        dice = random.Random() if on("unseeded-dice") and self.turn >= 3 else self.dice
        self.cards = [dice.randrange(1000, 10**6) % 250 for _ in range(self.seats)]
        self.codes = [f"code-{dice.getrandbits(48):x}" for _ in range(self.seats)]

    def view(self, slot, kind="turn"):
        own = {"slot": slot, "card": self.cards[slot], "code": self.codes[slot]}
        if on("token-to-seats"):
            own["tokens"] = self.tokens
        return {"type": kind, "turn": self.turn, "board": self.board, **own}

    def public_view(self):
        hidden = {"debug": self.codes} if on("leaks-field") else {}
        if on("telltale"):
            hidden["glow"] = [card * 2 + 1 for card in self.cards]
        return {"turn": self.turn, "board": self.board, "scores": self.scores(), **hidden}

    def step(self, picks):
        for slot in range(self.seats):
            if picks.get(slot) == self.cards[slot] or on("effort-is-free"):
                self.points[slot] += self.board[(self.turn + slot) % 12]
        if on("first-come") and picks:
            self.points[next(iter(picks))] += 100 * (self.turn + 1)
        if on("effort-is-free"):
            self.points = [max(self.points)] * self.seats
        actions = [picks.get(slot) for slot in range(self.seats)]
        self.history.append({"turn": self.turn, "cards": self.cards, "actions": actions})
        self.turn += 1
        self._deal()

    def scores(self):
        if on("constant-scores"):
            return [0] * self.seats
        return [sum(self.points)] * self.seats if on("cooperative") else list(self.points)
