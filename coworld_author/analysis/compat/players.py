"""What became of the old players in the new game. Nothing is blamed that a control shows too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from coworld_author.analysis.causes import ending_exhibits, ending_text, exit_text, read_player_status, seat_log
from coworld_author.analysis.compat.comparison import Comparison, finished, went_well
from coworld_author.analysis.compat.messages import SEATS_READ, frames_of
from coworld_author.analysis.compat.trials import ALL, Effect, effect_of, trials_of
from coworld_author.analysis.episode_diff import Trace, action_times
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.lost_turns import Refusals, count_refusals
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.previous import Part, Table
from coworld_author.evidence.terms import Ending
from coworld_author.report.record import Exhibit

_ENOUGH = 3
_SOME, _MOST, _FEW = 0.2, 0.5, 0.1
_FURTHER = 4
_SPREADS = 2
_WITH_THEIR_OWN_GAME = (Part.PREVIOUS, Part.PREVIOUS_RESEEDED, Part.TRIAL_OLD, Part.NEW)
_IN_THE_NEW_GAME = (Part.OLD_PLAYERS, Part.OLD_PLAYERS_AGAIN, Part.TRIAL_NEW)


@dataclass(frozen=True)
class Reading:
    status: Literal["pass", "warn", "fail", "unchecked"]
    message: str
    episode: str | None = None
    slot: int | None = None
    exhibits: tuple[Exhibit, ...] = ()
    wants: Literal["repeat", "trials"] | None = None
    """What would settle it."""


def not_played(episode: Episode | None, name: str) -> str:
    if episode is None or episode.record.ending == Ending.OUT_OF_TIME:
        return f"Episode {name} did not fit the time budget; raise --budget-seconds."
    if episode.record.ending == Ending.OPENED:
        return f"Episode {name} was ended early, because it took much longer than in the previous version."
    return f"In episode {name}, {ending_text(episode)}."


def read_players(comparison: Comparison, table: Table) -> Reading:
    old = comparison.get(Part.PREVIOUS, table.key)
    if old is None or not went_well(old):
        why = not_played(old, Part.PREVIOUS.episode(table.key))
        return Reading("unchecked", f"The previous version was not seen to play, so there is no control. {why}")
    first, again = (comparison.get(part, table.key) for part in comparison.subject)
    if first is None:
        missing = not_played(None, comparison.subject[0].episode(table.key))
        return Reading("unchecked", comparison.previous.players_problem or missing)
    new = comparison.get(Part.NEW, table.key)
    harm = _harm(comparison, old, first, new)
    if harm is None and comparison.same_play(old, first):
        return Reading("pass", f"{first.name} went just as in the previous version.")
    if harm is None and not table.key and _actions_count(comparison, old, first):
        return Reading("pass", "The recorded actions had the same effects as in the previous version.")
    if again is None or new is None:
        missing = not_played(None, comparison.subject[1].episode(table.key))
        return Reading("unchecked", missing, wants="repeat")
    if not went_well(new) and new.record.ending != Ending.PLAYER_CRASHED:
        return Reading("unchecked", f"The new game fails with its own players too. {not_played(new, new.name)}")
    if first.record.scripted and (opening := _other_opening(comparison, old, first)):
        return Reading("unchecked", f"The recorded actions answer another game, which differs from {opening}.")
    repeated = _harm(comparison, old, again, new)
    if harm and repeated:
        return harm
    if repeated is None and comparison.same_play(old, again):
        return Reading("pass", f"{again.name} went just as in the previous version.")
    if _only_new_players_get_the_old_game(comparison, old, new, first, again):
        message = (
            "The old players' moves no longer have their effect: under the same seed, the new players get the game "
            "that the old ones used to get, and the old ones get another."
        )
        return _failure(comparison, old, first, message)
    if harm or repeated:
        seen = harm or repeated
        return Reading("unchecked", f"In only one of two tries: {seen.message if seen else ''}")
    if table.key:
        return Reading("pass", f"In variant {table.variant}, no old player crashed, fell silent or was refused.")
    return _by_trials(comparison, old, first)


def _actions_count(comparison: Comparison, old: Episode, first: Episode) -> bool:
    """Players that choose at random never repeat a game, but their recording does."""
    return finished(first) and comparison.same_play(old, comparison.get(Part.OLD_ACTIONS))


def _other_opening(comparison: Comparison, old: Episode, played: Episode) -> str | None:
    """A recording cannot adapt, so it is no stand-in for players that were dealt another game."""
    first = comparison.distance(old, played).first
    began = Trace(played, comparison.profile).opening_ends
    return first.where if first and first.at <= began else None


def _harm(comparison: Comparison, old: Episode, played: Episode, new: Episode | None) -> Reading | None:
    """What one episode shows by itself, and the old game did not."""
    controls = [old, *comparison.of_the_old_game(Table())]
    crashed_before = {each.record.seats[slot].player for each in controls for slot, _ in _crashes(each)}
    for slot, how in _crashes(played):
        if (player := played.record.seats[slot].player) not in crashed_before and not played.record.game.crashed:
            message = f"The old player {player} {how} in the new game."
            return _failure(comparison, old, played, message, slot, seat_log(played, slot), _last_frame(played, slot))
    if refusals := _refusals(comparison, played, old, new):
        assert refusals.first
        label = f"{refusals.refused} of {refusals.actions} messages; the first, and its answer"
        exhibit = Exhibit(label=label, text="\n".join(frame.preview() for frame in refusals.first))
        return _failure(comparison, old, played, "The new game refuses the old players' moves.", None, exhibit)
    if not went_well(played):
        message = f"With the old players in the new game, {ending_text(played)}."
        return _failure(comparison, old, played, message, None, *ending_exhibits(played))
    for player in dict.fromkeys(seat.player for seat in played.record.seats):
        now, before = (_actions(comparison, each, player) for each in (played, old))
        # A seat may get no turn under new rules, but then the new player in that seat gets none either.
        slots = [seat.slot for seat in played.record.seats if seat.player == player]
        has_turns = new is None or any(action_times(new, slot, comparison.profile) for slot in slots)
        if before >= _ENOUGH and not now and has_turns and not played.record.scripted:
            message = f"The old player {player} makes no move in the new game."
            return _failure(comparison, old, played, message, slots[0], _last_frame(played, slots[0]))
    return None


def _actions(comparison: Comparison, episode: Episode, player: str) -> int:
    slots = [seat.slot for seat in episode.record.seats if seat.player == player]
    return sum(len(action_times(episode, slot, comparison.profile)) for slot in slots)


def _crashes(episode: Episode) -> Iterator[tuple[int, str]]:
    """A game that hosts its players tells of a crash in their status, or in their logs."""
    statuses = read_player_status(episode).seats
    for seat in episode.record.seats:
        if seat.program:
            if seat.program.crashed:
                yield seat.slot, exit_text(seat.program)
        elif not seat.scripted:
            status = statuses.get(seat.slot)
            if find_crashes(episode.log_of(seat.slot)):
                yield seat.slot, "crashed"
            elif status and (status.state == "not_started" or 0 < (status.exit_code or 0) < 128):
                yield seat.slot, f"exited with status {status.exit_code}" if status.exit_code else "was not started"


def _last_frame(episode: Episode, slot: int) -> Exhibit:
    """The first frame after the seat's last message, or failing that the last that it was sent."""
    frames = list(episode.frames(names.seat_frames(slot)))
    spoke = max((at for at, frame in enumerate(frames) if frame.sender == "seat"), default=-1)
    unanswered = [frame.preview(300) for frame in frames[spoke + 1 :][:2]]
    return Exhibit(label=f"What seat {slot} was sent and never answered", text="\n".join(unanswered))


