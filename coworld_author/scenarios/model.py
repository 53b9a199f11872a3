"""The episode that shows who calls the model."""

from collections.abc import Collection
from dataclasses import dataclass

from coworld_author.harness.live import LiveEpisode


@dataclass(frozen=True)
class OfferModel:
    """These players get a sidecar, as if they had been uploaded with `--use-llm`. By default, all do."""

    slots: Collection[int] | None = None

    def install(self, live: LiveEpisode) -> None:
        if live.sidecar:
            live.sidecar.offered.update(range(len(live.seats)) if self.slots is None else self.slots)
