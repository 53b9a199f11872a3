"""The whole replay: each way of ending, seen to its end."""

import re
from collections.abc import Iterator

from coworld_author.analysis.replays import encoding_fault
from coworld_author.analysis.ways_of_ending import holds_markup, may_be_opened, traits
from coworld_author.checks.replay import visits
from coworld_author.checks.replay.playback import blocked_by_smoke, why_unvisited
from coworld_author.evidence.browser import BROKEN_SEAT_KINDS, Fault, Visit, VisitName, visit_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Together, episodes_of, once_per_case
from coworld_author.judge.wording import led_by
from coworld_author.report.record import Finding

_NAMES: tuple[VisitName, ...] = ("replay", "ending")
_STATES_OF_A_LONG_REPLAY = 5


@once_per_case
def played_through(case: Case) -> list[tuple[Episode, Visit]]:
    """Each replay that was opened to be seen to its end. The earlier one in this list owns a fault that two share."""
    episodes = sorted(episodes_of(case)[0], key=lambda each: (Kind.LEAGUE not in each.record.kinds, each.name))
    found = [(episode, visit) for name in _NAMES for episode in episodes if (visit := visit_of(episode, name))]
    return sorted(found, key=lambda pair: Kind.SMOKE not in pair[0].record.kinds)


def _owner(episode: Episode) -> str:
    if Kind.SMOKE in episode.record.kinds:
        return "replay.viewer-errors"
    if Kind.LEAGUE in episode.record.kinds:
        return "replay.viewer-league"
    return "replay.viewer-broken-seat" if visit_of(episode, "replay") else "replay.viewer-endings"


def _complaint(visit: Visit) -> str | None:
    """What broke it, with no numbers, which differ from one replay to the next."""
    posted = visit.first_posted("error")
    said = visit.fault.message if visit.fault else posted.message if posted else None
    said = visits.first_error(visit) if said is None and visit.broken else said
    return None if said is None else re.sub(r"\d+", "#", said[:200].rstrip("."))


def _judged(case: Case, episode: Episode, visit: Visit, circumstance: str) -> Outcome:
    if visit.trouble:
        return Unchecked(visit.trouble)
    if blocked := blocked_by_smoke(case, to_the_end=True):
        return blocked
    earlier = played_through(case)[: [each for each, _ in played_through(case)].index(episode)]
    if complaint := _complaint(visit):
        if first := next((each for each, seen in earlier if _complaint(seen) == complaint), None):
            return Seen() if _owner(first) == _owner(episode) else Blocked(_owner(first))
        if (narrow := visit_of(episode, "narrow")) and episode.record.hosted_names and _complaint(narrow) == complaint:
            return Blocked("replay.viewer-names")
    outcome = _problem(case, episode, visit, [seen for _, seen in earlier])
    if not isinstance(outcome, Finding):
        return outcome
    if encoding_fault(episode):
        return Blocked("replay.intact")
    outcome.message = led_by(circumstance, outcome.message)
    # The contract does not ask for a replay beside a declared failure.
    return outcome.as_warning() if episode.record.ending == Ending.DECLARED_FAILURE else outcome


def _problem(case: Case, episode: Episode, visit: Visit, earlier: list[Visit]) -> Outcome:
    if visit.fault and _comes_as_it_starts(visit.fault, earlier):
        return Blocked("replay.viewer-errors")
    if visit.fault:
        return visits.judge_step("errors", episode, visit)
    if visit.playthrough is None and _raises_only_as_usual(visit, earlier):
        return Unchecked(f"In the replay of {episode.name}, the viewer was not seen to play on after its usual error.")
    if visit.playthrough is None:
        return visits.why_it_never_played(episode, visit)
    if visit.ending == "unfinished":
        return visits.not_seen_to_end(episode, visit)
    if visit.ending == "stopped" and (said := _new_complaint(case, episode, visit, earlier)):
        exhibits = [visits.console(visit), *visits.screenshot(episode, visit)]
        return fail(f"The viewer does not play, and shows: {said[:200]}", episode=episode.name, exhibits=exhibits)
    # A forfeit may leave a replay with nothing to play, and a viewer that never starts again is warned of once.
    is_long = Kind.LEAGUE in episode.record.kinds or visit.playthrough.states >= _STATES_OF_A_LONG_REPLAY
    if visit.ending == "stopped" and is_long and earlier and all(seen.ending == "looped" for seen in earlier):
        return warn(
            f"The viewer came to a stop after {visit.playthrough.seconds:g} s, though it plays the fixture's replay "
            f"in a loop.{visits.what_it_says(visit)}",
            episode=episode.name,
            exhibits=visits.screenshot(episode, visit),
        )
    return Seen(f"{episode.name} was seen to its end, {visit.playthrough.seconds:g} s in.")


def _comes_as_it_starts(fault: Fault, earlier: list[Visit]) -> bool:
    """The fixture's replay played on after this error. Here the clock was taken over sooner, and so it caught it."""
    harmless = [error for seen in earlier[:1] if not seen.broken and not seen.fault for error in seen.errors]
    return fault.kind == "raised" and any(error.partition("\n")[0] == fault.message for error in harmless)


def _raises_only_as_usual(visit: Visit, earlier: list[Visit]) -> bool:
    harmless = {error for seen in earlier if not seen.broken for error in seen.errors}
    return bool(visit.errors) and harmless.issuperset(visit.errors) and not visit.first_posted("error")


