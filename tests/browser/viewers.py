"""The specimen's viewer as a static bundle, watched on replays that no game had to play."""

import json

from coworld_author.browser import replays
from coworld_author.evidence.browser import save_visits
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection, all_checks
from coworld_author.manifest.settings import GameSettings, SettingsSource
from coworld_author.manifest.source import load_source
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.configs import HOSTED_NAMES
from tests.support.specimen import SPECIMEN, manifest

NAMES = HOSTED_NAMES[1:3]
_KINDS = {"wide": "smoke", "gzip": "smoke", "to-end": "smoke", "corrupt": "smoke", "narrow": "roster", "gap": "dropped"}


def write_bundle(folder, switches=""):
    folder.mkdir(parents=True)
    named = " ".join(f"viewer-{switch}" for switch in switches.split())
    (folder / "index.html").write_text((SPECIMEN / "viewer.html").read_text().replace("$SWITCHES", named))
    return folder


def replay(actions=(1, 2), turns=7):
    return json.dumps({"names": NAMES, "turns": [{"actions": actions}] * turns}).encode()


async def watch(watcher, folder, switches, how):
    bundle = write_bundle(folder / "viewer", switches)
    viewer = replays.StaticViewer(bundle, replay([1, None] if how == "gap" else [1, 2]), compress=how == "gzip")
    if how == "corrupt":
        visits = await replays.watch_corrupt(
            watcher, bundle, resolve_profile(None, GameSettings()).viewer_error_phrases.pattern
        )
    elif how == "narrow":
        visits = await replays.watch_narrow(watcher, viewer, NAMES)
    else:
        visits = await replays.watch_and_rule_out_gzip(watcher, viewer, float("inf") if how == "to-end" else None)
    (folder / "episodes/watched").mkdir(parents=True)
    save_visits(folder / "episodes/watched", watcher.browser.version, visits)


def episode_in(folder, how="wide"):
    seats = [SeatRecord(slot=slot, player="baseline", name=name) for slot, name in enumerate(NAMES)]
    record = EpisodeRecord(name="watched", kinds=[_KINDS[how]], ending="finished", seats=seats, hosted_names=True)
    return Episode(folder / "episodes/watched", record)


def judged(folder, how, scratch, also=()):
    """The viewer checks' results, by id."""
    document = manifest(image="specimen")
    document["game"]["replay_viewer"] = {"bundle": "viewer", "replay_compression": "gzip"}
    (scratch / "coworld_manifest.json").write_text(json.dumps(document))
    evidence = Evidence(folder, RunRecord(command="certify"), [episode_in(folder, how)])
    case = Case("certify", load_source(scratch / "coworld_manifest.json"), SettingsSource(), evidence=evidence)
    ids = [check.id for check in all_checks(["replay"]) if "browser" in check.needs or check.id in also]
    return {result.id: result for result in judge([case], Selection(ids)) if result.id in ids}
