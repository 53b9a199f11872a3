"""`certify --watch`. `rounds.py` is the loop, and the place to start reading."""
