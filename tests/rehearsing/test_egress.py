"""The closed network. Every host named here is either this machine or a name that cannot exist."""

import http.server
import ipaddress
import os
import threading

import pytest

from coworld_author.evidence.episode import GAME_STDERR
from coworld_author.evidence.episode_record import OutsideCall, ProgramRecord
from coworld_author.manifest.settings import load_settings
from tests.rehearsing.scripts import Run, turns
from tests.support.specimen import certify_specimen, complaints

FETCH = "import urllib.request; urllib.request.urlopen({url!r}, timeout=3)"
TRY = "try: {code}\nexcept OSError as error: print('refused:', getattr(error, 'reason', ''))"


def starting_with(role, code):
    """The specimen's game or player runs this code first."""

    def edit(manifest):
        runnable = manifest["game"]["runnable"] if role == "game" else manifest["player"][0]
        runnable["run"] = ["python", "-c", f"{code}\nexec(open('{role}.py').read())"]

    return edit


@pytest.fixture
def site():
    """Serves at an address of this machine, and lists the paths that it was asked for."""
    servers = []

    def serve(host):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.server.asked.append(self.path)
                self.send_response(204)
                self.end_headers()

        servers.append(server := http.server.ThreadingHTTPServer((host, 0), Handler))
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def outside_host(docker_engine, specimen_image):
    """A server that can be reached only by leaving the run's network."""
    gateway = next(
        ipaddress.ip_network(docker_engine.networks.get("bridge").attrs["IPAM"]["Config"][0]["Subnet"]).hosts()
    )
    command = ["python", "-m", "http.server", "8000"]
    server = docker_engine.containers.run(specimen_image, command, ports={8000: (str(gateway),)}, detach=True)
    try:
        server.reload()
        yield str(gateway), server.ports["8000/tcp"][0]["HostPort"]
    finally:
        server.remove(force=True)


@pytest.mark.trips("contract.egress")
def test_a_player_that_needs_a_download_fails_and_nothing_else_is_blamed(tmp_path, specimen_image, outside_host):
    edit = starting_with("player", FETCH.format(url="http://{}:{}/".format(*outside_host)))
    report = certify_specimen(tmp_path, image=specimen_image, edit=edit, scenarios=["smoke", "seeded-1", "silent-seat"])
    assert complaints(report) == {"contract.egress": "fail"}
    assert "The player baseline tried to reach" in report.check("contract.egress").findings[0].message
    assert report.episodes[0].ending == "finished"


def test_who_tried_to_reach_what_is_told(tmp_path, specimen_image):
    calls = [FETCH.format(url="https://models.invalid/v1"), "__import__('socket').gethostbyname('stats.invalid')"]
    edit = starting_with("game", "\n".join(TRY.format(code=code) for code in calls))
    report = certify_specimen(tmp_path, image=specimen_image, edit=edit, scenarios=["seeded-1"])
    assert complaints(report) == {"contract.egress": "warn"}
    # Only root may run a name server.
    hosts = ["models.invalid", "stats.invalid"][: 2 if os.getuid() == 0 else 1]
    assert [finding.message.split(",")[0] for finding in report.check("contract.egress").findings] == [
        f"The game tried to reach {host}" for host in hosts
    ]


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_only_a_declared_host_is_let_through_the_proxy(tmp_path, monkeypatch, site, declared):
    server = site("127.0.0.1")
    monkeypatch.setattr("coworld_author.harness.egress.HTTPS_PORT", server.server_port)
    code = (
        "import http.client, os; c = http.client.HTTPConnection(os.environ['HTTPS_PROXY'][7:]); "
        f"c.set_tunnel('localhost', {server.server_port}); c.request('GET', '/v1'); c.getresponse()"
    )
    report = certify_specimen(
        tmp_path,
        edit=starting_with("game", TRY.format(code=code)),
        settings="[network]\nhosts = ['LocalHost']" if declared else "",
        scenarios=["seeded-1"],
    )
    assert complaints(report) == ({} if declared else {"contract.egress": "warn"})
    assert server.asked == (["/v1"] if declared else [])


@pytest.mark.parametrize("host", ["https://api.example.com", "api.example.com:443", "*.example.com", "10.0.0.1", ""])
def test_a_host_that_hosted_would_not_take_is_refused(tmp_path, host):
    (tmp_path / "coworld-author.toml").write_text(f"[network]\nhosts = ['{host}']")
    (problem,) = load_settings(tmp_path).problems
    assert "is not a host name" in problem.message


def crashed(run, kinds, **observed):
    return run.episode(kinds, ending="game-exited", closed=True, game=ProgramRecord(exit_code=1), **observed)


def test_a_game_that_needs_a_host_in_the_league_only_warns(tmp_path):
    run = Run(tmp_path)
    run.episode("ordinary", turns([5]), closed=True)
    crashed(run, "league variant", script=turns([5]), variant="league", outside_calls=[OutsideCall(host="a.invalid")])
    assert run.statuses("contract.egress", "variants.league") == "warn unchecked"


def test_a_call_that_the_game_lives_without_excuses_no_crash(tmp_path):
    run, calls = Run(tmp_path), [OutsideCall(host="a.invalid")]
    run.episode("ordinary", turns([5]), closed=True, outside_calls=calls)
    crashed(run, "league variant", script=turns([5]), variant="league", outside_calls=calls)
    assert run.statuses("contract.egress", "variants.league") == "warn fail"


def test_a_players_call_excuses_no_crash_of_the_game(tmp_path):
    run = Run(tmp_path)
    crashed(run, "ordinary", outside_calls=[OutsideCall(slot=0, host="a.invalid")])
    assert run.statuses("contract.egress", "contract.finishes") == "warn fail"


@pytest.mark.parametrize(("closed", "expected"), [(True, "warn unchecked"), (False, "unchecked fail")])
def test_a_lookup_that_we_could_not_see_is_read_from_the_log(tmp_path, closed, expected):
    run = Run(tmp_path)
    record = crashed(run, "ordinary")
    record.closed = closed
    log = tmp_path / record.name / GAME_STDERR
    log.parent.mkdir()
    log.write_text('Error: unhandled exception: Additional info: "Temporary failure in name resolution" [OSError]')
    assert run.statuses("contract.egress", "contract.finishes") == expected
