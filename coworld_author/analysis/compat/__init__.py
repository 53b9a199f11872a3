"""Sets two versions of a game side by side."""
