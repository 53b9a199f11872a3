"""Tells of failures and warnings while `certify` is still playing. Only the report decides.

A finding is told once it is settled: no retry is wanted for its episode, and nothing that its check reads is still to
come. Finding that out is costly, so it is done only for suspects: checks that complained of a new episode alone, and
those that read several, once these have ended.
"""

import contextlib
import copy
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from coworld_author.commands.open_questions import OpenQuestions, wanted_retries
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.masking import mask_record
from coworld_author.evidence.recorders import Watchlist
from coworld_author.evidence.terms import Need
from coworld_author.harness.events import Events, Found, Retracted
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.scenario import core_count
from coworld_author.harness.scheduler import Batch
from coworld_author.judge.declaration import Case, Check
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.judge.waivers import WAIVERS
from coworld_author.report.record import Finding, Report

# Any other is collected when play is over.
_KNOWN_BEFORE_PLAY = {Need.BUILD, Need.PACKED_SIZE, Need.HISTORY, Need.LINKS}
_PAUSE_SECONDS = 1.0
_LULL_SECONDS = 4.0


class EarlyFindings:
    """Judges copies of the evidence, in a thread, and drops its own errors: the report will meet them or not."""

    def __init__(self, selection: Selection, events: Events) -> None:
        self._events = events
        chosen = selection.chosen("certify")
        # A waiver is known to be stale only at the end.
        checks = [check for check in chosen if check.id != WAIVERS and _KNOWN_BEFORE_PLAY.issuperset(check.needs)]
        self._static = [check for check in checks if not check.on]
        self._single = [check for check in checks if check.on and not check.on.beside and not check.compares]
        self._of_several = [check for check in checks if check.on and (check.on.beside or check.compares)]
        self._suspects: dict[str, Check] = {}
        self._copies: dict[tuple[Episode, str], Episode] = {}
        self._told: list[Found] = []
        self._secrets = Watchlist()
        self._last_ending = time.monotonic()
        self._telling, self._closed = threading.Lock(), threading.Event()

    def before_the_build(self, case: Case, secrets: Watchlist) -> None:
        self._judge_static(case, secrets, [check for check in self._static if "validate" in check.commands])

    def before_play(self, case: Case, secrets: Watchlist) -> None:
        self._judge_static(case, secrets, [check for check in self._static if "validate" not in check.commands])

    def _judge_static(self, case: Case, secrets: Watchlist, checks: Sequence[Check]) -> None:
        self._secrets = secrets
        with contextlib.suppress(Exception):
            self._tell(self._findings(self._with(case, []), checks))

    def follow(self, case: Case, batch: Batch) -> Callable[[SoFar], None]:
        """Returns what the scheduler calls, which only leaves a note for the thread."""
        latest, has_news = list[SoFar](), threading.Event()

        def note(so_far: SoFar) -> None:
            latest[:] = [so_far]
            has_news.set()

        def keep_looking() -> None:
            while not self._closed.wait(_PAUSE_SECONDS):
                if has_news.is_set():
                    has_news.clear()
                    with contextlib.suppress(Exception):
                        self.look(case, batch, latest[0], time.monotonic())

        threading.Thread(target=keep_looking, daemon=True).start()
        return note

    def look(self, case: Case, batch: Batch, so_far: SoFar, now: float) -> None:
        standing = [(episode, episode.name) for episode in so_far.episodes]
        if new := [self._copy(*entry) for entry in standing if entry not in self._copies]:
            self._last_ending = now
            self._suspect(self._with(case, new), self._single)
        episodes = {name: self._copies[episode, name] for episode, name in standing}
        planned = {scenario.name: scenario for scenario in (*batch.leaders, *batch.followers)} | dict(so_far.scenarios)
        to_come = [scenario for name, scenario in planned.items() if name not in episodes]
        if not to_come and not self._suspects:
            return  # The report is next.

        # Comparing costs most, so it waits for a time when a few long episodes are all that is left.
        is_lull = now - self._last_ending > _LULL_SECONDS and len(to_come) <= core_count()
        questions = OpenQuestions(to_come, batch.experiments)
        due = [check for check in self._of_several if (is_lull or not check.compares) and not questions.hold_up(check)]
        self._of_several = [check for check in self._of_several if check not in due]
        self._suspect(self._with(case, episodes.values()), due)
        if not self._suspects:
            return

        retries = wanted_retries(so_far)
        for scenario in retries:
            episodes.pop(scenario.name, None)
        questions = OpenQuestions([*to_come, *retries], batch.experiments)
        for check in list(self._suspects.values()):
            settled, is_done = self._settled(check, self._with(case, episodes.values()), questions)
            if any(episode.name != name for episode, name in standing):
                return  # A retry has moved its folder meanwhile.
            self._tell(settled)
            if is_done and not retries:
                del self._suspects[check.id]

    def _settled(self, check: Check, case: Case, questions: OpenQuestions) -> tuple[list[Found], bool]:
        """Its findings that are settled, and whether that is all of them."""
        assert case.evidence
        if questions.hold_up(check):
            return [], False
        found = self._findings(case, [check])
        if questions.hold_up(check, case.asked):
            return [], False
        in_question = {episode.name for episode in case.evidence.episodes if questions.may_explain(episode)}
        settled = [each for each in found if each.finding.episode not in in_question]
        return settled, len(settled) == len(found)

    def _suspect(self, case: Case, checks: Sequence[Check]) -> None:
        complaining = {found.check for found in self._untold(self._findings(case, checks))}
        self._suspects |= {check.id: check for check in checks if check.id in complaining}

    def _copy(self, episode: Episode, name: str) -> Episode:
        """Analyses remember what they read of an episode, and the report must inherit nothing from us."""
        record = episode.record.model_copy(deep=True)
        if self._secrets.kinds:
            mask_record(record, self._secrets)  # Before a check can shorten a secret past recognition.
            twin = Episode(episode.folder, record)  # Without what was read before its files were masked.
        else:
            twin = copy.copy(episode)  # Results can be large, and need not be held twice.
            twin.record = record
        self._copies[episode, name] = twin
        return twin

    def _with(self, case: Case, episodes: Iterable[Episode]) -> Case:
        assert case.evidence
        return replace(case, evidence=replace(case.evidence, attempts=list(episodes)), asked=set())

    def _findings(self, case: Case, checks: Collection[Check]) -> list[Found]:
        if not checks or self._closed.is_set():
            return []
        results = judge([case], Selection([check.id for check in checks]))
        found = [Found(result.id, finding) for result in results for finding in result.findings]
        if self._secrets.kinds:
            for each in found:
                mask_record(each.finding, self._secrets)
        return found

    def _untold(self, found: Iterable[Found]) -> list[Found]:
        return [each for each in found if not any(_is_same(told, each.check, each.finding) for told in self._told)]

    def _tell(self, found: Iterable[Found]) -> None:
        with self._telling:
            if self._closed.is_set():
                return
            for each in self._untold(found):
                self._told.append(each)
                self._events.emit(each)

    def close(self) -> None:
        """Nothing is told after this. It does not wait for the thread."""
        with self._telling:
            self._closed.set()

    def withdraw_what_is_not_in(self, report: Report) -> None:
        for told in self._told:
            if not any(_is_same(told, told.check, finding) for finding in report.check(told.check).findings):
                self._events.emit(Retracted(told.check, told.finding))


def _is_same(told: Found, check_id: str, finding: Finding) -> bool:
    """More episodes may change a finding's figures, or which of them it names first."""
    first = told.finding
    if (told.check, first.severity) != (check_id, finding.severity):
        return False
    return first.message == finding.message or bool(first.episode and first.episode == finding.episode)