def _refusals(comparison: Comparison, played: Episode, old: Episode, new: Episode | None) -> Refusals | None:
    def counted(episode: Episode) -> Refusals:
        each = [count_refusals(episode, s.slot, comparison.profile, None) for s in episode.record.seats[:SEATS_READ]]
        first = next((one.first for one in each if one.first), None)
        return Refusals(sum(one.actions for one in each), sum(one.refused for one in each), first)

    def share(refusals: Refusals) -> float:
        return refusals.refused / (refusals.actions or 1)

    found = counted(played)
    if found.refused < _ENOUGH or comparison.same_play(old, played):
        return None
    # Words that the new game says to its own players too, such as "invalid": 0, are no refusal.
    usual = max(share(counted(each)) for each in (old, new) if each)
    return found if (share(found) >= _MOST and usual <= _FEW) or (share(found) >= _SOME and not usual) else None


def _only_new_players_get_the_old_game(
    comparison: Comparison, old: Episode, new: Episode, first: Episode, again: Episode
) -> bool:
    """Then the rules are as they were, and it is the way to ask for a move that has changed."""
    if not all(map(went_well, (new, first, again))) or (finished(old) and not finished(new)):
        return False
    near, far = comparison.distance(old, new), min(comparison.distance(old, each).values for each in (first, again))
    is_apart = far >= _ENOUGH and far >= _FURTHER * near.values
    return near.same_scores and is_apart and comparison.distance(first, again).is_none


