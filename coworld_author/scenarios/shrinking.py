"""Narrows a failure down to the fewest changes that repeat it, beside a control that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from coworld_author.analysis.harm import Examiner, Failure
from coworld_author.evidence.terms import Kind
from coworld_author.evidence.wrong_moves import Change
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.scenarios.scripted import Scripted
from coworld_author.scenarios.wrong_seat import WrongMoves

_MOST_CAUSES = 4
_MOST_ROUNDS = 10
_PARTS = 3
_MOST_TO_LEAVE_OUT_SINGLY = 4

Changes = tuple[Change, ...]


def shrink(so_far: SoFar) -> Iterator[Scenario]:
    """For every episode with wrong moves, whichever experiment planned it."""
    if so_far.manifest is None or not so_far.ended(Kind.WRONG_MOVES):
        return
    examiner = Examiner(so_far.episodes, so_far.manifest, so_far.profile)
    for failure in examiner.failures()[:_MOST_CAUSES]:
        # A silent seat may show the same hang, or a longer pause, and each try would take a whole wait.
        is_early = failure.harm.is_of_time and so_far.is_pending(Kind.SILENT)
        if not (is_early or examiner.shared_with(failure.harm)) and so_far.time_left > 0:
            yield from _rounds(so_far, examiner, failure)


def _rounds(so_far: SoFar, examiner: Examiner, failure: Failure) -> Iterator[Scenario]:
    """Each round's tries are played side by side, and the smallest that fails is split in the next."""
    origin, harm = failure.origin, failure.harm
    scenario, ended = so_far.scenarios[origin.name], {episode.name: episode for episode in so_far.episodes}
    # A script that has run out leaves the game waiting, which the real player would not.
    if harm.is_of_time:
        unscripted = tuple(each for each in scenario.behaviours if not isinstance(each, Scripted))
        scenario = replace(scenario, behaviours=unscripted, scripted_seats=0)
    moves = next(each for each in scenario.behaviours if isinstance(each, WrongMoves))

    def again(suffix: str, purpose: str, changes: Changes, *, control: bool = False) -> Scenario:
        fewer = replace(moves, changes=changes, origin=origin.name, control=control, withheld=harm.is_of_time)
        behaviours = tuple(fewer if each is moves else each for each in scenario.behaviours)
        name = f"shrinking-{origin.name}-{suffix}"
        return replace(scenario, name=name, kinds=(Kind.SHRINKING,), purpose=purpose, behaviours=behaviours)

    suspects = tuple(sent.change for sent in examiner.records[origin].sent)
    yield again("control", f"{origin.name} again, without its changes", suspects, control=True)
    tries, is_wide = _narrow_tries(suspects), False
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
            suspects, tries = fewest, _wide_tries(fewest)[1:] if is_wide else _narrow_tries(fewest)
        elif is_wide:
            return
        else:
            tries, is_wide = _wide_tries(suspects), True


def _parts(changes: Changes, count: int) -> list[Changes]:
    cuts = sorted({len(changes) * number // count for number in range(count + 1)})
    return [changes[start:end] for start, end in pairwise(cuts)]


def _narrow_tries(changes: Changes) -> Sequence[Changes]:
    """A game that dies at once has died of the last change."""
    return [changes[-1:], *_parts(changes[:-1], _PARTS)]


def _wide_tries(changes: Changes) -> Sequence[Changes]:
    """For harm that takes several changes: all of them, and all but each part."""
    parts = _parts(changes, _MOST_TO_LEAVE_OUT_SINGLY)
    rests = [tuple(change for other in parts if other is not part for change in other) for part in parts]
    return [changes, *(rest for rest in rests if len(rest) > 1)]
