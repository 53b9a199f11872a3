"""What the checks of this family share."""

from coworld_author.analysis.model_reach import Program
from coworld_author.evidence.episode import Episode
from coworld_author.judge.declaration import Skip

NOTHING_CALLED = Skip("Nothing called the model.")


def who(episode: Episode, caller: int | None) -> str:
    return program_name(episode.record.player_at(caller))


def program_name(program: Program) -> str:
    return "The game" if program is None else f"Player {program}"
