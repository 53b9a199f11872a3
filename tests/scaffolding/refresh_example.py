"""`python -m tests.scaffolding.refresh_example` gives the example game today's plumbing and lock."""

import subprocess
import sys

from coworld_author.scaffold.choices import Choices
from coworld_author.scaffold.template import is_authors, render_project
from tests.support.specimen import REPOSITORY

EXAMPLE = REPOSITORY / "example_game"
CHOICES = Choices("pearl-rush", "coworld-author", "platform-hosted", 2, 4)

if __name__ == "__main__":
    for path, text in render_project(CHOICES).items():
        if not is_authors(path) or not (EXAMPLE / path).exists():
            (EXAMPLE / path).parent.mkdir(parents=True, exist_ok=True)
            (EXAMPLE / path).write_bytes(text.encode())
    subprocess.run([sys.executable, EXAMPLE / "tools/sync_docs.py"], check=True)
