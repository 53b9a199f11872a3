"""What the checks of this family share."""

from coworld_author.evidence.episode import Episode
from coworld_author.judge.declaration import Skip

NOTHING_CALLED = Skip("Nothing called the model.")


def who(episode: Episode, caller: int | None) -> str:
    return "The game" if caller is None else f"Player {episode.record.seats[caller].player}"
