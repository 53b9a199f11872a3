"""A move stays sealed until every seat that was asked has answered."""

from collections.abc import Iterator

from coworld_author.analysis.secrets.sealed import (
    CHANGED,
    HELD,
    HELD_AGAIN,
    LOG,
    Comparison,
    compared,
    has_news,
    has_sealed_rounds,
    windows_of,
)
from coworld_author.analysis.secrets.story import LONG_OPENING, story_of
from coworld_author.checks.privacy.common import audience, stories, written
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.held_moves import holds_of
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import Episodes, did_not_finish, episodes_of
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit, Finding

_OPEN_PLAY = Skip("No round was seen in which the game waits for several seats at once.")


@check(
    "privacy.sealed",
    "A move is not shown before the other seats have made theirs",
    why="Where seats move at once, one that can see another's move first only has to wait for it.",
    fix="Until every seat has answered, show at most who has. If moves are meant to be open, waive this.",
    on=Episodes(Kind.ORDINARY, beside=(Kind.RESEEDED, Kind.SECRETS), runtime="platform-hosted"),
    compares=True,
)
def sealed(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not stories(case):
        return
    episodes = [each for each in episodes_of(case, Kind.SECRETS)[0] if each.name in (HELD, CHANGED, HELD_AGAIN)]
    played = {each.name: story_of(each, case.profile) for each in episodes}
    if HELD not in played:
        yield _why_not_played(case, episode)
    elif not (windows := windows_of(held := played[HELD])):
        ran = held.episode.record.ending in (Ending.FINISHED, Ending.OPENED) or holds_of(held.episode)
        yield _OPEN_PLAY if ran else did_not_finish(held.episode)
    elif not any(map(has_news, windows)):
        yield Seen(f"While a move was held back, in {counted(len(windows), 'round')}, nothing new was sent or logged.")
    elif CHANGED not in played or not (comparison := compared(held, played[CHANGED], played.get(HELD_AGAIN))):
        yield Unchecked("The game sent news while a move was held back, and no episode showed it with another move.")
    elif not comparison.shows:
        yield Seen("What was sent while a move was held back did not change with another seat's move.")
    elif comparison.shows[0].is_copy or HELD_AGAIN in played:
        yield _shown(comparison)
    else:
        yield Unchecked(f"Episode {HELD_AGAIN}, which tells a leak from noise, was not played.")


def _why_not_played(case: Case, main: Episode) -> Outcome:
    recorded = [main, *episodes_of(case, Kind.RESEEDED)[0]]
    if not has_sealed_rounds([story_of(each, case.profile, LONG_OPENING) for each in recorded]):
        return _OPEN_PLAY
    unplayed = case.run.unplayed if case.run else []
    reason = next((entry.reason for entry in unplayed if entry.name == HELD), None)
    return Unchecked(reason) if reason else Skip(f"Episode {HELD} was not asked for.")


def _shown(comparison: Comparison) -> Finding:
    change, held, (first, *_) = comparison
    viewer = first.audience if not isinstance(first.audience, str) else None
    place = "in the game's log" if first.audience == LOG else audience(viewer)
    what = "move" if first.is_copy else "move changes what"
    before = f"With seat {held} held back and seat {change.slot} sending {written(change.old)}"
    return warn(
        f"A seat's {what} is {place} while another seat has yet to make its own.",
        episode=CHANGED,
        slot=viewer,
        exhibits=[
            Exhibit(label=before, text=first.one),
            Exhibit(label=f"With that changed to {written(change.new)}", text=first.other),
        ],
    )
