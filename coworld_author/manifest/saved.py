"""What checks read of a project, in the form that is saved with the evidence."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import TypeAdapter

from coworld_author.manifest.settings import SettingsSource, settings_from_text
from coworld_author.manifest.source import ManifestSource, ProjectFiles, source_from_text
from coworld_author.manifest.text import Problem, SourceText


@dataclass(frozen=True)
class SavedProject:
    """A file is saved as its text, or as the problem that kept it from being parsed."""

    settings: SourceText | Problem | None = None
    """None when there was no such file."""
    manifest: SourceText | Problem | None = None
    """As the author wrote it. None for a hosted release, whose manifest is the platform's."""
    files: ProjectFiles | None = None
    built_files: ProjectFiles | None = None
    """Those around the built manifest; None when the run did not come as far as having one."""

    @classmethod
    def of(cls, settings: SettingsSource, source: ManifestSource | None, built: ManifestSource | None) -> Self:
        saved = cls(settings.text or next(iter(settings.problems), None))
        if source is None:
            return saved
        manifest = source.parsed.source if source.parsed else source.syntax_problem
        return cls(saved.settings, manifest, source.files, built.files if built else None)

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(dumped)

    def dump(self) -> dict[str, Any]:
        return dict(TypeAdapter(type(self)).dump_python(self, mode="json", exclude_defaults=True))

    def settings_source(self) -> SettingsSource | None:
        if isinstance(self.settings, Problem):
            return SettingsSource(problems=(self.settings,))
        return settings_from_text(self.settings) if self.settings else None

    def source(self) -> ManifestSource | None:
        if isinstance(self.manifest, Problem):
            return ManifestSource(self.manifest.location.file, None, b"", syntax_problem=self.manifest)
        return replace(source_from_text(self.manifest), files=self.files) if self.manifest else None
