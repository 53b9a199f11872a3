"""Finds why the fixture was never seen to end."""

from coworld_author.analysis.causes import ending_text
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.played import is_ordinary

# These are not plays of the fixture to its end.
_OTHER_PLAY = {Kind.DOORS, Kind.VARIANT, Kind.ROSTER}
_NEVER_ENDED = (Ending.OUT_OF_TIME, Ending.STALLED, Ending.OVERRAN)


def unseen_ending(evidence: Evidence, *, left_open: bool) -> str | None:
    """The cause and the remedy. `left_open` is whether a check that reads episodes could not be judged.

    The official episode stands for the fixture. Without it, any other play of the fixture does.
    """
    played = [episode for episode in evidence.episodes if _OTHER_PLAY.isdisjoint(episode.record.kinds)]
    played = [episode for episode in played if episode.record.ending != Ending.OPENED]
    played = [episode for episode in played if Kind.SMOKE in episode.record.kinds] or played
    if any(episode.record.ending == Ending.FINISHED for episode in played):
        return None
    for episode in played:
        ending = episode.record.ending
        if ending in _NEVER_ENDED and is_ordinary(episode):
            return _unfinished(episode)
        # Beside a broken seat, a declared failure is a proper end.
        if left_open and (is_ordinary(episode) or ending != Ending.DECLARED_FAILURE):
            return _unfinished(episode)
    for entry in evidence.run.unplayed:
        if Kind.SMOKE in entry.kinds:  # It is played first, so only the budget can have kept it out.
            return "The time budget ran out before the smoke episode began. Raise --budget-seconds."
        if not played and entry.applies and _OTHER_PLAY.isdisjoint(entry.kinds):
            return f"Episode {entry.name} was not played, so the game was never seen to end. {entry.reason}"
    return None


def _unfinished(episode: Episode) -> str:
    start = f"The game was never seen to end: in episode {episode.name},"
    if episode.record.ending != Ending.OUT_OF_TIME:
        return f"{start} {ending_text(episode)}. Read that episode's logs, and the findings of `--select contract`."
    cut = f"{start} the time budget ran out after {episode.record.seconds:.1f} s."
    if episode.record.seated_at is None:
        return f"{cut} Raise --budget-seconds."
    return (
        f"{cut} If it should have ended by then, mend the rule that ends it; otherwise shorten "
        "certification.game_config, or raise --budget-seconds."
    )
