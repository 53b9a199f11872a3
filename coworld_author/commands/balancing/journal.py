"""A study's output folder: rows are added a whole deal at a time, so whatever stops the run, it can go on."""

import contextlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from coworld_author.analysis.balance.study import Study
from coworld_author.commands.balancing.stage import Played
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import EPISODES, MANIFEST_COPY, RUN_RECORD, Evidence
from coworld_author.evidence.output import REPORT, TRANSCRIPT, OutputFolder, write_record
from coworld_author.evidence.study import EARLIER_STUDY, STUDY_RECORD, STUDY_ROWS, StudyRecord


class Journal:
    def __init__(self, output: OutputFolder, evidence: Evidence) -> None:
        self._output, self._evidence = output, evidence
        self._rows = output.path / STUDY_ROWS

    def take_up(self, fingerprint: str) -> tuple[StudyRecord | None, Path | None]:
        """The folder's study with this fingerprint, and where the rows of another one were put.

        A mistyped option must not cost a long study, so the last that was displaced is kept, and can be gone on from.
        """
        folder, aside = self._output.path, self._output.path / EARLIER_STUDY
        present, earlier = _record_in(folder), _record_in(aside)
        if present and present.fingerprint == fingerprint:
            return present, None
        is_displaced = present is not None and self._rows.is_file() and self._rows.stat().st_size > 0
        earlier = earlier if earlier and earlier.fingerprint == fingerprint else None
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as held:
            _move_study(folder, Path(held))
            self._output.clear(but=[MANIFEST_COPY])
            if earlier:
                _move_study(aside, folder)
            if is_displaced:
                _move_study(Path(held), aside)
        return earlier, aside if is_displaced else None

    def open(self, record: StudyRecord) -> Study:
        """With the rows and the episodes that the folder already holds."""
        folder, study = self._output.path, Study(record)
        whole = study.read(folder)
        for name in (REPORT, TRANSCRIPT, RUN_RECORD):
            (folder / name).unlink(missing_ok=True)
        write_record(folder / STUDY_RECORD, record)
        self._rows.touch()
        os.truncate(self._rows, whole)
        for name in _worth_keeping(study) - self.kept:
            with contextlib.suppress(OSError, ValidationError):
                self._evidence.attempts.append(Episode(folder / EPISODES / name))
        self._output.keep_episodes(self.kept)
        self._evidence.run.study = record
        return study

    @property
    def kept(self) -> set[str]:
        return {episode.name for episode in self._evidence.attempts}

    def add(self, study: Study, deals: Sequence[Played]) -> None:
        """These are in the study's tallies already. Of their evidence, only that of the oddest stays."""
        with self._rows.open("a", encoding="utf-8") as rows:
            rows.write("".join(f"{played.row.model_dump_json()}\n" for played in deals))
        if not any(played.scratch for played in deals):
            return
        wanted = _worth_keeping(study)
        self._output.keep_episodes(wanted)
        self._evidence.attempts[:] = [episode for episode in self._evidence.attempts if episode.name in wanted]
        for played in deals:
            if played.row.episode in wanted - self.kept:
                self.keep(played)
            played.discard()

    def keep(self, played: Played) -> None:
        if episode := played.keep_in(self._output):
            self._evidence.attempts.append(episode)
        played.discard()


def _worth_keeping(study: Study) -> set[str]:
    return {odd.row.episode for odd in study.oddest()} | {each.episode for each in study.record.comparisons}


def _record_in(folder: Path) -> StudyRecord | None:
    try:
        return StudyRecord.model_validate_json((folder / STUDY_RECORD).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _move_study(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for name in (STUDY_ROWS, STUDY_RECORD):
        with contextlib.suppress(FileNotFoundError):
            (source / name).replace(target / name)
