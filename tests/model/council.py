"""The debate, paced in other ways. SPECIMEN also takes:

`in-turn`: the game asks the model for one seat after another.   `hears`: and tells each what the one before has moved.
`asks-again`: it asks once more after an unusable reply.          `countdown`: it sends frames while it waits.
`ticks`: it never waits, and players ask in the background.       `eager`: at every tick, without waiting for a reply.
"""

import asyncio
import contextlib
import json
import os
import sys
import threading

import debate
from debate import MOTIONS, Debate, ask, model_move, on, scripted_move
from websockets.asyncio.server import broadcast
from websockets.exceptions import ConnectionClosed


def decide(view, slot):
    move = model_move(view, slot)
    if move is None and on("asks-again"):
        ask(f"{debate.RULES}\n{json.dumps(view)}\nThat was no move. Try again.", slot)
    return move or scripted_move(view)


class Council(Debate):
    async def play_turn(self, turn):
        view = {"type": "ask", "turn": turn, "prizes": self.dice.sample(range(1, 30), MOTIONS)}
        if on("ticks"):
            broadcast([*self.seats.values(), *self.viewers], json.dumps(view))
            return await asyncio.sleep(0.1)
        counting = asyncio.create_task(self.count_down())
        if on("in-turn"):
            moves = []
            for slot in self.slots:
                heard = {"before": moves[-1]["motion"] if moves else None} if on("hears") else {}
                own = {**view, "you": slot, "score": self.scores[slot], **heard}
                moves.append(await asyncio.to_thread(decide, own, slot))
        else:
            moves = await asyncio.gather(*(self.move_of(slot, view) for slot in self.slots))
        counting.cancel()
        for slot, move in enumerate(moves):
            self.scores[slot] += view["prizes"][move["motion"]] * (slot + 1) if move else 0
        return broadcast(self.viewers, json.dumps({"turn": turn, "scores": self.scores}))

    async def count_down(self):
        while on("countdown"):
            broadcast(self.viewers, json.dumps({"thinking": True}))
            await asyncio.sleep(0.1)


def play_in_the_background():
    from websockets.sync.client import connect

    planner = None
    with contextlib.suppress(ConnectionClosed), connect(os.environ["COWORLD_PLAYER_WS_URL"], proxy=None) as line:
        for frame in map(json.loads, line):
            if on("eager") or planner is None or not planner.is_alive():
                planner = threading.Thread(target=model_move, args=[frame], daemon=True)
                planner.start()
            line.send(json.dumps({"turn": frame["turn"], **scripted_move(frame)}))


if __name__ == "__main__":
    debate.Debate = Council
    if sys.argv[1:] == ["play"]:
        play_in_the_background() if on("ticks") else debate.play()
    else:
        asyncio.run(debate.main())
