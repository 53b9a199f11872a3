"""Reads the episodes with a misbehaving model together: which faults were met, and which one did the harm."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from coworld_author.analysis.harm import Harm, Symptom
from coworld_author.analysis.model_harm import TROUBLED, dead_seat, harm_of
from coworld_author.analysis.ways_of_ending import has_replay, replay_holds
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import calls_of
from coworld_author.evidence.model_faults import (
    LONG_TEXT_MARK,
    ODD_TEXTS,
    OF_TRANSPORT,
    WIDE_CHARACTER,
    CallSite,
    FaultsRecord,
    ModelFault,
    faults_record,
    site_of,
)
from coworld_author.evidence.terms import Kind
from coworld_author.evidence.wrong_moves import MARKUP_ID
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile

_MARKS = (MARKUP_ID.encode(), LONG_TEXT_MARK.encode(), WIDE_CHARACTER.encode(), rb"\ud83e\udd89")


@dataclass(frozen=True, eq=False)
class Trial:
    """An episode in which the model was made to misbehave, or its control."""

    episode: Episode
    record: FaultsRecord
    harm: Harm | None

    @property
    def is_outage(self) -> bool:
        return Kind.OUTAGE in self.episode.record.kinds


class Trials:
    def __init__(self, episodes: Iterable[Episode], manifest: Manifest, profile: GameProfile) -> None:
        records = {each: faults_record(each) for each in episodes if not TROUBLED.isdisjoint(each.record.kinds)}
        found = [Trial(each, record, harm_of(each, manifest, profile)) for each, record in records.items() if record]
        order = list(ModelFault)
        self.faulty = [trial for trial in found if trial.record.planned]
        self.faulty.sort(key=lambda trial: (order.index(trial.record.planned[0]), trial.episode.name))
        controls = (trial for trial in found if not trial.record.planned and not trial.record.without_sidecar)
        self.control = next(controls, None)
        """The same episode with sound replies. It is played only when there is something to confirm."""

    def by_cause(self) -> list[list[Trial]]:
        """The harmed episodes. In each list, those with the fewest faults come first."""
        harmed = [(trial, trial.harm) for trial in self.faulty if trial.harm and trial.record.served]
        # A failed call that nothing catches is one cause, though an error and a timeout leave different traces.
        uncaught = {
            harm.cause: seat.player if (seat := dead_seat(trial.episode)) else None
            for trial, harm in harmed
            if harm.symptom == Symptom.CRASH and set(trial.record.faults) <= {*OF_TRANSPORT, ModelFault.SPENT}
        }
        causes: dict[object, list[Trial]] = {}
        for trial, harm in harmed:
            causes.setdefault(uncaught.get(harm.cause, harm.cause), []).append(trial)
        return [sorted(trials, key=lambda trial: len(trial.record.faults)) for trials in causes.values()]


@lru_cache(maxsize=64)
def call_sites(episode: Episode) -> Set[CallSite]:
    """Those whose calls the sidecar's own rules let through."""
    return {site_of(episode, call.caller, call.seat, call.path) for call in calls_of(episode) if call.broke is None}


def unmet(faults: Sequence[ModelFault], episodes: Sequence[Episode]) -> list[ModelFault]:
    """Those that some call site of these episodes has yet to meet."""
    records = ((episode, faults_record(episode)) for episode in episodes)
    met = {
        (site_of(episode, each.caller, each.seat, each.path), each.fault)
        for episode, record in records
        for each in (record.served if record else ())
    }
    sites = {site for episode in episodes for site in call_sites(episode)}
    return [
        fault
        for fault in faults
        if not sites or any(site.can_meet(fault) and (site, fault) not in met for site in sites)
    ]


@lru_cache(maxsize=64)
def holds_model_text(episode: Episode) -> bool:
    """Whether long, multi-byte or marked-up text from the model reached the replay."""
    record = faults_record(episode) if Kind.MODEL_FAULT in episode.record.kinds else None
    if record is None or set(ODD_TEXTS).isdisjoint(record.faults) or not has_replay(episode):
        return False
    return replay_holds(episode, _MARKS)
