"""The files that only some games and players leave: events, policy memory and uploaded artifacts."""

import json
import re
from collections.abc import Iterable

EVENTS = "events.json"
MEMORY_INPUT = "memory-input.json"
MEMORY_OUTPUT = "memory-output.json"
MEMORY_PROTOCOL = "append-v1"
# No encoding of text changes these letters, so a copy can be found anywhere.
PLANTED_MEMORY = re.compile(rb"plantedmemory[0-9a-f]{12}")


def memory_input(policies: Iterable[str]) -> bytes:
    """Each policy's summary holds a planted word. It is the same in every episode, so that two can be compared."""
    snapshots = {
        policy: {"summary": f"plantedmemory{policy[-12:]} was noted in an earlier episode.", "notes": []}
        for policy in policies
    }
    return json.dumps({"protocol": MEMORY_PROTOCOL, "namespace": "rehearsal", "policies": snapshots}).encode()


def upload_probe(slot: int) -> str:
    """The name under which a seat's refused upload is recorded."""
    return f"upload-{slot}"
