"""The game-hosted baseline."""

import os
import sys
import time

if "player-crashes" in os.environ.get("SPECIMEN", ""):
    raise ImportError("No module named 'numpy'")
if "player-hangs" in os.environ.get("SPECIMEN", "") and sys.argv[1] == "1":
    time.sleep(600)
print(f"seat {sys.argv[1]} is thinking private thoughts about its card", file=sys.stderr)
print(1)
