"""Narrows a failure down to the fewest changes that repeat it, beside a control that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from coworld_author.analysis.harm import Examiner, Failure, Symptom
from coworld_author.evidence.terms import Kind
from coworld_author.evidence.wrong_moves import Change
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.scenarios.off_script import played_again, with_players
from coworld_author.scenarios.wrong_seat import WrongMoves

_MOST_CAUSES = 4
_MOST_ROUNDS = 10
_PARTS = 3
_SINGLES_OF_A_HANG = 4
_MOST_TO_LEAVE_OUT_SINGLY = 4

Changes = tuple[Change, ...]


def shrink(so_far: SoFar) -> Iterator[Scenario]:
    """For every episode with wrong moves, whichever experiment planned it."""
    if so_far.manifest is None or not so_far.ended(Kind.WRONG_MOVES):
        return
    examiner = Examiner(so_far.episodes, so_far.manifest, so_far.profile)
    yield from played_again(so_far, Kind.WRONG_MOVES)
    planned = (each for scenario in so_far.scenarios.values() for each in scenario.behaviours)
    being_traced = {each.origin for each in planned if isinstance(each, WrongMoves) and each.origin}
    for failure in examiner.failures(being_traced)[:_MOST_CAUSES]:
        # A silent seat may show the same hang, or a longer pause, and each try would take a whole wait.
        is_early = failure.harm.is_of_time and so_far.is_pending(Kind.SILENT)
        if not (is_early or examiner.shared_with(failure.harm)) and so_far.time_left > 0:
            yield from _rounds(so_far, examiner, failure)


def _rounds(so_far: SoFar, examiner: Examiner, failure: Failure) -> Iterator[Scenario]:
    """Each round's tries are played side by side, and the smallest that fails is split in the next."""
    origin, harm = failure.origin, failure.harm
    scenario, ended = so_far.scenarios[origin.name], {episode.name: episode for episode in so_far.episodes}
    # A pause could be the script's own.
    scenario = with_players(scenario) if harm.is_of_time else scenario
    moves = next(each for each in scenario.behaviours if isinstance(each, WrongMoves))

    def again(suffix: str, purpose: str, changes: Changes, *, control: bool = False) -> Scenario:
        fewer = replace(moves, changes=changes, origin=origin.name, control=control, withheld=harm.is_of_time)
        behaviours = tuple(fewer if each is moves else each for each in scenario.behaviours)
        name = f"shrinking-{origin.name}-{suffix}"
        return replace(scenario, name=name, kinds=(Kind.SHRINKING,), purpose=purpose, behaviours=behaviours)

    suspects = tuple(sent.change for sent in examiner.records[origin].sent)
    yield again("control", f"{origin.name} again, without its changes", suspects, control=True)
    # Each round of a hang takes a whole wait, so it is worth more episodes to need fewer rounds.
    singles = _SINGLES_OF_A_HANG if harm.symptom == Symptom.HANG else 1
    tries, is_wide = _narrow_tries(suspects, singles), False
    for number in range(1, _MOST_ROUNDS + 1):
        names = []
        for letter, changes in zip("abcdefgh", tries, strict=False):
            purpose = f"{origin.name} again, with {len(changes)} of its changes"
            yield (each := again(f"{number}{letter}", purpose, changes))
            names.append(each.name)
        played = [ended[name] for name in names if name in ended]
        failed = [
            examiner.records[each].sent for each in played if each in examiner.records and examiner.shows(each, harm)
        ]
        fewest = tuple(sent.change for sent in min(filter(None, failed), key=len, default=[]))
        if len(fewest) == 1 or len(played) < len(names) or len(suspects) == 1:
            return
        if fewest and len(fewest) < len(suspects):
            suspects, tries = fewest, _wide_tries(fewest)[1:] if is_wide else _narrow_tries(fewest, singles)
        elif is_wide:
            return
        else:
            tries, is_wide = _wide_tries(suspects), True


def _parts(changes: Changes, count: int) -> list[Changes]:
    cuts = sorted({len(changes) * number // count for number in range(count + 1)})
    return [changes[start:end] for start, end in pairwise(cuts)]


def _narrow_tries(changes: Changes, singles: int) -> Sequence[Changes]:
    """A game that stops at once has stopped at one of the last changes."""
    return [*((change,) for change in reversed(changes[-singles:])), *_parts(changes[:-singles], _PARTS)]


def _wide_tries(changes: Changes) -> Sequence[Changes]:
    """For harm that takes several changes: all of them, and all but each part."""
    parts = _parts(changes, _MOST_TO_LEAVE_OUT_SINGLY)
    rests = [tuple(change for other in parts if other is not part for change in other) for part in parts]
    return [changes, *(rest for rest in rests if len(rest) > 1)]
