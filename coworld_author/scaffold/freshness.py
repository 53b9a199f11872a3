"""One quick look at a generated project's plumbing, for `validate`."""

import os
from pathlib import Path

from coworld_author.errors import UsageError
from coworld_author.judge.declaration import PlumbingFacts
from coworld_author.manifest.text import Problem, printable
from coworld_author.report.record import Location
from coworld_author.scaffold.lock import LOCK, NewerLockError, hash_of
from coworld_author.scaffold.merging import aside, first_marker
from coworld_author.scaffold.origin import origin_of, read_text
from coworld_author.scaffold.template import is_authors, render_plumbing, template_digest


def plumbing_facts(folder: Path) -> PlumbingFacts | None:
    """None for a game that we did not generate."""
    name = printable(str(folder))
    try:
        origin = origin_of(folder)
    except NewerLockError:
        return PlumbingFacts(name, is_newer=True)
    except UsageError as error:
        place = Location(file=printable(str(folder / LOCK)))
        return PlumbingFacts(name, problems=(Problem(printable(error.message), error.remedy or "", place),))
    if origin is None:
        return None
    recorded = {path: saved for path, saved in origin.files.items() if not is_authors(path)}
    problems = []
    for path in recorded:
        if line := first_marker(read_text(folder / path) or ""):
            place = Location(file=printable(str(folder / path)), line=line)
            remedy = "Keep what is right from each side, and delete the markers."
            problems.append(Problem("The file holds a conflict that is not settled.", remedy, place))
        if os.path.lexists(folder / aside(path)):
            place = Location(file=printable(str(folder / aside(path))))
            problems.append(Problem(f"An upgrade left this for {path}.", "Take what you need, then delete it.", place))
    behind = 0
    # Rendering is the slow part, and a project of today's template needs none.
    if origin.template != template_digest(origin.chosen):
        wanted = {path: hash_of(text) for path, text in render_plumbing(origin.chosen).items()}
        behind = sum(recorded.get(path) != wanted.get(path) for path in {*recorded, *wanted})
    return PlumbingFacts(name, behind, problems=tuple(problems))
