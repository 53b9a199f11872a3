"""What the hosted checks share: their evidence, and the symptoms by which hosted failures are sorted."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial, wraps

from coworld_author.evidence.hosted_record import HostedRecord
from coworld_author.evidence.hosted_shapes import Release
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case, Judge, Outcome, Skip, Unchecked, check
from coworld_author.judge.played import why_nothing
from coworld_author.report.record import Cause

hosted_check = partial(check, commands=("verify",))
EPISODES = (Kind.ORDINARY, Kind.SEEDED)

_REQUEST_ONLY = Skip("One request was judged alone; give the release's cow_ id to judge this.", Cause.REQUEST_ONLY)


def hosted_of(case: Case) -> HostedRecord:
    assert case.evidence and case.evidence.run.hosted
    return case.evidence.run.hosted


def release_of(hosted: HostedRecord) -> Release | None:
    release = hosted.release.read(Release) if hosted.release else None
    return release if isinstance(release, Release) else None


def of_the_release(judge: Callable[[Case, HostedRecord], Iterable[Outcome]]) -> Judge:
    """For what concerns the release as a whole. Yielding nothing means that collection stopped before it."""

    @wraps(judge)
    def judged(case: Case) -> Iterator[Outcome]:
        hosted = hosted_of(case)
        yield from [_REQUEST_ONLY] if hosted.request_only else list(judge(case, hosted)) or [why_nothing(case)]

    return judged


def unread(what: str, detail: str) -> Unchecked:
    return Unchecked(f"{what} could not be had: {detail}.")


def _symptom(name: str, first_checks: str) -> str:
    """Worded as a finding's remedy."""
    return f'Symptom: "{name}". Look first at {first_checks}.'


NEVER_STARTS = _symptom(
    "Image never starts", "the image's architecture (linux/amd64), whether it can be pulled, and its `run` arguments"
)
SEATS_TIME_OUT = _symptom(
    "Every seat times out", "how the player uses its WebSocket URL, the protocol version, and the connect deadline"
)
MODEL_UNUSED = _symptom(
    "LLM player becomes a baseline",
    "the sidecar endpoint, the policy's upload options, the model's name, and rate limits in the logs",
)
NO_RESULTS = _symptom("Results are missing", "how the game ends, and whether its results fit game.results_schema")
REPLAY_UNPLAYABLE = _symptom(
    "Replay exists but never plays", "loading from a remote URL, the browser's console, and how the viewer starts"
)
SECRETS_FAIL = _symptom(
    "Local secrets worked, hosted secrets failed",
    "the manifest's secret:// references, their Coworld namespace, and how the game opens the URI that it is given",
)

SHARED_CHECKS = {
    "results.schema": NO_RESULTS,
    "results.scores": NO_RESULTS,
    "replay.present": f"{NO_RESULTS} Files can come minutes late: if one is missing, first run this again.",
    "replay.intact": REPLAY_UNPLAYABLE,
    "logs.timeouts": SEATS_TIME_OUT,
    "hosted.viewer": REPLAY_UNPLAYABLE,
}
"""The symptom behind the findings of checks whose remedies were written for local runs."""

_BY_ERROR_TYPE = {
    "game_unhealthy": NEVER_STARTS,
    "players_missing": NEVER_STARTS,
    "game_contract_violation": SEATS_TIME_OUT,
    "episode_timeout": SEATS_TIME_OUT,
    "player_error": SEATS_TIME_OUT,
    "crash": NO_RESULTS,
    "game_error": NO_RESULTS,
    "oom": NO_RESULTS,
    "results_missing": NO_RESULTS,
    "results_malformed": NO_RESULTS,
    "replay_missing": NO_RESULTS,
    "replay_unloadable": REPLAY_UNPLAYABLE,
}
_CANNOT_START = re.compile(r"exec format|ImagePull|ErrImage|executable file not found|StartError|RunContainerError")
_SECRET = re.compile(r"secret(?:s|_\w+)?\b", re.IGNORECASE)


def blames_the_package(error_type: str | None) -> bool:
    return error_type in _BY_ERROR_TYPE


def names_a_secret(said: str) -> bool:
    return bool(_SECRET.search(said))


def could_not_start(said: str) -> bool:
    """Whether the cluster says that the image could not be pulled or run."""
    return bool(_CANNOT_START.search(said))


def symptom_of(error_type: str | None, said: str, *, ran: bool = False) -> str:
    """`said` is the error, with the last words of the program at fault; `ran` is whether play was seen to begin."""
    if names_a_secret(said):
        return SECRETS_FAIL
    if could_not_start(said):
        return NEVER_STARTS
    if error_type == "game_unhealthy" and ran and "healthz" not in said:
        return NO_RESULTS
    return _BY_ERROR_TYPE.get(error_type or "", "")