def _by_trials(comparison: Comparison, old: Episode, first: Episode) -> Reading:
    if comparison.previous.same_game and finished(first):
        return Reading("pass", "Both versions start the same game program, and the old players finished it.")
    played = comparison.get(Part.TRIAL_NEW)
    if played is None or not went_well(played):
        return Reading("unchecked", not_played(played, Part.TRIAL_NEW.episode()), wants="trials")
    effects = {trial: effect_of(comparison, trial) for trial in trials_of(comparison, old)}
    for wanted in (Effect.IGNORED, Effect.NO_TRACE):
        for trial in (trial for trial, effect in effects.items() if effect == wanted):
            message = f"The new game ignores {trial.moves}: it goes the same way when they are withheld."
            idle = comparison.get(Part.TRIAL_NEW, trial.key)
            rows = [f"{each.name}: {each.scores}" for each in (old, played, idle) if each and each.scores]
            reading = _failure(comparison, old, first, message, None, Exhibit(label="Scores", text="\n".join(rows)))
            return replace(reading, status="fail" if wanted == Effect.IGNORED else "warn", wants="trials")
    if not comparison.old_game_repeats and (scores := _scores_apart(comparison)):
        message = (
            "The old players' moves no longer have their effect: in every try they score far from what they used to, "
            "while the new players score as the old ones did."
        )
        return replace(_failure(comparison, old, first, message, None, scores), wants="trials")
    whole = {effect for trial, effect in effects.items() if trial.kind is None}
    if Effect.COUNTS in whole:
        return Reading("pass", "The old players' moves count: without them the game goes another way.", wants="trials")
    if next(effect for trial, effect in effects.items() if trial.key == ALL) == Effect.NEVER_COUNTED:
        message = "The old players finished the new game. Their moves changed nothing in the previous version either."
        return Reading("pass", message, wants="trials")
    reason = (
        "The old players got another game than before, and withholding their moves did not show whether they still "
        "count. A fixture that takes a seed, and in which play changes the scores, would show it."
    )
    return Reading("unchecked", reason, wants="trials")


def _scores_apart(comparison: Comparison) -> Exhibit | None:
    """For a game that never repeats. One that takes a move and misreads it is not shown up by withholding moves."""
    groups = [
        [each for part in parts if (each := comparison.get(part)) and finished(each) and not each.record.scripted]
        for parts in (_WITH_THEIR_OWN_GAME, _IN_THE_NEW_GAME)
    ]
    if [len(group) for group in groups] != [len(_WITH_THEIR_OWN_GAME), len(_IN_THE_NEW_GAME)]:
        return None
    usual, now = ([sum(each.scores or ()) for each in group] for group in groups)
    gap, spread = max(min(usual) - max(now), min(now) - max(usual)), max(max(t) - min(t) for t in (usual, now))
    # Totals of only two values, as of wins and draws, fall apart by chance too often.
    if len({*usual, *now}) < _ENOUGH or gap <= _SPREADS * spread:
        return None
    return Exhibit(label="Scores", text="\n".join(f"{each.name}: {each.scores}" for group in groups for each in group))


def first_difference(comparison: Comparison, old: Episode, played: Episode) -> list[Exhibit]:
    """A value that changed is the likelier cause. Failing that, it may be a field that came or went."""
    found = [comparison.distance(old, played, one_version=exact).first for exact in (False, True)]
    if (first := found[0] or found[1]) is None:
        return []
    doubt = "" if comparison.old_game_repeats else " (the previous version was not seen to repeat itself either)"
    text = f"before: {first.one}\nnow:    {first.other}"
    return [Exhibit(label=f"The first difference is in {first.where}{doubt}", text=text)]


def _failure(
    comparison: Comparison, old: Episode, played: Episode, message: str, slot: int | None = None, *exhibits: Exhibit
) -> Reading:
    moves = (frame for _, frame in frames_of(played, "seat"))
    shown = [*exhibits, *first_difference(comparison, old, played)]
    new = comparison.get(Part.NEW)
    if slot is None and new and not played.record.variant:
        sent = zip(moves, (frame for _, frame in frames_of(new, "seat")), strict=False)
        if pair := next(((one, other) for one, other in sent if one.data != other.data), None):
            text = f"old player: {pair[0].preview()}\nnew player: {pair[1].preview()}"
            shown.append(Exhibit(label="The first message that the new players send otherwise", text=text))
    return Reading("fail", message, played.name, slot, tuple(shown))
