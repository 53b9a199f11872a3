"""Wrong moves that once did harm, kept in the project so that later runs try them first."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coworld_author.analysis.harm import SAVED, Examiner, Failure, is_saved_case
from coworld_author.evidence.folder import Evidence, Unplayed
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Kind
from coworld_author.evidence.wrong_moves import MOVES_RECORD, Change, Usual
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.text import dotted, printable
from coworld_author.profile import GameProfile
from coworld_author.scenarios.connections import broken_seat_config
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.wrong_seat import WrongMoves

CASES = "coworld-author-cases"

_MOST_PLAYED = 8
_LARGEST_FILE = 2**20


class SavedCase(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal[1]
    found: str = ""
    """What the changes did, for whoever reads the file."""
    messages: list[str] = Field(default_factory=list)
    """What was sent then, for the same reader."""
    seed: int | None = None
    changes: list[Change] = Field(min_length=1)
    usual: Usual = Field(default_factory=Usual)


def saved_scenarios(maker: ScenarioMaker) -> Iterator[Planned]:
    project = maker.options.project
    try:
        paths = sorted((project / CASES).glob("*.json")) if project else []
    except OSError:
        return
    for number, path in enumerate(paths):
        name = _scenario_name(path)
        try:
            if number >= _MOST_PLAYED:
                raise ValueError(f"is beyond the {_MOST_PLAYED} that a run plays")
            yield _scenario(maker, name, _read(path))
        except ValueError as error:
            reason = f"The saved case {CASES}/{path.name} {error}. Restore it or delete it."
            yield Unplayed(name=name, kinds=[Kind.WRONG_MOVES], reason=printable(reason))


def _scenario_name(path: Path) -> str:
    """Two files never get one name, since they would then be played in one folder."""
    plain = re.sub(r"[^\w-]+", "-", path.stem, flags=re.ASCII)[:60]
    return SAVED + (
        plain if plain == path.stem else f"{plain}-{hashlib.sha256(os.fsencode(path.stem)).hexdigest()[:6]}"
    )


def _read(path: Path) -> SavedCase:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            raise ValueError("is not a regular file of at most 1 MiB")
        return SavedCase.model_validate_json(path.read_bytes())
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror})") from None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and type(first["input"]) is int:
            raise ValueError(f"has format {first['input']}, which needs a newer coworld-author") from None
        place = f" at `{dotted(first['loc'])}`" if first["loc"] else ""
        raise ValueError(f"is damaged{place}: {first['msg']}") from None


def _scenario(maker: ScenarioMaker, name: str, case: SavedCase) -> Planned:
    if (slot := max(change.slot for change in case.changes)) >= maker.size:
        raise ValueError(f"needs seat {slot}, which the fixture does not have")
    config = broken_seat_config(maker)
    if case.seed is not None:
        config = maker.editor.with_seed(config, maker.size, [case.seed]) or config
    moves = WrongMoves(tuple(case.changes), usual=case.usual)
    return maker.hurried(name, [Kind.WRONG_MOVES], "Wrong moves that did harm in an earlier run", moves, config)


def save_cases(project: Path, evidence: Evidence, manifest: Manifest, profile: GameProfile) -> None:
    """Note in each failure's own record where it was saved, or why it could not be."""
    examiner = Examiner(evidence.episodes, manifest, profile)
    for failure in examiner.failures():
        record = failure.record
        if is_saved_case(failure.origin) or not examiner.is_confirmed(failure):
            continue
        try:
            path = _save(project / CASES, failure, examiner.usual)
            record.saved_as, record.saved_in = _scenario_name(path), f"{CASES}/{path.name}"
        except OSError as error:
            record.not_saved = f"{CASES} cannot be written ({error.strerror})"
        write_record(failure.episode.folder / MOVES_RECORD, record)


def _save(folder: Path, failure: Failure, usual: Usual) -> Path:
    sent = failure.record.sent
    changes = [each.change for each in sent]
    digest = hashlib.sha256("".join(change.model_dump_json() for change in changes).encode()).hexdigest()
    case = SavedCase(
        format=1,
        found=failure.harm.clause,
        messages=[each.message for each in sent],
        seed=failure.episode.record.seed,
        changes=changes,
        usual=usual,
    )
    folder.mkdir(exist_ok=True)
    write_record(path := folder / f"{failure.harm.symptom}-{digest[:6]}.json", case)
    return path
