"""The viewer that shows the replay."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, fail
from coworld_author.checks.played import CERTIFYING, why_nothing
from coworld_author.manifest.package_files import viewer_fault


@check(
    "replay.bundle",
    "The built viewer bundle has a page",
    why="The official check only looks for the folder, so an index.html of zero bytes passes it.",
    fix="Make tools/build_replay_viewer.sh write index.html and its assets into the folder that it is given.",
    commands=CERTIFYING,
    needs=("build",),
    step="replay-loadable",
)
def bundle(case: Case) -> Iterator[Outcome]:
    manifest = case.source.manifest
    if manifest and manifest.game.replay_viewer is None:
        yield Skip("The game has no static replay viewer.")
    elif case.built is None:
        yield why_nothing(case)
    elif (facts := case.built.viewer_bundle) is None:
        yield Unchecked("The viewer bundle is not beside this manifest; certify the project that built it.")
    elif viewer_fault(facts):
        yield Unchecked("The bundle must be mended first; see manifest.viewer-bundle.")
    elif (facts.path / "index.html").stat().st_size == 0:
        yield fail("The viewer's index.html is empty.", location=case.source.locate("game", "replay_viewer", "bundle"))
    else:
        yield Seen()
