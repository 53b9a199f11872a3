"""Findings that are told during a run. Saved runs are handed over episode by episode, as the scheduler would."""

import pickle
from dataclasses import replace

import pytest

from coworld_author.cli.progress import PlainProgress
from coworld_author.commands import early_findings
from coworld_author.commands.early_findings import EarlyFindings
from coworld_author.commands.reporting import report_on
from coworld_author.commands.verify_saved import saved_case
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.recorders import Watchlist
from coworld_author.evidence.terms import Kind
from coworld_author.harness.environment import secret_watchlist
from coworld_author.harness.events import Events, Found, Planned, Retracted
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.harness.scheduler import Batch
from coworld_author.judge.registry import Selection
from coworld_author.report.record import Finding
from tests.snapshots.cases import CASES
from tests.snapshots.record import unpack
from tests.support.specimen import certify_specimen

LONG_ONE = Scenario("long-one", (Kind.EARLY,), "It outlasts the others", {}, ())


class SavedRun:
    def __init__(self, name, folder, *, ignore=(), secrets=None, to_come=(), experiments=()):
        evidence = Evidence.load(unpack(next(case.archive for case in CASES if case.name == name), folder))
        self.case, self.told, self.ended, self.now = saved_case(evidence), [], [], 0.0
        self.episodes = {episode.name: episode for episode in evidence.episodes}
        played = [Scenario(name, tuple(each.record.kinds), "", each.config, ()) for name, each in self.episodes.items()]
        self.batch = Batch([], [*played, LONG_ONE, *to_come], experiments=experiments)
        self.early = EarlyFindings(Selection(ignore=ignore), Events(self.told.append))
        self.early.before_play(self.case, secrets or Watchlist())

    def end(self, *names, after=1.0):
        """The checks that have been told of, once these have ended too."""
        self.ended += [self.episodes[name] for name in names]
        self.now += after
        scenarios = {scenario.name: scenario for scenario in self.batch.followers}
        so_far = SoFar(list(self.ended), scenarios, frozenset(), 600, self.case.profile)
        self.early.look(self.case, self.batch, so_far, self.now)
        return [event.check for event in self.told if isinstance(event, Found)]

    def conclude(self, selection=None):
        self.early.close()
        self.early.withdraw_what_is_not_in(report_on(self.case, selection or Selection()))
        return [event.check for event in self.told if isinstance(event, Retracted)]


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("sound", []),
        ("waived-access-log", []),
        ("trusts-input", ["seats.malformed"]),
        ("token-on-global", ["privacy.tokens"]),
        ("strict-order", ["seats.late"]),
        ("ascii-names", ["variants.rosters"]),
    ],
)
def test_each_finding_of_the_report_is_told_once(name, told, tmp_path):
    run = SavedRun(name, tmp_path)
    for episode in run.episodes.values():
        episode.record.crowded = False
        run.end(episode.name)
    assert run.end(after=60) == told
    assert run.conclude() == []


def test_a_check_that_is_left_out_is_not_told(tmp_path):
    assert SavedRun("trusts-input", tmp_path, ignore=["seats"]).end("malformed-seat") == []


def test_a_timeout_beside_others_waits_for_its_retry(tmp_path):
    for crowded, told in ((True, []), (False, ["seats.silent"])):
        run = SavedRun("waits-for-ever", tmp_path)
        run.episodes["silent-seat"].record.crowded = crowded
        assert run.end("silent-seat") == told


def test_a_check_waits_for_an_episode_that_it_reads_and_does_not_declare(tmp_path):
    run = SavedRun("dies-on-drop", tmp_path)
    assert run.end("malformed-seat") == []
    assert run.end("dropped-seat") == ["seats.dropped"]


def test_a_crash_waits_for_the_experiment_that_follows_it_up(tmp_path):
    confirming = Scenario("seed-7", (Kind.MORE_SEEDS,), "", {}, ())
    follow_up = Experiment("seed", (Kind.MORE_SEEDS,), lambda _: (), after=())
    run = SavedRun("trusts-input", tmp_path, to_come=[confirming], experiments=[follow_up])
    assert run.end("malformed-seat") == []
    run.batch = replace(run.batch, followers=run.batch.followers[:-1])
    assert run.end() == ["seats.malformed"]


def test_a_comparison_waits_for_all_of_its_episodes_and_for_a_lull(tmp_path):
    run = SavedRun("constant-scores", tmp_path)
    first, *others = run.episodes
    run.end(first)
    assert run.end(after=60) == []
    assert run.end(*others) == []
    assert run.end(after=60) == ["results.meaningful"]


def test_a_finding_that_the_report_lacks_is_withdrawn(tmp_path):
    run = SavedRun("trusts-input", tmp_path)
    assert run.end("malformed-seat") == ["seats.malformed"]
    assert run.conclude(Selection(["manifest"])) == ["seats.malformed"]


def test_nothing_is_told_once_the_run_is_over(tmp_path):
    run = SavedRun("trusts-input", tmp_path)
    run.early.close()
    assert run.end("malformed-seat") == []


def test_secrets_are_masked(tmp_path):
    run = SavedRun("trusts-input", tmp_path, secrets=secret_watchlist({"KEY": "malformed messages"}))
    assert run.end("malformed-seat") == ["seats.malformed"]
    assert "malformed messages" not in run.told[0].finding.message


def test_an_error_of_its_own_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(early_findings, "judge", lambda *_: 1 / 0)
    assert SavedRun("trusts-input", tmp_path).told == []


def test_a_line_is_plain_text_on_stderr(capsys):
    finding = Finding(message="It said \x1b[2Jboo.\nMore.", remedy="", episode="smoke")
    PlainProgress()(pickle.loads(pickle.dumps(Found("logs.exceptions", finding))))  # As a watch sends it.
    assert capsys.readouterr() == ("", "Found so far: fail[logs.exceptions] in episode smoke: It said \\x1b[2Jboo.\n")


@pytest.mark.slow
def test_a_finding_of_the_manifest_comes_before_any_episode(tmp_path):
    def no_readme(manifest):
        manifest["game"]["docs"]["readme"]["value"] = "TODO"

    events = []
    report = certify_specimen(
        tmp_path, edit=no_readme, select=["manifest.docs", "contract.starts"], progress=events.append
    )
    found, *later = (event for event in events if isinstance(event, Found | Retracted | Planned))
    assert (found.check, found.finding.message) == ("manifest.docs", report.check("manifest.docs").findings[0].message)
    assert {type(event) for event in later} == {Planned}