def _new_complaint(case: Case, episode: Episode, visit: Visit, earlier: list[Visit]) -> str | None:
    """A page with no host to post to can only show its error. The fixture's replay is the control."""
    assert visit.playthrough
    if not earlier or not earlier[0].advanced or visit.playthrough.states >= _STATES_OF_A_LONG_REPLAY:
        return None
    phrases = case.profile.viewer_error_phrases.pattern
    lines = [*visit.text, *(line for picture in visit.playthrough.last_pictures for line in picture)]
    # A forfeit's one picture may rightly say that a seat failed. It still names the seats, or shows a drawing.
    names = [seat.name for seat in episode.record.seats if seat.name]
    is_empty = not any(map(visit.shows, names)) and any(map(earlier[0].shows, names)) and not visit.drawings
    if Kind.LEAGUE not in episode.record.kinds and not is_empty:
        return None
    return next((line for line in lines if phrases.search(line) and line not in earlier[0].text), None)


@check(
    "replay.viewer-league",
    "The viewer plays the league variant's replay to its end",
    why="League episodes are longer than the fixture, and theirs are the replays that people open.",
    fix="Open that replay with `coworld-author replay`, and see that a long episode is saved whole and can be drawn.",
    on=Together(Kind.SMOKE, Kind.LEAGUE),
    needs={Need.BROWSER, Need.VIEWER, Need.VIEWER_LEAGUE},
)
def league(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.LEAGUE)
    yield from gaps
    for episode in episodes:
        if visit := visit_of(episode, "ending"):
            yield _judged(case, episode, visit, f"In the replay of variant {episode.record.variant}")
        else:
            yield why_unvisited(case, [episode])


@check(
    "replay.viewer-endings",
    "The viewer plays each way of ending to its end",
    why="A draw, a forfeit or a missed deadline reaches code in the viewer that the fixture's replay never does.",
    fix="Open that replay with `coworld-author replay`, and let the viewer draw this ending too.",
    on=Together(Kind.SMOKE, *BROKEN_SEAT_KINDS[:4]),
    needs={Need.BROWSER, Need.VIEWER, Need.VIEWER_ENDINGS},
)
def endings(case: Case) -> Iterator[Outcome]:
    watched = played_through(case)
    own = [(episode, visit) for episode, visit in watched if _owner(episode) == "replay.viewer-endings"]
    smoke = {trait for episode, _ in watched if Kind.SMOKE in episode.record.kinds for trait in traits(episode)}
    for episode, visit in own:
        unusual = " and ".join(sorted(traits(episode) - smoke)[:3])
        yield _judged(case, episode, visit, f"In a replay with {unusual}" if unusual else f"In {episode.name}'s replay")
    episodes, gaps = episodes_of(case)
    if not watched:
        yield why_unvisited(case, episodes) if episodes else gaps[0]
        return
    seen = {trait for episode, _ in watched for trait in traits(episode)}
    unseen = sorted({trait for episode in episodes if may_be_opened(episode) for trait in traits(episode)} - seen)
    if not own:
        same = Skip("No episode that left a replay ended in another way than those which other checks watch.")
        unopened = Unchecked(f"No replay with {unseen[0]} was opened.") if unseen else same
        trouble = watched[0][1].trouble
        yield Unchecked(trouble) if trouble else blocked_by_smoke(case, to_the_end=True) or unopened
    elif unseen:
        yield Seen(f"Not opened, to save time: replays with {', '.join(unseen[:6])}. --watch-to-end opens more.")


@check(
    "replay.viewer-markup",
    "What a player wrote stays text in the viewer",
    why="With markup in its chat, an entrant can hide or forge what spectators see, and needs no script for that.",
    fix="Put what players wrote on the page with `textContent`, or escape it before it reaches `innerHTML`.",
    on=Together(Kind.SMOKE, Kind.WRONG_MOVES),
    needs={Need.BROWSER, Need.VIEWER, Need.VIEWER_ENDINGS},
)
def markup(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.WRONG_MOVES, Kind.SHRINKING)
    holding = list(filter(holds_markup, episodes))
    watched = [(episode, visit) for episode, visit in played_through(case) if episode in holding]
    if not episodes:
        yield gaps[0]
    elif not holding:
        yield Skip("No replay holds markup that a seat wrote: no action has free text, or the game does not keep it.")
    elif not watched:
        yield blocked_by_smoke(case, to_the_end=True) or why_unvisited(case, holding)
    else:
        shown = [(episode, visit) for episode, visit in watched if visit.playthrough and visit.playthrough.markup]
        yield _what_became_of_markup(case, *(shown or watched)[0])


def _what_became_of_markup(case: Case, episode: Episode, visit: Visit) -> Outcome:
    became = visit.playthrough.markup if visit.playthrough else None
    if became == "element":
        return warn(
            'A seat wrote `<b id="cwa-markup">x</b>` in an action, and the viewer made an element of it.',
            episode=episode.name,
        )
    if became == "text":
        return Seen(f"The markup that a seat wrote in {episode.name} is shown as text.")
    if visit.trouble:
        return Unchecked(visit.trouble)
    if visit.ending in ("looped", "stopped"):
        return Skip(f"Left alone, the viewer does not show what a seat wrote in {episode.name}.")
    if visit.playthrough is None or visit.fault:
        return blocked_by_smoke(case, to_the_end=True) or Blocked("replay.viewer-endings")
    return visits.not_seen_to_end(episode, visit)
