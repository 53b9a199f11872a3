"""Whether the same seed and the same actions still give the same scores."""

from coworld_author.analysis.compat.comparison import Comparison, finished
from coworld_author.analysis.compat.players import Reading, first_difference, not_played
from coworld_author.analysis.episode_diff import diff_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.previous import Part, Table
from coworld_author.report.record import Exhibit

_TRIES = (
    (Part.OLD_ACTIONS, Part.OLD_ACTIONS_AGAIN, "the same actions"),
    (Part.OLD_PLAYERS, Part.OLD_PLAYERS_AGAIN, "the same players"),
)


def read_rules(comparison: Comparison, table: Table) -> Reading | None:
    """None for a variant that was not played to its end under one config."""
    old = comparison.get(Part.PREVIOUS, table.key)
    if table.key and not (table.same_config and finished(old)):
        return None
    if old is None or not finished(old):
        return Reading("unchecked", not_played(old, Part.PREVIOUS.episode()))
    if not table.same_config:
        return Reading("unchecked", "The new game does not take the old fixture's config, so no scores were compared.")
    for part, repeat, alike in _TRIES:
        tries = [each for name in (part, repeat) if (each := comparison.get(name, table.key)) and finished(each)]
        if any(each.scores == old.scores and _is_no_chance(comparison, old, each) for each in tries):
            return Reading("pass", f"With the same seed and {alike}, the scores are still {old.scores}.")
    for part, repeat, alike in _TRIES:
        first, again = comparison.get(part, table.key), comparison.get(repeat, table.key)
        if first is None or not finished(first) or not _is_comparable(comparison, old, first):
            continue
        if again is None:
            return Reading("unchecked", not_played(None, repeat.episode(table.key)), wants="repeat")
        if finished(again) and first.scores == again.scores != old.scores:
            scores = Exhibit(label="Scores", text=f"before: {old.scores}\nnow:    {first.scores}")
            message = f"The rules have changed: the same seed and {alike} give other scores."
            return Reading("warn", message, first.name, None, (scores, *first_difference(comparison, old, first)))
    if table.key:
        return None
    if comparison.previous.same_game:
        return Reading("pass", "Both versions start the same game program.")
    if not comparison.old_game_repeats:
        return Reading("unchecked", "The previous version does not repeat a game, so its scores are no yardstick.")
    return Reading("unchecked", "The old actions could not be played in the new game to one repeatable end.")


def _is_no_chance(comparison: Comparison, old: Episode, played: Episode) -> bool:
    """Two games of chance often have one winner."""
    control = comparison.get(Part.PREVIOUS_AGAIN)
    if comparison.same_play(old, played) or comparison.old_game_repeats:
        return True
    return old.record.seed is not None and control is not None and control.scores == old.scores


def _is_comparable(comparison: Comparison, old: Episode, played: Episode) -> bool:
    """The old game must give these scores every time, and the seats must have done as they did."""
    fixture, control = comparison.get(Part.PREVIOUS), comparison.get(Part.PREVIOUS_AGAIN)
    if fixture is None or control is None or control.scores != fixture.scores:
        return False
    # A game on the clock never repeats its frames. Its scores count if they say more than who won.
    if not (comparison.old_game_repeats or (old is fixture and any(abs(score) > 1 for score in old.scores or ()))):
        return False
    if played.record.scripted:
        return played.record.scripted.was_followed
    has_no_frames = not any(seat.traffic for seat in played.record.seats)
    return (has_no_frames and old is fixture) or diff_of(old, played, comparison.profile).actions is None
