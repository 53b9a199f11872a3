"""Everything that a check may look at."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coworld_author.checks.declaration import Command
from coworld_author.manifest.source import ManifestSource
from coworld_author.settings import Settings, SettingsSource

if TYPE_CHECKING:
    from coworld_author.evidence.folder import Evidence


@dataclass(frozen=True)
class Case:
    command: Command
    source: ManifestSource
    """The file that the author wrote, so that findings point into it."""
    settings_source: SettingsSource
    built: ManifestSource | None = None
    """The built manifest that was played."""
    evidence: "Evidence | None" = None

    @property
    def settings(self) -> Settings:
        return self.settings_source.settings
