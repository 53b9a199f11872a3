"""Where the last release is found, and what comes of comparing with it."""

import pytest

from tests.hosted.wire import refusal
from tests.releasing.quick import CHECKS, change_the_template, commit, edit, git, sent, states

pytestmark = pytest.mark.slow

COMPARING = [*CHECKS, "compat.config"]


@pytest.fixture
def first(release, project, platform):
    """Version 1.0.0 is released and committed. The project has since lost the variant that its league plays."""
    coworld_id = release(episodes=0, select=COMPARING).release.coworld_id
    commit(project)
    edit(project)
    change_the_template(project, lambda template: template["variants"][0].update(id="renamed"))
    return platform.coworlds.all[coworld_id]


@pytest.fixture
def second(release, first):
    return lambda **options: release(version="1.0.1", episodes=0, select=COMPARING, **options)


@pytest.fixture
def images_are_gone(first, platform, monkeypatch):
    monkeypatch.setenv("GONE", platform.shelf.local_image(first.manifest["game"]["runnable"]["image"])[-12:])


@pytest.mark.parametrize(("folder", "downloads"), [("out", False), ("fresh", True)])
def test_a_version_that_breaks_the_league_is_not_uploaded(first, second, platform, tmp_path, folder, downloads):
    report = second(output_dir=folder)
    assert (report.exit_code(), report.check("compat.config").status, sent(platform)[0]) == (1, "fail", 1)
    assert (report.release.previous, (tmp_path / folder / "previous").exists()) == (f"1.0.0 ({first.id})", downloads)


def test_private_images_are_built_again_from_the_tag(second, project, images_are_gone):
    git(project, "tag", "v1.0.0")
    report = second(output_dir="fresh")
    assert (report.check("compat.config").status, report.release.previous[-14:]) == ("fail", "git tag v1.0.0")


def test_one_that_cannot_be_had_is_unchecked_and_stops_a_strict_release(second, platform, images_are_gone):
    report = second(output_dir="fresh", strict=True)
    assert (report.exit_code(), report.check("compat.config").status, sent(platform)[0]) == (3, "unchecked", 1)
    assert "its images are private" in report.check("compat.config").reason


def test_an_outage_does_not_let_a_version_through(first, second, platform):
    platform.api.fault(f"GET .*/{first.id}$", refusal(503))
    report = second(output_dir="fresh")
    assert (report.exit_code(), states(report)["certify"], sent(platform)[0]) == (3, "stopped", 1)


def test_a_tag_with_the_games_name_comes_before_a_plain_one(second, project, images_are_gone):
    for tag in ("tally-v1.0.0", "v1.0.0", "zebra-v1.0.0"):
        git(project, "tag", tag)
    assert second(output_dir="fresh").release.previous.endswith("git tag tally-v1.0.0")


@pytest.mark.parametrize(("is_generated", "status"), [(True, "fail"), (False, "skip")])
def test_a_dry_run_compares_with_the_highest_release_tag(second, project, is_generated, status):
    for tag in ("v0.9.0", "v0.10.0", "zebra-v3.0.0", "nightly"):
        git(project, "tag", tag)
    if not is_generated:
        (project / ".coworld-author.lock").unlink()
    report = second(output_dir="fresh", dry_run=True)
    previous = "the git tag v0.10.0" if is_generated else None
    assert (report.check("compat.config").status, report.release.previous) == (status, previous)
