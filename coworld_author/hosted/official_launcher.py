"""Starts the official CLI, unchanged, with its private files in place. It runs in the CLI's own environment.

The files come as one line on stdin, and are removed when the CLI ends. When stdin closes, whoever started us has gone,
and the CLI is stopped: a release that was killed must not go on to publish.
"""

import json
import os
import runpy
import shutil
import signal
import threading
from pathlib import Path


def _stop_at_the_end_of(descriptor: int) -> None:
    os.read(descriptor, 1)
    os.killpg(0, signal.SIGTERM)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    private, parent = Path(os.environ["SOFTMAX_CONFIG_DIR"]), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with open(parent, "rb", closefd=False) as stream:
        files = json.loads(stream.readline())
    try:
        private.mkdir(mode=0o700)
        for name, content in files.items():
            (private / name).touch(mode=0o600)
            (private / name).write_bytes(bytes.fromhex(content))
        threading.Thread(target=_stop_at_the_end_of, args=(parent,), daemon=True).start()
        runpy.run_module("coworld", run_name="__main__", alter_sys=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        shutil.rmtree(private, ignore_errors=True)


if __name__ == "__main__":
    main()
