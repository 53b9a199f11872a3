"""The inside of a seat's process, `python -m plumbing.player FOLDER`: take on the limits, load the file and play."""

import contextlib
import os
import resource
import select
import sys
import types

from plumbing.interface import Policy
from plumbing.policy import answer_turns

MIB = 1024 * 1024
MAX_UNPACKED_BYTES = 256 * MIB
MAX_UNPACKED_FILES = 4096
ENTRY_POINT = "main.py"
PIPE_BYTES = 64 * 1024
REFILL_SECONDS = 0.02


def limit(kind: int, value: int, grace: int = 0) -> None:
    # macOS has no memory limit to set, and a limit that is already lower stays.
    with contextlib.suppress(ValueError):
        resource.setrlimit(kind, (value, value + grace))


def unpack(file: str) -> str:
    """The path of the player's source: the file itself, or the entry point of a packed folder."""
    with open(file, "rb") as stream:
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return file
    # Imported here because most players are one file, and it slows the start.
    import zipfile

    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        if len(entries) > MAX_UNPACKED_FILES or sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            sys.exit(f"The folder holds more than {MAX_UNPACKED_FILES} files or {MAX_UNPACKED_BYTES // MIB} MiB.")
        if ENTRY_POINT not in archive.namelist():
            sys.exit(f"The folder has no {ENTRY_POINT} at its top.")
        archive.extractall("player")
    os.chdir("player")
    sys.path.insert(0, os.getcwd())
    return ENTRY_POINT


def load(path: str) -> Policy:
    module = sys.modules["player"] = types.ModuleType("player")
    module.__file__ = os.path.abspath(path)
    with open(path, "rb") as file:
        try:
            code = compile(file.read(), module.__file__, "exec")
        except (SyntaxError, ValueError) as error:
            sys.exit(f"The player is not valid Python: {error}")
    exec(code, vars(module))
    if not callable(getattr(module, "act", None)):
        sys.exit("The player defines no function `act(view)`.")
    policy: Policy = module.act
    return policy


class Lines:
    """A pipe's lines. A buffered file cannot say whether one is already there."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._unread = bytearray()
        self._was_full = False

    def receive(self, wait: bool) -> bytes | None:
        while (end := self._unread.find(b"\n")) < 0:
            # Newer frames may be waiting behind a full pipe, and the game needs a moment to pass them on.
            if not wait and not select.select([self._pipe], [], [], REFILL_SECONDS if self._was_full else 0)[0]:
                return None
            if not (chunk := os.read(self._pipe, PIPE_BYTES)):
                return None
            self._unread += chunk
            self._was_full = not chunk.endswith(b"\n") or len(chunk) > PIPE_BYTES // 2
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line


def main() -> None:
    os.chdir(sys.argv[1])
    limit(resource.RLIMIT_AS, int(os.environ.get("SEAT_MEMORY_MIB", "128")) * MIB)
    limit(resource.RLIMIT_CPU, int(os.environ.get("SEAT_CPU_SECONDS", "120")), grace=1)
    limit(resource.RLIMIT_CORE, 0)
    limit(resource.RLIMIT_NOFILE, 64)
    # With no children, the limits above bind the whole seat.
    limit(resource.RLIMIT_NPROC, 0)
    path = unpack("file")
    limit(resource.RLIMIT_FSIZE, 0)
    # The protocol moves off the standard streams, so that whatever the player prints goes to its log.
    frames = Lines(os.dup(0))
    with open(os.dup(1), "w") as answers, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

        def send(line: str) -> None:
            print(line, file=answers, flush=True)

        policy = load(path)
        send("loaded")
        answer_turns(frames.receive, send, policy)


if __name__ == "__main__":
    main()
