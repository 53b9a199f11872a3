"""What the model is told. It is made from one seat's view alone, so it can hold no other seat's secret."""

from game.rules import LONGEST_SPEECH, TRUE_GLIMPSES
from plumbing.interface import View
from plumbing.model import quoted

RULES = f"""You are playing a hidden-role game. A jewel was stolen at a masked ball, and one seat is the thief.
The thief and any accomplices are the gang, and know each other. Each round, every guest glimpses one thing that
somebody wore or held: the thief {TRUE_GLIMPSES:.0%} of the time, and otherwise anyone. The gang glimpse nothing, and
bluff. Seats speak in turn, then all vote. The seat with the most votes is unmasked, and after a tie nobody is.
The guests win by unmasking the thief. The gang wins if the rounds run out. Passing costs you points.
Call a seat by its number, like #2. Speak in character, briefly, and answer what others have said."""


def situation(view: View) -> str:
    lines = [f"You are #{view['you']}. Your secret role: {view['role']}. Round {view['round']} of {view['rounds']}."]
    if view["gang"]:
        lines.append(f"The gang, with the thief first: {view['gang']}.")
    else:
        lines.append(f"You glimpsed, round by round: {', '.join(view['glimpses'])}.")
    lines += [f"#{seat} has: {', '.join(costume)}." for seat, costume in enumerate(view["costumes"])]
    for number in range(1, view["round"] + 1):
        spoken = (line for line in view["chat"] if line["round"] == number and line["text"])
        lines += [f"Round {number}, #{line['seat']} said: {quoted(line['text'])}" for line in spoken]
        for vote in view["votes"][number - 1 : number]:
            lines.append(f"Round {number}, the votes by seat: {vote['ballots']}.")
            lines += [f"#{seat} was unmasked: {view['roles'][seat]}." for seat in vote["unmasked"]]
    if view["phase"] == "vote":
        lines.append('Whom do you vote to unmask? Answer {"vote": NUMBER}, for a seat that is still masked.')
    else:
        lines.append(f'What do you say? Answer {{"say": "TEXT"}}, in at most {LONGEST_SPEECH} characters.')
    return "\n".join(lines)
