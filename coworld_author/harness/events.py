"""How a run tells its caller what it is doing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coworld_author.evidence.episode import Episode
    from coworld_author.harness.scenario import Scenario


class Progress:
    """Says nothing; the command line overrides each method."""

    def say(self, line: str) -> None:
        """One step of the work. May be called from any thread."""

    def planned(self, count: int) -> None:
        """This many more episodes will be played."""

    def began(self, scenario: "Scenario") -> None:
        """An episode has started."""

    def ended(self, episode: "Episode") -> None:
        """An episode's evidence is on disk."""
