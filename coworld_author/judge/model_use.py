"""What is known of each program's use of a model, for the checks that must not report one cause twice."""

from coworld_author.analysis.model_reach import ModelUses, Program
from coworld_author.analysis.model_refusals import Refusals, refusals_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case
from coworld_author.judge.played import episodes_of, once_per_case

# A game may pass on what such a seat sent, as a model's name or inside a prompt.
_HOSTILE_SEAT = {Kind.WRONG_MOVES, Kind.SHRINKING, Kind.MALFORMED, Kind.PESTERING, Kind.BAD_FILE}


@once_per_case
def rehearsed(case: Case) -> list[Episode]:
    """The episodes that had our sidecar, and whose calls are all their programs' own doing. The plainest is first."""
    had_one = (each for each in episodes_of(case)[0] if each.record.model_calls is not None)
    found = [each for each in had_one if _HOSTILE_SEAT.isdisjoint(each.record.kinds)]
    return sorted(found, key=lambda each: (Kind.MODEL_OFFERED not in each.record.kinds, each.name))


@once_per_case
def model_uses(case: Case) -> ModelUses:
    return ModelUses(case.manifest, case.episodes, case.profile, all_offered=case.command == "run")


@once_per_case
def model_refusals(case: Case) -> list[Refusals]:
    return refusals_of(rehearsed(case))


def check_that_explains(case: Case, program: Program) -> str | None:
    """The check that says why this program gets no answer from a model."""
    if any(each.program == program and each.harmful for each in model_refusals(case)):
        return "model.calls"
    uses = model_uses(case)
    use = uses.by_program.get(program)
    return "model.reached" if use and uses.obstacle(use) else None


def is_a_models_address(case: Case, program: Program, host: str) -> bool:
    """Whether `model.reached` accounts for this program's call to that host."""
    uses = model_uses(case)
    use = uses.by_program.get(program)
    return use is not None and uses.obstacle(use) is not None and host in use.provider_hosts
