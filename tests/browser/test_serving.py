"""What a page is served, and what it can reach."""

import gzip
import socket
import subprocess
import zlib

import httpx
import pytest

from coworld_author.browser.chromium import authority
from coworld_author.browser.replays import watch_hosted_viewer
from coworld_author.browser.viewer_host import CONTENT_SECURITY_POLICY
from coworld_author.checks.replay.visits import viewer_outcomes
from coworld_author.judge.declaration import Seen, Unchecked
from tests.browser.viewers import episode_in, replay, write_bundle
from tests.support.oracle import oracle_python
from tests.support.viewer_host import hosting


def get(url):
    return httpx.get(url, trust_env=False)


def test_the_bundle_is_served_only_under_its_prefix_and_on_another_origin(tmp_path):
    bundle = write_bundle(tmp_path / "viewer")
    (bundle / "core.wasm").write_bytes(b"\0asm")
    (tmp_path / "private").write_text("not the bundle's")
    with hosting(bundle, b"{}") as host:
        page = get(host.viewer_url)
        assert page.text.startswith("<!doctype html>\n<script>")
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert get(f"{host.bundle_url}core.wasm").headers["Content-Type"] == "application/wasm"
        outside = [f"{host.origins[1]}/core.wasm", f"{host.bundle_url}%2e%2e/private", f"{host.bundle_url}%00"]
        assert [get(url).status_code for url in outside] == [404] * 3
        assert host.origins[0] != host.origins[1]
        assert host.bundle_url in get(host.url).text


def test_a_file_is_served_as_it_is_now_and_never_as_a_download(tmp_path):
    (tmp_path / "art").mkdir()
    (tmp_path / "art/a b.js.gz").write_bytes(gzip.compress(b"stale"))
    with hosting(tmp_path, tmp_path / "replay") as host:
        url = f"{host.bundle_url}art/a%20b.js"
        assert [get(one).status_code for one in (url, f"{host.bundle_url}art", host.replay_url)] == [404] * 3
        (tmp_path / "art/a b.js").write_text("fresh")
        served, head = get(url), httpx.head(url, trust_env=False)
    assert (served.text, served.headers["Content-Type"]) == ("fresh", "text/javascript; charset=utf-8")
    assert not {"content-disposition", "content-encoding"} & set(served.headers)
    assert (head.content, head.headers["Content-Length"]) == (b"", "5")


@pytest.mark.parametrize("written", [b'{"turns": []}', gzip.compress(b"{}", mtime=0), zlib.compress(b"{}")], ids=str)
def test_opting_in_compresses_once_and_with_no_header(tmp_path, written):
    (tmp_path / "replay").write_bytes(written)
    with hosting(tmp_path, tmp_path / "replay", compress=True) as host:
        served = get(host.replay_url)
    assert "Content-Encoding" not in served.headers
    assert (gzip.decompress(served.content) if written.startswith(b"{") else served.content) == written


def test_the_policy_is_the_official_one():
    ask = "from coworld.replay_viewer import STATIC_REPLAY_BUNDLE_CSP as policy; print(policy)"
    assert subprocess.check_output([oracle_python(), "-c", ask], text=True).strip() == CONTENT_SECURITY_POLICY


def test_a_hosted_viewer_plays_and_reaches_no_server_but_those_allowed(tmp_path, browser_path):
    bundle, episode = write_bundle(tmp_path / "viewer"), episode_in(tmp_path)
    episode.folder.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as bystander, hosting(bundle, replay()) as host:
        call = f"fetch('http://127.0.0.1:{bystander.getsockname()[1]}/?signature=private').catch(() => {{}})"
        with (bundle / "index.html").open("a") as page:
            page.write(f'<script>{call}; new Worker(URL.createObjectURL(new Blob(["{call}"])))</script>')
        record = watch_hosted_viewer(host.viewer_url, episode.folder, allow=[host.replay_url])
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    assert [miss.cause for miss in record.visits["replay"].misses] == ["fenced"]
    assert "private" not in (episode.folder / "browser.json").read_text()
    reached_out, *rest = viewer_outcomes(episode)
    assert (reached_out.severity, [type(outcome) for outcome in rest]) == ("warn", [Seen] * 3)


def test_a_viewer_url_that_is_no_web_address_is_not_opened(tmp_path):
    episode = episode_in(tmp_path)
    episode.folder.mkdir(parents=True)
    watch_hosted_viewer((tmp_path / "index.html").as_uri(), episode.folder)
    assert list(viewer_outcomes(episode)) == [Unchecked("The platform's viewer URL is not a web address.")]


def test_only_a_plain_host_can_be_allowed():
    assert [authority(url) for url in ("https://a.test/x", "ws://[::1]:81")] == ["a.test:443", "[::1]:81"]
    assert {authority(url) for url in ("https://*/", "https://.test", "http://a,b", "s3://a", "http://a:b")} == {None}
