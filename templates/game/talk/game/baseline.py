"""The bundled players: a script, and a language model that falls back on the script."""

from game import prompt, script
from game.rules import checked_action
from plumbing.interface import Turn, View
from plumbing.model import Model

MODEL = Model(prompt.RULES)


def act(view: View) -> object:
    return script.vote(view) if view["phase"] == "vote" else script.speak(view)


def act_with_model(view: View, turn: Turn) -> object:
    return MODEL.choose(
        turn,
        prompt.situation(view),
        field="vote" if view["phase"] == "vote" else "say",
        check=lambda action: checked_action(view, action),
        fallback=lambda: act(view),
    )
