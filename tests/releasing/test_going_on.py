"""From the upload on: the platform's verdicts, outages, and the same command again."""

import json
from pathlib import Path

import pytest

from coworld_author import UsageError, load_report, render
from tests.hosted.wire import refusal
from tests.releasing.quick import CHECKS, edit, sent, states
from tests.standin.coworlds import Failure

pytestmark = pytest.mark.slow


def test_a_release_ends_with_one_record_and_leaves_two_items_to_a_person(release, platform):
    options = {"select": [*CHECKS, "hosted.replay-watched", "hosted.docs-read"], "strict": True}
    report = release(**options)
    assert (report.exit_code(), report.verdict, sent(platform)) == (0, "partial", [1, 1, 2, 0])
    assert load_report("out").release == report.release
    assert "exit code 3" not in render(report, "text")
    assert "::error" not in render(report, "github", strict=True)
    assert "<error" not in render(report, "junit", strict=True)
    page = Path("out/transcript.html").read_text()
    for shown in (*platform.coworlds.all, *platform.requests, "tally-1.0.0-baseline:v1", "Left to a person"):
        assert shown in page
    assert "author@example.org" not in Path("out/hosted-checklist.md").read_text() + render(report, "github")

    attested = release(attest=["replay-watched", "docs-read"], confirm=False, **options)
    assert (attested.verdict, sent(platform)) == ("pass", [1, 1, 2, 0])


def test_a_fresh_machine_sends_nothing_twice(release, platform):
    league = platform.leagues.add("tally")
    first, second = (release(league=league, output_dir=folder) for folder in ("here", "there"))
    assert (second.exit_code(), sent(platform)) == (0, [1, 1, 2, 1])
    assert (second.release.policies, second.release.requests) == (first.release.policies, first.release.requests)


def test_answers_that_are_lost_are_made_up_for(release, platform):
    for call in ("coworlds/upload$", "docker-img/complete", "league-submissions"):
        platform.api.fault(f"POST .*{call}", refusal(502), times=1, after=True)
    league = platform.leagues.add("tally")
    assert [release(league=league).exit_code() for _ in range(3)] == [3, 3, 0]
    assert sent(platform) == [1, 1, 2, 1]


def test_options_that_change_are_not_shown_as_done(release, platform):
    Path("key").write_text("first")
    release(secrets=["key=file:key"])
    Path("key").write_text("second")
    changed = {"secrets": ["key=file:key"], "attempt": 2, "league": platform.leagues.add("tally")}
    with pytest.raises(UsageError) as raised:
        release(confirm=False, **changed)
    to_do = [line.split()[1] for line in raised.value.message.splitlines() if "  - " in line and "(done)" not in line]
    assert to_do == ["Store", "Spend", "Submit"]

    declined = states(release(confirm=lambda _: False, **changed))
    assert [declined[step] for step in ("upload", "policies")] == ["done", "done"]
    assert "done" not in [declined[step] for step in ("secrets", "verify", "submit")]

    assert len(release(**changed).release.requests) == 4
    assert (sent(platform), platform.coworlds.secrets) == ([1, 1, 4, 1], {("tally", "key"): b"second"})


@pytest.mark.parametrize("call", ["whoami", "GET .*experience-requests"])
def test_an_outage_erases_nothing(release, platform, call):
    requests = release().release.requests
    platform.api.fault(call, refusal(503))
    report = release()
    assert (report.exit_code(), report.release.requests) == (3, requests)
    assert json.loads(Path("out/release.json").read_text())["requests"] == requests
    assert sorted(requests) == sorted(platform.requests) != []


@pytest.mark.parametrize("held", ["certification", "canonical"])
def test_it_believes_the_platform_and_not_the_printed_canonical(release, platform, held):
    platform.held.add(held)
    report = release(wait_seconds=0.2)
    assert (report.exit_code(), states(report)["promotion"], sent(platform)) == (3, "stopped", [1, 0, 0, 0])
    assert not report.release.canonical
    with pytest.raises(UsageError, match="unfinished release of tally"):
        release(version="1.0.1")
    platform.held.clear()
    assert (release().release.canonical, sent(platform)) == (True, [1, 1, 2, 0])


def test_a_failed_hosted_certification_is_explained_and_the_next_version_mends_it(release, project, platform):
    platform.coworlds.certification_failure = Failure()
    report = release()
    assert (report.exit_code(), states(report)["promotion"], sent(platform)) == (1, "failed", [1, 0, 0, 0])
    assert "A bundled player never connected" in render(report, "text")

    platform.coworlds.certification_failure = None
    edit(project)
    with pytest.raises(UsageError, match="now builds another package"):
        release()
    assert release(version="1.0.1").exit_code() == 0
    assert [load_report(folder).release.version for folder in Path("out/earlier").iterdir()] == ["1.0.0"]


def test_a_certification_that_the_platform_broke_is_asked_for_again(release, platform):
    platform.coworlds.certification_failure = Failure("smoke-episode", "platform_error", "A node went away", True)
    assert release().exit_code() == 3
    platform.coworlds.certification_failure = None
    assert (release().exit_code(), platform.counts["retry"], sent(platform)) == (0, 1, [1, 1, 2, 0])


def test_a_failed_hosted_episode_keeps_the_baselines_from_the_league(release, platform):
    def fail_them():
        for request in platform.requests.values():
            for episode in request.episodes:
                episode.log("")
                episode.fail("game_error")

    platform.held.add("episodes")
    platform.api.fault("POST .*experience-requests", then=fail_them)
    report = release(league=platform.leagues.add("tally"))
    assert (report.exit_code(), states(report)["verify"], sent(platform)) == (1, "failed", [1, 1, 2, 0])
