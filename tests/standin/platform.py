"""A stand-in for the platform that starts empty, takes uploads, and plays what it was given."""

from collections import Counter

from tests.hosted.observatory import EpisodeApi
from tests.standin.coworlds import Coworlds
from tests.standin.dispatch import Dispatcher
from tests.standin.policies import Leagues, Policies
from tests.standin.shelf import Shelf


class Platform(EpisodeApi):
    """Serves the unmodified official CLI, and our own client, at `url`. Its one login is `observatory.TOKEN`.

        with Platform(OfficialRunner(tmp_path / "hosted"), docker_engine) as platform: ...

    `OfficialRunner` plays every episode for real; `SavedEpisodes(played)` plays none, and needs no engine. Images are
    never pushed: the stand-in shares `engine`, and lists each of its images as held.

    What happened:

    - `counts`: by kind, how often "coworld", "image", "secret", "policy", "submission" and "retry" were asked for,
      refused or not; how many of "player-file" and "viewer" were put; and how many of "request" were made, and of
      "episode" completed. `api.called(pattern)` has every call.
    - `coworlds.all`, `coworlds.secrets`, `policies.all`, `leagues.submissions` and `requests`: what it holds.

    Switches:

    - `held`: add "smoke", "certification", "canonical" or "episodes" to keep that pending until it is discarded.
    - `coworlds.smoke_error = "game_unhealthy"` and `coworlds.certification_failure = Failure()` fail later uploads.
    - `shelf.needs_push = True`: no image is held, and an upload is told to push. The push then fails.
    - `coworlds.add(manifest, visibility, owner)`, `policies.names_of_others` and `leagues.add(name)` set the scene.
    - `identity` is the answer to `/whoami`, and `api.fault(...)` breaks any call.

    Where the official package and its guides are silent, it takes the strict side: a version that exists is refused
    even with the same manifest, and each image policy or submission that is sent again makes another.
    """

    def __init__(self, runner, engine=None):
        super().__init__()
        self.counts, self.held = Counter(), set()
        self.shelf, self.coworlds = Shelf(self, engine), Coworlds(self)
        self.policies, self.leagues = Policies(self), Leagues(self)
        self.dispatcher = Dispatcher(self, runner)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        super().close()
        self.dispatcher.close()

    def _routes(self, call):
        routes = super()._routes(call) | {
            "GET /flags/me": lambda: {"flags": {"feed-v1": False}},
            "GET /v2/coworlds/[^/]+/feed-posts/check": lambda: {"human_name": None, "rounds": [], "sensei_due": None},
        }
        for part in (self.shelf, self.coworlds, self.policies, self.leagues):
            routes |= part.routes(call)
        return routes

    def _request_for(self, body):
        return self.dispatcher.request(body)

    def _viewer_folder(self, coworld_id):
        bundle = self.coworlds.all[coworld_id].manifest["game"]["replay_viewer"]["bundle"]
        return f"/viewers/{bundle.removeprefix('sha256:')}"

    def _needs_no_login(self, call, path):
        """`coworld download` sends no token."""
        public = [key for key, coworld in self.coworlds.all.items() if coworld.row["visibility"] == "public"]
        release = path.removeprefix("/v2/coworlds/").partition("/player-files/")[0]
        return call.method == "GET" and (path == "/v2/leagues" or release in public)

    def _serve_file(self, call):
        return self.shelf.receive(call) if call.method == "PUT" else super()._serve_file(call)
