"""The fields that a project's settings call private."""

import json
from collections.abc import Iterator
from typing import Any

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, fail
from coworld_author.checks.played import REHEARSING, in_each
from coworld_author.evidence import episode as names
from coworld_author.evidence.differences import NOT_JSON, parse
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.frames import Frame
from coworld_author.report.record import Exhibit
from coworld_author.settings import SETTINGS_NAME

# A shorter value would turn up by chance.
_DISTINCTIVE = 8


@check(
    "privacy.fields",
    "Fields named as private reach only their own seat",
    why="Hidden state that is sent and merely not drawn is there for any player to read.",
    fix="Build each seat's view, and the public one, from only what it may see.",
    commands=REHEARSING,
    needs=("ordinary",),
)
def fields(case: Case) -> Iterator[Outcome]:
    if case.settings.game.private_fields:
        yield from _in_ordinary_play(case)
    else:
        yield Skip(f"{SETTINGS_NAME} names no `private_fields` under [game].")


@in_each("ordinary", runtime="platform-hosted")
def _in_ordinary_play(case: Case, episode: Episode) -> Iterator[Outcome]:
    import jsonpath

    for path in case.settings.game.private_fields if episode.record.ending == "finished" else ():
        try:
            query = jsonpath.compile(path)
        except jsonpath.JSONPathError as error:
            yield Unchecked(f"{path} is not a JSON path: {error.args[0]}.")
            continue
        owned = {
            seat.slot: {
                _text(value): frame.at
                for frame, message in _messages(episode, names.seat_frames(seat.slot))
                for value in query.findall(message)
            }
            for seat in episode.record.seats
        }
        if any(owned.values()):
            yield _first_leak(episode, path, query, owned) or Seen()
        else:
            yield Unchecked(f"No JSON frame to a seat has a value at {path}.")


def _first_leak(episode: Episode, path: str, query: Any, owned: dict[int, dict[str, float]]) -> Outcome | None:
    """A value may be revealed once its seat no longer holds it, or once nobody acts any more."""
    over_at = max((seat.traffic.last_sent_at or 0 for seat in episode.record.seats if seat.traffic), default=0)
    for viewer in (None, *owned):
        hidden = {
            value: min(until, over_at)
            for slot, values in owned.items()
            for value, until in values.items()
            if slot != viewer and (viewer is None or value not in owned[viewer])
        }
        for frame, message in _messages(episode, names.GLOBAL_FRAMES if viewer is None else names.seat_frames(viewer)):
            shown = [text for text in map(_text, _parts(message)) if len(text) >= _DISTINCTIVE]
            shown += [_text(value) for value in query.findall(message) if value] if viewer is None else []
            if leaked := next((text for text in shown if frame.at <= hidden.get(text, -1)), None):
                return fail(
                    f"A seat's {path} is {'on /global' if viewer is None else 'in a frame to another seat'}.",
                    episode=episode.name,
                    slot=viewer,
                    exhibits=[Exhibit(label=f"The frame that holds {leaked[:60]}", text=frame.preview(400))],
                )
    return None


def _messages(episode: Episode, recording: str) -> Iterator[tuple[Frame, Any]]:
    for frame in episode.frames(recording):
        if frame.sender == "game" and (message := parse(frame.data)) is not NOT_JSON:
            yield frame, message


def _parts(message: Any) -> Iterator[Any]:
    pending = [message]
    while pending:
        yield (part := pending.pop())
        pending += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
