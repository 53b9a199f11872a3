"""The browser as `certify` drives it, on the specimen's own servers."""

import pytest

from coworld_author.browser.chromium import VARIABLE, NoBrowserError, find_browser, install_command
from coworld_author.errors import UsageError
from coworld_author.judge.registry import checks_for
from coworld_author.report.record import Report
from tests.support.specimen import certify_specimen, complaints, unchecked

IN_A_BROWSER = [check.id for check in checks_for("certify") if "browser" in check.needs]
IN_A_BROWSER.remove("replay.viewer-markup")  # It would have the wrong moves played.
PAGE_FAULTS = "global-page-leaves-prefix global-page-root-asset player-page-ignores-address player-page-throws"


def certified(made_once, name, switches, **options):
    folder = made_once(name, lambda to: certify_specimen(to, switches, browser=True, timeout_seconds=60, **options))
    return Report.model_validate_json((folder / "out/report.json").read_bytes()), folder / "out"


@pytest.mark.long
def test_the_sound_specimen_passes_through_its_own_replay_server(made_once):
    report, out = certified(made_once, "sound", "viewer-scores", select=IN_A_BROWSER)
    assert (complaints(report), unchecked(report)) == ({}, {})
    skipped = {name.removeprefix("replay.viewer-") for name in IN_A_BROWSER if report.check(name).status == "skip"}
    assert skipped == {"gzip", "ready", "corrupt", "model.viewer"}
    page = (out / "transcript.html").read_text()
    assert all(title in page for title in ("Left alone", "In the hosted embed", "With a broken seat", "The live view"))


@pytest.mark.long
@pytest.mark.parametrize(
    ("check_id", "status", "says"),
    [
        pytest.param(
            "pages.assets",
            "warn",
            "URLs in /client/global, such as /client/page.css, leave the path prefix",
            marks=pytest.mark.trips("pages.assets"),
        ),
        pytest.param(
            "pages.address",
            "warn",
            "Given its socket's URL in `address`, /client/player opens player instead.",
            marks=pytest.mark.trips("pages.address"),
        ),
        pytest.param(
            "pages.errors",
            "warn",
            "/client/player raised an error: Error: no handler for client/player.",
            marks=pytest.mark.trips("pages.errors"),
        ),
    ],
)
def test_each_fault_of_a_live_page_is_put_down_to_that_page(made_once, check_id, status, says):
    report, out = certified(made_once, "faulty-pages", PAGE_FAULTS, select=["pages"], ignore=["pages.in-play"])
    [finding] = report.check(check_id).findings
    assert (finding.severity, finding.message[: len(says)]) == (status, says)
    assert "token=" not in (out / "episodes/doors/browser.json").read_text()


LATE_FAULTS = (
    "viewer-scores viewer-wrong-winner viewer-needs-short-games viewer-needs-every-seat player-page-throws-in-play"
)


def trips(check_id, status, says):
    return pytest.param(check_id, status, says, marks=pytest.mark.trips(check_id))


@pytest.mark.long
@pytest.mark.parametrize(
    ("check_id", "status", "says"),
    [
        trips("replay.viewer-league", "fail", "In the replay of variant league, the viewer"),
        trips("replay.viewer-endings", "fail", "s into the replay, the viewer raised an error: TypeError"),
        trips("replay.viewer-results", "warn", "has the highest score"),
        trips("pages.in-play", "fail", "ReferenceError: showCard is not defined"),
    ],
)
def test_faults_beyond_the_fixtures_opening_are_found(made_once, check_id, status, says):
    select = ["replay.viewer-league", "replay.viewer-endings", "replay.viewer-results", "pages.in-play"]
    report, _ = certified(made_once, "late-faults", LATE_FAULTS, select=select)
    [finding] = report.check(check_id).findings
    assert finding.severity == status
    assert says in finding.message


@pytest.mark.long
@pytest.mark.trips("pages.socket")
def test_root_absolute_sockets_are_one_warning_for_the_live_pages_and_the_replay_is_still_judged(made_once):
    switches = "global-page-leaves-prefix player-page-leaves-prefix viewer-root-socket"
    select = ["pages", "replay.viewer-assets", "replay.viewer-advances"]
    report, _ = certified(made_once, "root-absolute", switches, select=select)
    assert complaints(report) == {"pages.socket": "warn", "replay.viewer-assets": "warn"}
    [finding] = report.check("pages.socket").findings
    assert "live watching and human play" in finding.message
    assert (report.check("replay.viewer-advances").status, report.exit_code()) == ("pass", 0)


@pytest.mark.slow
def test_with_no_browser_the_checks_are_unchecked_with_the_way_to_get_one(tmp_path, monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    settings = "[browser]\nexecutable = 'tools/chrome'\n"
    report = certify_specimen(tmp_path, browser=True, settings=settings, select=["pages.socket", "replay.viewer-draws"])
    assert (report.verdict, report.exit_code()) == ("partial", 0)
    assert set(unchecked(report)) == {"pages.socket", "replay.viewer-draws"}
    assert all("tools/chrome" in reason and install_command() in reason for reason in unchecked(report).values())


def test_the_browser_is_looked_for_by_variable_then_setting_then_path(tmp_path, monkeypatch):
    for name in ("chromium", "set", "exported"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(VARIABLE, "exported")
    assert find_browser("./set", tmp_path) == tmp_path / "exported"
    monkeypatch.delenv(VARIABLE)
    assert find_browser("./set", tmp_path) == tmp_path / "set"
    assert find_browser() == tmp_path / "chromium"
    with pytest.raises(NoBrowserError, match="names absent, which is not a program"):
        find_browser("absent")


def test_quick_cannot_watch_to_the_end(tmp_path):
    with pytest.raises(UsageError, match="--quick opens none"):
        certify_specimen(tmp_path, quick=True, watch_to_end=True)
