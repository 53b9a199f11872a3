"""The specimen is sound until SPECIMEN names a fault, or an awkward but sound style."""

import os

_ON = set(os.environ.get("SPECIMEN", "").split())


def on(name):
    return name in _ON
