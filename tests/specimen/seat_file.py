"""The game-hosted baseline."""

import os
import sys

if "player-crashes" in os.environ.get("SPECIMEN", ""):
    raise ImportError("No module named 'numpy'")
print(f"seat {sys.argv[1]} is thinking private thoughts about its card", file=sys.stderr)
print(1)
