"""The output folder of a watch. A run writes beside it, and only a whole verdict takes the last one's place."""

import contextlib
import json
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from coworld_author.commands.reporting import disk_trouble
from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.folder import EPISODES, MANIFEST_COPY, RUN_RECORD, Evidence
from coworld_author.evidence.output import PACKAGE, REPORT, TRANSCRIPT, OutputFolder, write_atomically, write_record
from coworld_author.manifest.text import printable
from coworld_author.report.record import Report
from coworld_author.report.transcript import STATUS_SCRIPT, Following, render_transcript

_DRAFT = ".coworld-author-draft"


class Publisher:
    def __init__(self, output: OutputFolder) -> None:
        self._output, self._draft = output, output.path / _DRAFT
        self._edition: str | None = None
        self._plain_page = b""

    def new_draft(self) -> Path:
        """An empty output folder for one run."""
        shutil.rmtree(self._draft, ignore_errors=True)
        with OutputFolder(self._draft, ""):
            # A build replaces its package safely by itself, and keeps what others put there.
            (self._draft / PACKAGE).symlink_to(self._output.path.resolve() / PACKAGE)
        return self._draft

    def publish(self, report: Report, news: Sequence[str]) -> None:
        """Move the draft's files into the output folder; the transcript last, so that its links work."""
        folder, edition = self._output.path, secrets.token_hex(8)
        if report.output_dir is None:
            raise CannotJudgeError(report.obstacle or "The run's evidence could not be written.")
        report.output_dir = printable(str(folder))
        page = render_transcript(report, Evidence.load(self._draft), Following(edition, news))
        try:
            self._output.keep_episodes(())
            for episode in self._draft.glob(f"{EPISODES}/*"):
                target = self._output.episode_folder(episode.name)
                for file in [path for path in episode.rglob("*") if not path.is_dir()]:
                    (moved := target / file.relative_to(episode)).parent.mkdir(parents=True, exist_ok=True)
                    file.replace(moved)
            self._output.settle()
            for name in (MANIFEST_COPY, RUN_RECORD):
                if (self._draft / name).exists():
                    (self._draft / name).replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
            write_record(folder / REPORT, report)
            write_atomically(folder / TRANSCRIPT, page.encode(errors="replace"))
            self._edition, self._plain_page = edition, (self._draft / TRANSCRIPT).read_bytes()
        except OSError as error:
            raise CannotJudgeError(disk_trouble(error)) from None
        self.show("")

    def show(self, note: str) -> None:
        """Tell an open transcript why it is out of date, or with no note that it is not."""
        status = json.dumps({"edition": self._edition, "note": note})
        with contextlib.suppress(OSError):  # The verdict does not depend on it.
            write_atomically(self._output.path / STATUS_SCRIPT, f"showStatus({status});\n".encode())

    def close(self) -> None:
        """Leave the folder as one `certify` would, with a transcript that stands alone."""
        with self._output, contextlib.suppress(OSError):
            shutil.rmtree(self._draft, ignore_errors=True)
            (self._output.path / STATUS_SCRIPT).unlink(missing_ok=True)
            if self._plain_page:
                write_atomically(self._output.path / TRANSCRIPT, self._plain_page)
