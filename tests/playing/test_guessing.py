"""Experiments that start before the control has ended, and what becomes of them."""

from dataclasses import replace
from importlib import import_module

import pytest

from coworld_author.evidence.episode_record import ScriptedPlay
from coworld_author.evidence.terms import Kind
from coworld_author.harness.events import Cancelled, Ended, Planned
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.recording import recording
from tests.rehearsing.scripts import Run, turns
from tests.support.specimen import certify_specimen

PROFILE = resolve_profile(None, GameSettings())
LONG, SHORT = (11, 12, 13, 14), (11,)


def so_far(run, **control):
    planned = {kind: Scenario(kind, (Kind(kind),), "", {}, ()) for kind in ("ordinary", "control")}
    return SoFar(run._evidence.attempts, planned, frozenset(), 300, PROFILE, **control)


def recorded(folder, pots):
    run = Run(folder)
    run.episode("ordinary", turns(pots), name="ordinary", relayed=True)
    return run


@pytest.mark.parametrize(("pots", "control"), [(LONG, None), (SHORT, "followed")])
def test_experiments_wait_for_a_control_that_has_shown_nothing_or_will_soon_end(tmp_path, pots, control):
    assert recording(so_far(recorded(tmp_path, pots), pending={"control": 1}, control=control)) is None


def test_experiments_get_real_players_as_soon_as_the_control_leaves_its_script(tmp_path):
    found = recording(so_far(recorded(tmp_path, LONG), pending={"control": 1}, control="left"))
    assert (found.script, found.proviso) == (None, None)


@pytest.mark.parametrize(("scores", "holds"), [((3, 4), True), ((4, 3), False)])
def test_a_long_script_is_used_on_the_proviso_that_its_control_ends_alike(tmp_path, scores, holds):
    run = recorded(tmp_path, LONG)
    in_play = so_far(run, pending={"control": 3}, control="followed")
    scenario = recording(in_play).again("again", [Kind.DEAF], "")
    assert recording(in_play).script
    assert scenario.proviso(in_play) is None
    assert scenario.proviso(replace(in_play, control="left")) is False
    run.episode("control", turns(LONG), name="control", scores=scores, scripted=ScriptedPlay(source="ordinary"))
    assert scenario.proviso(so_far(run)) is holds
    assert (recording(so_far(run)).script is not None) == holds


@pytest.mark.slow
@pytest.mark.parametrize("holds", [True, False])
def test_a_guess_is_kept_only_if_it_holds(tmp_path, monkeypatch, holds):
    def plan(so_far):
        is_open = so_far.is_pending(Kind.ORDINARY)
        guess = (lambda now: None if now.is_pending(Kind.ORDINARY) else holds) if is_open else None
        purpose = "guessed" if is_open else "known"
        yield replace(so_far.scenarios["seeded-1"], name="trial", kinds=(Kind.IDLE,), purpose=purpose, proviso=guess)

    experiment, events = Experiment("trial", (Kind.IDLE,), plan, after=(Kind.ORDINARY,)), []
    monkeypatch.setattr(import_module("coworld_author.commands.certify"), "all_experiments", lambda _: [experiment])
    report = certify_specimen(tmp_path, select=["results.scores"], scenarios=["trial"], progress=events.append)
    ended = [event.episode.record for event in events if isinstance(event, Ended)]
    assert [record.name for record in ended] == [each.name for each in report.episodes] == ["seeded-1", "trial"]
    assert (ended[1].purpose, ended[1].ending) == ("guessed" if holds else "known", "finished")
    cancelled = [event.name for event in events if isinstance(event, Cancelled)]
    assert cancelled == ([] if holds else ["trial"])
    assert sum(event.count for event in events if isinstance(event, Planned)) - len(cancelled) == 2
