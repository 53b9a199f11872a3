import asyncio
import gzip
import time
import tracemalloc
from email.utils import formatdate

import pytest

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.hosted import client
from coworld_author.hosted.client import ATTEMPTS, Client, route, server_address
from coworld_author.hosted.credentials import find_token
from coworld_author.hosted.episodes import public_replay_url
from coworld_author.hosted.transport import TOKEN_MARK
from tests.hosted.observatory import TOKEN
from tests.hosted.wire import Answer, Server, refusal

SERVER = "http://127.0.0.1:9/api"


@pytest.fixture
def servers():
    pair = Server(lambda call: b"ours"), Server(lambda call: b"theirs")
    yield pair
    for server in pair:
        server.close()


@pytest.fixture
def api(servers):
    return servers[0]


@pytest.fixture
def ask(api):
    async def with_client(work):
        async with Client(api.origin, TOKEN) as opened:
            return await work(opened)

    return lambda work: asyncio.run(with_client(work))


@pytest.fixture
def download(ask, tmp_path):
    def fetch(limit=2**20):
        gap = ask(lambda opened: opened.download(opened.url("/file"), tmp_path / "file", limit))
        assert [path.name for path in tmp_path.iterdir()] == ([] if gap else ["file"])
        return gap or (tmp_path / "file").read_bytes()

    return fetch


def test_the_token_goes_to_the_apis_origin_alone(servers, download):
    api, storage = servers
    api.fault("/file", Answer(b"", 307, {"Location": "/moved"}))
    api.fault("/moved", Answer(b"", 302, {"Location": f"{storage.origin}/signed"}))

    assert download() == b"theirs"
    assert [call.headers.get("Authorization") for call in api.calls] == [f"Bearer {TOKEN}"] * 2
    assert TOKEN not in str(storage.calls)
    assert storage.calls[0].headers["User-Agent"].startswith("coworld-author/")


@pytest.mark.parametrize(("location", "says"), [("/file", "without end"), ("file:///replay", "not an https URL")])
def test_a_redirect_that_leads_nowhere_is_a_gap(api, download, location, says):
    api.fault("/file", Answer(b"", 302, {"Location": location}))
    assert says in download().detail


@pytest.mark.parametrize(
    "fault",
    [
        {"answer": refusal(429)},
        {"answer": Answer(b"<html>Bad gateway</html>", 502)},
        {"cut": True},
        {"answer": Answer(gzip.compress(b"ours" * 99)[:-9], headers={"Content-Encoding": "gzip"})},
    ],
    ids=["429", "502", "cut", "cut gzip"],
)
def test_a_passing_fault_is_retried_a_bounded_number_of_times(api, download, tmp_path, fault):
    api.fault("/file", times=2 * ATTEMPTS - 1, **fault)

    assert (download().kind, len(api.calls)) == ("unreachable", ATTEMPTS)
    assert (download(), len(api.calls)) == (b"ours", 2 * ATTEMPTS)


@pytest.mark.parametrize(("status", "kind"), [(403, "denied"), (404, "absent"), (422, "unreadable")])
def test_a_refusal_is_not_retried(api, download, status, kind):
    api.fault("/file", refusal(status, {"message": f"No, {TOKEN}"}))
    gap = download()

    assert (gap.kind, len(api.calls)) == (kind, 1)
    assert gap.detail == f"the server answered {status} (No, {TOKEN_MARK.decode()})"


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(api, download, status):
    arrivals = []
    api.fault("/file", refusal(status, Retry_After="0.3"), times=1, then=lambda: arrivals.append(time.monotonic()))

    assert download() == b"ours"
    assert time.monotonic() - arrivals[0] >= 0.3


@pytest.mark.parametrize("header", ["3600", formatdate(time.time() + 86_400, usegmt=True)], ids=["seconds", "date"])
def test_a_long_retry_after_ends_the_run_instead_of_hanging_it(api, download, header):
    api.fault("/file", refusal(429, Retry_After=header))
    with pytest.raises(CannotJudgeError, match="asks for a pause of"):
        download()


