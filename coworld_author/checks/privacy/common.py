"""What the checks on hidden information share."""

import json
import math
from collections.abc import Sequence
from typing import Any

from coworld_author.analysis import exposure
from coworld_author.analysis.secrets.copies import Sight
from coworld_author.analysis.secrets.declared import Verdict
from coworld_author.analysis.secrets.holdings import Held
from coworld_author.analysis.secrets.story import WHOLE, Shown, Story, Viewer, stories_of
from coworld_author.analysis.secrets.tracking import Private, private_values
from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Case, Unchecked
from coworld_author.judge.played import episodes_of, first_of, has_wrong_moves, once_per_case
from coworld_author.manifest.text import shortened
from coworld_author.report.record import Exhibit

OTHER_DEALS = (Kind.RESEEDED, Kind.UNSEEDED)


@once_per_case
def stories(case: Case) -> list[Story]:
    """The ordinary episode first; none if it did not finish."""
    main = first_of(case, Kind.ORDINARY)
    if main is None or main.record.ending != Ending.FINISHED or case.game_hosted:
        return []
    others = [each for each in episodes_of(case)[0] if not each.damage and not has_wrong_moves(each)]
    return stories_of(main, others, case.profile)


@once_per_case
def verdicts(case: Case) -> list[Verdict]:
    """Only a declared secret is worth reading the whole of a long recording for."""
    if not (stories(case) and case.profile.all_secrets):
        return []
    main, *others = stories(case)
    whole = main if main.horizon == math.inf else Story(main.episode, case.profile, WHOLE)
    return [Verdict(Held(secret, [whole, *others])) for secret in case.profile.all_secrets]


@once_per_case
def privates(case: Case) -> list[Private]:
    return private_values(stories(case)) if stories(case) else []


def unwatched(searched: Sequence[Story]) -> Unchecked | None:
    """One episode in which every surface was watched is enough."""
    reasons = [exposure.unwatched(story.episode, game_hosted=False) for story in searched]
    return Unchecked(reasons[0]) if reasons[0] and all(reasons) else None


def unreadable(story: Story, viewer: Viewer) -> list[Shown]:
    """The frames of play in which no field can be found. A JSON welcome may come before a stream of them."""
    # Parsing every frame again would be slow.
    odd = (each for each in story.in_play(viewer) if each.frame.data[:1] not in (b"{", b"[", b""))
    return [each for each in odd if each.read() is None and not is_small_talk(each.frame.data, story.profile)]


def audience(viewer: Viewer) -> str:
    return "on /global" if viewer is None else "in a frame to another seat"


def written(value: Any) -> str:
    return shortened(json.dumps(value, ensure_ascii=False), 80)


def exhibits_of(sight: Sight) -> list[Exhibit]:
    shown, field, holding = sight
    viewer = "/global" if shown.viewer is None else f"seat {shown.viewer}"
    lines = [f"seat {holding.owner} was told  {written(holding.value)}"] if holding.owner >= 0 else []
    lines.append(f"{viewer} was sent  {field.pattern} = {written(field.value)}")
    return [
        Exhibit(label=f"At {shown.at:.2f} s", text="\n".join(lines)),
        Exhibit(label="The frame", text=shown.frame.preview(400)),
    ]
