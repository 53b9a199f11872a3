"""What `on`, `requires` and `capabilities` do to the plan and to the statuses."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from coworld_author.analysis.episode_diff import EpisodeDiff
from coworld_author.evidence.terms import Capability, Kind, Need
from coworld_author.judge.declaration import DECLARED, Seen, check
from coworld_author.judge.played import Episodes, Together
from coworld_author.judge.registry import Selection, all_checks
from coworld_author.report.record import Cause, CheckResult
from tests.rehearsing.scripts import Run, turns
from tests.support.specimen import REPOSITORY

NEVER_STARTED = {"ending": "not-started", "healthy_at": None, "game": {"start_error": "No such file"}}


def test_every_prerequisite_exists_runs_in_the_same_commands_and_makes_no_cycle():
    checks = {one.id: one for one in all_checks()}
    order = list(TopologicalSorter({one.id: one.requires for one in checks.values()}).static_order())
    assert set(order) == set(checks)
    pairs = [(one, checks[required]) for one in checks.values() for required in one.requires]
    assert pairs
    assert [(one.id, other.id) for one, other in pairs if not set(one.commands) <= set(other.commands)] == []


def patterns(node):
    """A pattern for each id that an expression can give."""
    if isinstance(node, ast.IfExp):
        return patterns(node.body) + patterns(node.orelse)
    if isinstance(node, ast.JoinedStr):
        return ["".join(re.escape(part.value) if isinstance(part, ast.Constant) else ".+" for part in node.values)]
    return [re.escape(node.value)] if isinstance(node, ast.Constant) else []


def test_every_blocked_outcome_names_a_check():
    named = {
        pattern
        for file in (REPOSITORY / "coworld_author/checks").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Blocked"
        for pattern in patterns(node.args[0])
    }
    assert len(named) > 20
    assert {pattern for pattern in named if not any(re.fullmatch(pattern, one.id) for one in all_checks())} == set()


def test_the_plan_has_what_a_check_and_its_prerequisites_read():
    assert Selection(["seats.late"]).wanted("certify").kinds == {Kind.LATE, Kind.ORDINARY, Kind.SMOKE}
    wanted = Selection(["variants.league", "pages.errors"]).wanted("certify")
    assert (wanted.kinds, wanted.needs) == ({Kind.LEAGUE, Kind.ORDINARY, Kind.DOORS}, {Need.BROWSER, Need.PAGES})


def test_a_prerequisite_blocks_only_in_the_episode_where_it_failed(tmp_path):
    run = Run(tmp_path)
    run.episode("absent", roles={1: "absent"}, **NEVER_STARTED)
    run.episode("silent", roles={1: "silent"}, ending="game-exited", game={"exit_code": 1})
    results = run.judged("seats.absent", "seats.silent")
    absent = results["seats.absent"]
    assert (absent.status, absent.cause, absent.blocked_by) == ("unchecked", Cause.BLOCKED, ["contract.starts"])
    assert absent.reason == "Fix contract.starts first."
    assert results["seats.silent"].status == "fail"
    assert results["contract.starts"].cause == Cause.NOT_SELECTED


@pytest.fixture
def declare():
    all_checks()
    before = dict(DECLARED)
    yield lambda check_id, **options: check(check_id, "", why="", fix="", **options)(lambda *_: [Seen()])
    DECLARED.clear()
    DECLARED.update(before)


def test_the_first_failure_in_a_chain_is_the_one_named(tmp_path, declare):
    declare("seats.last", on=Together(Kind.SILENT), requires=["seats.middle"])
    declare("seats.middle", on=Episodes(Kind.SILENT), requires=["contract.starts"])
    run = Run(tmp_path)
    run.episode("silent", roles={1: "silent"})
    assert run.statuses("seats.last") == "pass"
    run.episode("silent", roles={1: "silent"}, **NEVER_STARTED)
    assert run.judged("seats.last")["seats.last"].blocked_by == ["contract.starts"]


@pytest.mark.parametrize("capability", Capability)
def test_a_missing_capability_gives_its_remedy(tmp_path, declare, capability):
    declare("seats.new", on=Episodes(Kind.SILENT), capabilities={capability})
    run = Run(tmp_path)
    run.episode("silent", roles={1: "silent"})
    run.record.capabilities = set(Capability)
    assert run.statuses("seats.new") == "pass"
    run.record.capabilities.remove(capability)
    result = run.judged("seats.new")["seats.new"]
    assert (result.status, result.cause) == ("unchecked", Cause.NO_CAPABILITY)
    assert ("firewall" if capability == Capability.RELAY else "--runtime docker") in result.reason


def test_the_seed_checks_share_their_comparisons(tmp_path, monkeypatch):
    compared, start = [], EpisodeDiff.__init__
    monkeypatch.setattr(EpisodeDiff, "__init__", lambda *pair: compared.append(pair) or start(*pair))
    run = Run(tmp_path)
    for kind, number in (("seeded", 1), ("seeded", 1), ("reseeded", 2)):
        run.episode(kind, turns([number, 7]), seed=number)
    assert run.statuses("seed.repeats", "seed.trajectory", "seed.matters") == "pass pass pass"
    assert len(compared) == 2


def test_a_waivers_reason_is_found_in_a_report_of_the_first_release():
    saved = {"id": "privacy.tokens", "title": "", "status": "warn", "notes": ["Seen.", "Waived: The log is private."]}
    assert CheckResult.model_validate(saved).waiver_reasons == ["The log is private."]
