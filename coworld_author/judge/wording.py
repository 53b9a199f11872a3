"""Pieces of the messages that several families of checks write."""

from coworld_author.evidence.episode import Episode
from coworld_author.report.record import Exhibit


def sentences(*parts: str) -> str:
    """Leaves out the empty ones. A remedy that ends by quoting a log line has no full stop of its own."""
    return " ".join(part.removesuffix(".") + "." for part in parts if part)


def led_by(circumstance: str, sentence: str) -> str:
    """The sentence, with a phrase such as "With a broken seat" put before it."""
    return f"{circumstance}, {sentence[0].lower()}{sentence[1:]}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{round(seconds / 60, 1 if seconds < 600 else 0):g} min"


def file_exhibit(episode: Episode, name: str) -> Exhibit:
    """The start of one of the episode's files."""
    return Exhibit(label=name, text=episode.head(name, 600).decode(errors="replace"))