def test_a_body_is_capped_after_decompression_in_little_memory(api, download):
    api.fault("/file", Answer(gzip.compress(bytes(48 * 2**20), 1), headers={"Content-Encoding": "gzip"}))
    tracemalloc.start()
    gap = download(limit=16 * 2**20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert gap.detail == "it is larger than the cap of 16 MiB"
    assert peak < 8 * 2**20


def test_the_token_is_taken_out_wherever_the_chunks_fall(api, download):
    content = (b"x" * 1000 + TOKEN.encode()) * 900
    api.fault("/file", Answer(gzip.compress(content), headers={"Content-Encoding": "gzip"}))
    assert download() == content.replace(TOKEN.encode(), TOKEN_MARK)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (lambda at: {"entries": [at], "next_cursor": str(at + 1) if at < 2 else None}, [0, 1, 2]),
        (lambda at: Answer([at], headers={"X-Next-Cursor": at + 1} if at < 2 else {}), [0, 1, 2]),
        (lambda at: {"entries": [at], "next_cursor": "1"}, "the list's pages never end"),
        (lambda at: b"<html>", "the reply is not JSON"),
        (lambda at: b"[" * 5000, "the reply is not JSON"),
        (lambda at: b'["cut \\ud83d"]', ["cut ?"]),
    ],
)
def test_lists_are_read_to_their_end(api, ask, page, expected):
    api.respond = lambda call: page(int(call.query.get("cursor", [0])[0]))
    reply = ask(lambda opened: opened.get_all("/list", {"limit": 1}))

    assert (reply.gap.detail if reply.gap else reply.value) == expected
    assert all(call.query["limit"] == ["1"] for call in api.calls)


def test_an_outage_is_not_sat_through_call_by_call(api, ask, monkeypatch):
    async def ask_and_ask(opened):
        for _ in range(100):
            await opened.get("/list")

    monkeypatch.setattr(client, "ATTEMPTS", 1)
    api.fault("/list", refusal(500))
    with pytest.raises(CannotJudgeError, match="keeps failing"):
        ask(ask_and_ask)


def test_an_id_is_one_segment_of_a_route(api, ask):
    ask(lambda opened: opened.get(route("v2", "..", "a/b?c")))
    assert api.calls[0].target == "/observatory/v2/%2E%2E/a%2Fb%3Fc"


def test_addresses_are_read_as_the_official_client_reads_them():
    assert {server_address(f" {SERVER}{tail}") for tail in ("", "/", "/observatory/")} == {SERVER}
    for wrong in ("127.0.0.1/api", "http://me:pw@127.0.0.1", "http://127.0.0.1:99999", "http://", ""):
        with pytest.raises(UsageError, match="--server"):
            server_address(wrong)
    assert public_replay_url("s3://bucket/a/b.replay") == "https://bucket.s3.amazonaws.com/a/b.replay"
    assert public_replay_url("conductor://job/1") is public_replay_url("file:///replay") is None


def sessions(expires_at):
    cache = f"{{p: {{token: ply_1, expires_at: {expires_at}}}}}"
    return f"player_sessions:\n  {SERVER}:\n    active: p\n    cache: {cache}\n"


@pytest.fixture
def credentials(tmp_path, monkeypatch):
    monkeypatch.delenv("COWORLD_AUTHOR_TOKEN")
    (tmp_path / "softmax").mkdir()
    return tmp_path / "softmax/credentials.yaml"


@pytest.mark.parametrize(
    ("more", "variable", "token"),
    [
        ("novelty: 1\n", "", "usr_1"),
        (sessions("'2999-01-01T00:00:00Z'"), "", "ply_1"),
        (sessions("2001-01-01 00:00:00"), "", "usr_1"),
        (sessions("'2999-01-01T00:00:00Z'"), " env_1\n", "env_1"),
    ],
)
def test_the_variable_outranks_an_active_player_who_outranks_the_user(credentials, monkeypatch, more, variable, token):
    credentials.write_text(f"tokens:\n  {SERVER}: usr_1\n{more}")
    monkeypatch.setenv("COWORLD_AUTHOR_TOKEN", variable)
    assert find_token(SERVER) == token


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "no credential for"),
        (f"tokens: {{http://127.0.0.1:8: {TOKEN}}}", "has one for http://127.0.0.1:8"),
        (f"tokens: [{TOKEN}]", "unknown shape at tokens"),
        (f"tokens:\n  a: {TOKEN}: b", "not valid YAML at line 2"),
        (f"tokens:\n  {SERVER}: Bearer {TOKEN}", "holds a space"),
    ],
)
def test_a_bad_credential_file_is_named_and_never_quoted(credentials, text, says):
    credentials.write_text(text)
    with pytest.raises(CannotJudgeError, match=says) as raised:
        find_token(SERVER)
    assert TOKEN not in raised.value.message
