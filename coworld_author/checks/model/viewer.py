"""What the model wrote does not break the viewer."""

from collections.abc import Iterator

from coworld_author.analysis.model_trials import holds_model_text
from coworld_author.checks.model.faults import trials_of
from coworld_author.checks.replay import visits
from coworld_author.checks.replay.playback import blocked_by_smoke, why_unvisited
from coworld_author.evidence.browser import Visit, visit_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_faults import ODD_TEXTS
from coworld_author.evidence.terms import Capability, Ending, Kind, Need
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import Together, choking_on_replies, did_not_finish, episodes_of
from coworld_author.judge.wording import led_by
from coworld_author.report.record import Exhibit, Finding

_AS_TEXT = "Put the model's text on the page with `textContent`, or escape it before it reaches `innerHTML`."
_WRAP = "Let it wrap (`overflow-wrap: anywhere`, and `min-width: 0` in a flex or grid), or end it in an ellipsis."
_ANY_TEXT = "Open that replay with `coworld-author replay`, and let the viewer take text of any length and script."


@check(
    "model.viewer",
    "The viewer copes with what the model wrote",
    why="Scripted lines are short and plain. A model's are long, hold any character, and are watched at 360 px.",
    fix=f"{_AS_TEXT} {_WRAP}",
    on=Together(Kind.MODEL_FAULT),
    needs={Need.BROWSER, Need.VIEWER_MODEL_TEXT},
    capabilities={Capability.RELAY},
)
def viewer(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.MODEL_FAULT)
    if choking_on_replies(case) or not episodes:
        yield from [Blocked("model.faults")] if choking_on_replies(case) else gaps
        return
    tried = [trial for trial in trials_of(case).faulty if not set(ODD_TEXTS).isdisjoint(trial.record.planned)]
    holding = [trial.episode for trial in tried if not trial.harm and holds_model_text(trial.episode)]
    watched = [(episode, visit) for episode in holding if (visit := visit_of(episode, "model-text"))]
    if any(trial.harm for trial in tried):
        yield Blocked("model.faults")
    elif unfinished := [trial.episode for trial in tried if trial.episode.record.ending != Ending.FINISHED]:
        yield did_not_finish(unfinished[0])
    elif not tried:
        yield from gaps or [Skip("The model is asked only for answers that hold no text.")]
    elif not holding:
        yield Skip("The model's text did not reach the replay. A [[model.sample]] that parses may get it there.")
    elif not watched:
        yield why_unvisited(case, holding)
    for episode, visit in watched:
        yield from _judged(case, episode, visit)


def _judged(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    seen = visit.playthrough
    if visit.trouble:
        yield Unchecked(visit.trouble)
        return
    if seen and seen.markup == "element":
        message = 'The model wrote `<b id="cwa-markup">x</b>`, and the viewer made an element of it.'
        yield (
            Blocked("replay.viewer-markup")
            if _seats_markup_too(case)
            else warn(message, _AS_TEXT, episode=episode.name)
        )
    if visit.fault or visit.spills or seen is None:
        yield _compared(case, episode, visit)
    elif visit.ending == "unfinished":
        yield visits.not_seen_to_end(episode, visit)
    elif seen.shows_model_text:
        yield Seen(f"The model's text shows, and the page stays within {visit.width} px.")
    elif visit.unreadable:
        yield Seen(f"It plays to its end. Where the text lies cannot be read from {visit.unreadable}.")
    else:
        yield Seen("It plays to its end. Left alone, it does not show the model's text.")


def _seats_markup_too(case: Case) -> bool:
    seen = (visit_of(each, "ending") for each in episodes_of(case)[0])
    return any(visit and visit.playthrough and visit.playthrough.markup == "element" for visit in seen)


def _compared(case: Case, episode: Episode, visit: Visit) -> Outcome:
    """With the same visit to the replay of an episode with sound replies."""
    control = visit_of(episode, "plain-text")
    if control is None or control.trouble:
        return Unchecked(control.trouble if control and control.trouble else "No ordinary replay was there to compare.")
    if control.fault or control.playthrough is None:
        return blocked_by_smoke(case, to_the_end=True) or Unchecked("The viewer fails on an ordinary replay too.")
    if visit.playthrough and not visit.fault:
        return _spilled(episode, visit, control)
    outcome = visits.judge_step("errors", episode, visit) if visit.fault else visits.why_it_never_played(episode, visit)
    if isinstance(outcome, Finding):
        outcome.message = led_by("With odd text from the model", outcome.message)
        outcome.remedy = _ANY_TEXT
    return outcome


def _spilled(episode: Episode, visit: Visit, control: Visit) -> Outcome:
    assert visit.playthrough
    assert control.playthrough
    if control.spills and visit.playthrough.overflow <= 2 * control.playthrough.overflow:
        return Unchecked(f"The viewer is wider than {visit.width} px with an ordinary replay too.")
    width = Exhibit(label="At its widest", text=f"{visit.width + visit.playthrough.overflow} px")
    message = f"The model's text makes the viewer wider than its frame of {visit.width} px."
    return warn(message, _WRAP, episode=episode.name, exhibits=[width, *visits.screenshot(episode, visit)])
