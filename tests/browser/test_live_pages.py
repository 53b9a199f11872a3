"""The live pages' checks, on visits that no browser had to make."""

import json

import pytest

from coworld_author.evidence.browser import Miss, Shot, SocketUse, Visit, save_visits
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import load_source
from tests.support.specimen import manifest

DRAWN, BLANK = [Shot(at=1)], [Shot(at=1, blank=True)]
CONNECTED = [SocketUse(url="global", place="prefix", received=1)]
AT_THE_ROOT = [SocketUse(url="/global", place="outside-prefix", error="404")]
ROOT_FILES = [Miss(url=url, kind="script", cause="outside-prefix") for url in ("/client/a.js", "/client/b.js")]
NO_SCRIPT = [Miss(url="client/a.js", kind="script", cause="status", detail="404")]


def findings(folder, **visits):
    episode = Episode(folder / "episodes/doors", EpisodeRecord(name="doors", kinds=["doors"], ending="finished"))
    episode.folder.mkdir(parents=True)
    save_visits(episode.folder, "", {name: Visit(has_scripts=True, **seen) for name, seen in visits.items()})
    (folder / "coworld_manifest.json").write_text(json.dumps(manifest(image="specimen")))
    evidence = Evidence(folder, RunRecord(command="certify"), [episode])
    case = Case("certify", load_source(folder / "coworld_manifest.json"), SettingsSource(), evidence=evidence)
    return [(result.id, finding) for result in judge([case], Selection(["pages"])) for finding in result.findings]


@pytest.mark.parametrize(
    ("live_view", "player_page", "check_id"),
    [
        ({"misses": ROOT_FILES, "errors": ["start is not defined"]}, {"misses": ROOT_FILES}, "pages.assets"),
        ({"misses": ROOT_FILES, "sockets": AT_THE_ROOT}, {"sockets": AT_THE_ROOT}, "pages.assets"),
        ({"sockets": AT_THE_ROOT, "errors": ["not open"]}, {"sockets": AT_THE_ROOT}, "pages.socket"),
    ],
)
def test_root_absolute_urls_are_one_warning_that_says_what_breaks(tmp_path, live_view, player_page, check_id):
    [(found_by, finding)] = findings(tmp_path, **{"global": live_view, "player": player_page})
    assert (found_by, finding.severity) == (check_id, "warn")
    assert "/client/global and /client/player" in finding.message
    assert "live watching and human play" in finding.message


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ({"shots": BLANK, "errors": ["SyntaxError"]}, [("pages.errors", "fail")]),
        ({"shots": BLANK, "errors": ["unwind"], "sockets": CONNECTED}, [("pages.errors", "warn")]),
        ({"shots": DRAWN, "console": ["no sound"], "sockets": CONNECTED}, []),
        ({"shots": BLANK, "misses": NO_SCRIPT, "errors": ["start is not defined"]}, [("pages.assets", "fail")]),
        ({"shots": DRAWN, "misses": NO_SCRIPT, "sockets": CONNECTED}, [("pages.assets", "warn")]),
        ({"hung": True}, [("pages.errors", "fail")]),
        ({"trouble": "The browser died."}, []),
    ],
)
def test_only_a_page_that_is_no_client_at_all_fails(tmp_path, seen, expected):
    assert [(name, finding.severity) for name, finding in findings(tmp_path, **{"global": seen})] == expected
