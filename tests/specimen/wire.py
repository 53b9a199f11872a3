"""The specimen's protocol: JSON text, or with `binary` a packed form that nothing else can read."""

import json
import struct
import time

from switches import on

_KINDS = ["turn", "final"]


def encode_frame(frame):
    if not on("binary"):
        return json.dumps({**frame, "sent_at": time.time()} if on("timestamps") else frame)
    clock = struct.pack("<d", time.time()) if on("timestamps") else bytes(8)
    return bytes([0xFF, _KINDS.index(frame["type"]), frame["turn"], frame["card"], *frame["board"]]) + clock


def decode_frame(message):
    if isinstance(message, str):
        return json.loads(message)
    return {"type": _KINDS[message[1]], "turn": message[2], "card": message[3]}


def encode_action(turn, pick):
    return bytes([turn, pick]) if on("binary") else json.dumps({"turn": turn, "pick": pick})


def decode_action(message):
    if on("binary"):
        return message[0], int(message[1])
    action = json.loads(message)
    return action["turn"], int(action["pick"])
