"""What the author chooses about a new game, read and checked before anything is written."""

import contextlib
import getpass
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from coworld_author.errors import UsageError
from coworld_author.scaffold.repository import ask_git

PlayerRuntime = Literal["platform-hosted", "game-hosted"]
Kind = Literal["turns", "talk", "realtime"]
Seats = int | tuple[int, int] | str

PLAYER_RUNTIMES: tuple[PlayerRuntime, ...] = get_args(PlayerRuntime)
DEFAULT_RUNTIME: PlayerRuntime = "platform-hosted"
DEFAULT_KIND: Kind = "turns"
DEFAULT_SEATS = "2-4"

# Not the platform's limit: past it, a slip of the finger is likelier than a game.
_MOST_SEATS = 1000
_LONGEST_NAME = 60
# The name is also part of an image's name, a URL and a `secret://` URI.
_NAME = re.compile(r"[a-z0-9]+([-_][a-z0-9]+)*")
_SEATS = re.compile(r"\s*(\d{1,9})\s*(?:(?:[-\u2010-\u2015\u2212]|\.\.|to)\s*(\d{1,9})\s*)?")


class Starter(NamedTuple):
    """The game that a kind starts as."""

    about: str
    usual_seats: str
    fewest: int


KINDS: dict[Kind, Starter] = {
    "turns": Starter("silent moves, a turn at a time", DEFAULT_SEATS, 1),
    "talk": Starter("hidden roles, chat and a language model", "5-8", 3),
    "realtime": Starter("a clock that waits for nobody, steered by keys", DEFAULT_SEATS, 1),
}


@dataclass(frozen=True)
class Choices:
    """All that the template is rendered with."""

    name: str
    owner: str
    player_runtime: PlayerRuntime
    fewest: int
    most: int
    kind: Kind = DEFAULT_KIND
    requirement: str = ""
    """What the workflow installs coworld-author from, if that is known."""


def checked_name(name: str) -> str:
    if _NAME.fullmatch(name) and len(name) <= _LONGEST_NAME:
        return name
    raise UsageError(
        f"{name!r} cannot be a game's name.",
        f"Use up to {_LONGEST_NAME} lower-case letters and digits, with single hyphens or underscores between them, "
        f"as in {slug(name) or 'my-game'}.",
    )


def name_after(folder: Path) -> str | None:
    """A name made from the folder's, if that has a Latin letter or a digit."""
    return slug(Path(os.path.abspath(folder)).name) or None


def slug(text: str) -> str:
    plain = "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))
    return "-".join(match[0] for match in _NAME.finditer(plain))[:_LONGEST_NAME].rstrip("-_")


def checked_runtime(player_runtime: str) -> PlayerRuntime:
    for known in PLAYER_RUNTIMES:
        if player_runtime == known:
            return known
    raise UsageError(f"{player_runtime!r} is not a player runtime.", f"Choose {' or '.join(PLAYER_RUNTIMES)}.")


def checked_kind(kind: str) -> Kind:
    for known in KINDS:
        if kind == known:
            return known
    raise UsageError(f"{kind!r} is not a kind of game.", f"Choose one of {', '.join(KINDS)}.")


def checked_seats(seats: Seats, kind: Kind = DEFAULT_KIND) -> tuple[int, int]:
    text = "-".join(map(str, seats)) if isinstance(seats, tuple) else str(seats)
    match = _SEATS.fullmatch(text)
    if not match:
        raise UsageError(f"{text!r} is not a number of seats or a range.", "Write a count such as 2, or MIN-MAX: 2-8.")
    fewest, most = int(match[1]), int(match[2] or match[1])
    if not (1 <= fewest <= _MOST_SEATS and 1 <= most <= _MOST_SEATS):
        raise UsageError(f"A game cannot have {text.strip()} seats.", f"Choose from 1 to {_MOST_SEATS}.")
    if fewest > most:
        raise UsageError(f"The seat range {text.strip()} runs backwards.", f"Write {most}-{fewest}.")
    if fewest < KINDS[kind].fewest:
        raise UsageError(
            f"The {kind} game needs at least {KINDS[kind].fewest} seats, and {text.strip()} allows fewer.",
            f"Choose a range such as {KINDS[kind].usual_seats}. The manifest can lower it once the rules are yours.",
        )
    return fewest, most


def checked_owner(owner: str) -> str:
    if not owner.strip() or not owner.strip().isprintable():
        raise UsageError(f"{owner!r} cannot be a game's owner.", "Give the maintainer's email address or handle.")
    return owner.strip()


def usual_owner() -> str:
    """Git's email address, or else the login name."""
    with contextlib.suppress(UsageError):
        return checked_owner(ask_git(Path(), "config", "user.email") or "")
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown"
