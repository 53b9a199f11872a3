"""The scripted player. It listens to plain words, so a person or a model can sway it.

A sentence with a seat's number accuses that seat, and any other that names a part of a costume reports a glimpse.
One with a word such as "not" or "trust" does neither.
"""

import random
import re
from collections import Counter
from typing import NamedTuple

from game.rules import WARDROBE
from plumbing.interface import View

THING = re.compile(rf"\b({'|'.join(thing for part in WARDROBE for thing in part)})\b")
SEAT = re.compile(r"\b[0-9]{1,4}\b")
DENIAL = re.compile(r"\b(not|no|never|trust|believe|innocent|honest)\b|n['\u2019]t\b")
ACCUSATION_WEIGHT = 0.3

LINES = {
    "report": (
        "I saw the {thing} by the jewel case, just as the lights went out.",
        "Someone brushed past me in the dark. All I caught was the {thing}.",
        "The {thing}! I saw it in the mirror, slipping out to the terrace.",
        "It was over in a moment, but I would swear to the {thing}.",
        "I was on the stairs, and the {thing} went by below me in a great hurry.",
    ),
    "agree": (
        "The {thing}, yes! I saw it too. I believe #{other}.",
        "I believe #{other}. The {thing} passed me as well.",
        "So I did not imagine it. The {thing} is just what I saw.",
    ),
    "admit": (
        "This is awkward, since I have the same, but I saw the {thing}.",
        "I saw the {thing}. Yes, like mine. Would a thief tell you that?",
        "Somebody has copied my costume, for I clearly saw the {thing}.",
        "I may regret saying so, dressed as I am: it was the {thing}.",
    ),
    "accuse": (
        "Add it up: {evidence}. That is #{suspect}.",
        "I keep hearing {evidence}, and there stands #{suspect}.",
        "#{suspect}, would you care to explain {evidence}?",
        "Look at #{suspect}, with {evidence}. Off with that mask!",
    ),
    "join": (
        "I trust #{other} on this. With {evidence}, it has to be #{suspect}.",
        "I was slow to see it. But {evidence} can only mean #{suspect}.",
        "My vote goes to #{suspect} too, for {evidence}.",
        "You have gone very quiet, #{suspect}. Is it because of {evidence}?",
        "Enough talk! Turn out your pockets, #{suspect}.",
    ),
    "retort": (
        "Me? I never left the dance floor. Ask #{suspect} about {evidence}.",
        "How dare you! While you stare at me, #{suspect} strolls about with {evidence}.",
        "Unmask me and you waste a vote. It is #{suspect} who has {evidence}.",
    ),
    "guess": ("We have little to go on. I dislike the look of #{suspect}.", "Call it a hunch: #{suspect}."),
}


class Heard(NamedTuple):
    # One glimpse for each speaker and round, so that repeating a claim adds nothing.
    reports: dict[tuple[int, int], str]
    # Whom each speaker accuses in this round.
    accused: dict[int, int]


def listen(view: View) -> Heard:
    heard = Heard({}, {})
    for line in view["chat"]:
        speaker = line["seat"]
        if not line["text"] or view["roles"][speaker] == "accomplice":
            continue
        for sentence in re.split(r"[.!?;]", line["text"].lower()):
            if DENIAL.search(sentence):
                continue
            if seat := SEAT.search(sentence):
                if line["round"] == view["round"]:
                    heard.accused[speaker] = int(seat[0])
            elif thing := THING.search(sentence):
                heard.reports.setdefault((speaker, line["round"]), thing[0])
    return heard


def prime_suspect(view: View, heard: Heard) -> int:
    """Whom the evidence fits best. For the gang, which leaves itself out, that is the best scapegoat."""
    you = view["you"]
    things = Counter([thing for (seat, _), thing in heard.reports.items() if seat != you] + view["glimpses"])
    accusers = Counter(heard.accused.values())
    masked = [seat for seat in range(len(view["costumes"])) if seat not in view["unmasked"]]
    spared = {you, *view["gang"]}

    def suspicion(seat: int) -> tuple[float, list[str]]:
        costume = view["costumes"][seat]
        # Ties go by costume, which is dealt by chance: by number, they would count against one slot.
        return sum(things[thing] for thing in costume) + ACCUSATION_WEIGHT * accusers[seat], costume

    return max([seat for seat in masked if seat not in spared] or masked, key=suspicion)


def vote(view: View) -> int:
    return prime_suspect(view, listen(view))


def speak(view: View) -> str:
    you, heard = view["you"], listen(view)
    suspect = prime_suspect(view, heard)
    costume = view["costumes"][suspect]
    if not any(line["seat"] == you and line["round"] == view["round"] for line in view["chat"]):
        if view["gang"]:
            # A lie that fits the scapegoat, and leads away from the thief.
            thief = view["costumes"][view["gang"][0]]
            thing = max(costume, key=lambda thing: (thing not in thief, thing in heard.reports.values()))
        else:
            thing = view["glimpses"][-1]
        others = [seat for (seat, _), said in heard.reports.items() if said == thing and seat != you]
        mood = "admit" if thing in view["costumes"][you] else "agree" if others else "report"
        return phrase(view, mood, thing=thing, other=others[-1] if others else None)
    clues = [f"the {thing}" for thing in costume if thing in heard.reports.values()]
    evidence = " and ".join(clues).replace(" and ", ", ", max(0, len(clues) - 2))
    allies = [seat for seat, target in heard.accused.items() if target == suspect]
    mood = "guess" if not evidence else "retort" if you in heard.accused.values() else "join" if allies else "accuse"
    return phrase(view, mood, suspect=suspect, evidence=evidence, other=allies[0] if allies else None)


def phrase(view: View, mood: str, **blanks: object) -> str:
    """Goes round the mood's lines from a start that the costumes decide, so a seeded episode repeats exactly."""
    start = random.Random(str(view["costumes"][:3])).randrange(60)
    said = " ".join(line["text"] or "" for line in view["chat"])
    lines = LINES[mood][start % len(LINES[mood]) :] + LINES[mood][: start % len(LINES[mood])]
    freshest = min(lines, key=lambda line: said.count(max(re.split(r"\{\w+\}", line), key=len)))
    return freshest.format(**blanks)
