"""One sound release on the stand-in platform, and ways to spoil it."""

import copy
import json
from functools import cached_property

from tests.hosted.wire import Answer


class Scene:
    """The request with a fixed seed is made on first use: most cases do without, and are quicker for it."""

    def __init__(self, observatory, ordinary):
        self.api, self.platform, self.request = observatory.api, observatory, ordinary
        self.first, self.all = ordinary.episodes[0], ordinary.episodes

    @cached_property
    def seeded(self):
        return self.platform.add_request(seeded=True)

    def score_all(self, *tables):
        for episode, scores in zip(self.all, tables, strict=True):
            episode.score(*scores)

    def edit_replay(self, episode, **changes):
        episode.artifacts["replay"] = json.dumps({**json.loads(episode.artifacts["replay"]), **changes}).encode()

    def seat_a_rival(self):
        self.first.row["participants"][1]["policy_name"] = "rival"
        del self.first.seat_logs[1]

    def list_a_row_without_scores(self):
        shown = copy.deepcopy(self.request.shown())
        shown["episodes"][0] |= {"scores": [], "participant_scores": []}
        self.api.fault(f"{self.request.id}$", Answer(shown))

    def lose_replay(self):
        del self.first.artifacts["replay"]
        self.platform.public.clear()

    def fail_certification(self, **failure):
        failure = {"kind": "replay_unloadable", "detail": "No frame.", "remediation": "Serve /replay.", **failure}
        self.platform.certification |= {"state": "failed", "certified": False, "failure": failure}
        self.platform.certification["failed_step"] = "replay-loadable"

    def manifest(self, *path):
        node = self.platform.release["manifest"]
        for key in path:
            node = node[key]
        return node
