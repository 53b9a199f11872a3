"""The scripted player. It keeps no memory, so it plays on as well when it has missed some ticks."""

from game.rules import FULL_LOAD, REACH
from plumbing.interface import View

# A firefly glides on for about this many ticks' worth of its speed.
GLIDE = 3
TICKS_TO_GET_HOME = 35


def act(view: View) -> list[int]:
    """Fly to the nearest spark or richer rival, and to the lantern when full or when time is short."""
    me = view["flies"][view["you"]]
    x, y = me["x"] + GLIDE * me["vx"], me["y"] + GLIDE * me["vy"]
    if me["load"] == FULL_LOAD or (me["load"] and view["ticks"] - view["tick"] < TICKS_TO_GET_HOME):
        return towards(-x, -y)
    prey = [fly for fly in view["flies"] if fly["load"] > me["load"] + 1 and fly["safe_until"] <= view["tick"]]
    goals = view["sparks"] + [[fly["x"] + GLIDE * fly["vx"], fly["y"] + GLIDE * fly["vy"]] for fly in prey]
    goal_x, goal_y = min(goals, key=lambda goal: (goal[0] - x) ** 2 + (goal[1] - y) ** 2)
    return towards(goal_x - x, goal_y - y)


def towards(x: int, y: int) -> list[int]:
    """The nearest of the eight directions, or none when the glide will do."""
    slack = max(abs(x) // 2, abs(y) // 2, REACH // 4)
    return [(far > slack) - (far < -slack) for far in (x, y)]
