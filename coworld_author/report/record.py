"""The run record: what `report.json` holds and every renderer reads."""

from collections import Counter
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from coworld_author.report.balance_record import BalanceSummary
from coworld_author.report.release_record import ReleaseSummary

Verdict = Literal["pass", "partial", "fail"]
# A game's JSON can hold half of a surrogate pair, which UTF-8 cannot.
_Quoting = Annotated[str, AfterValidator(lambda text: text.encode(errors="backslashreplace").decode())]
_LEFT_TO_A_PERSON = ("hosted.replay-watched", "hosted.docs-read")


class Status(StrEnum):
    """What became of one check."""

    PASS = "pass"
    FAIL = "fail"
    WARN = "warn"
    UNCHECKED = "unchecked"
    SKIP = "skip"
    WAIVED = "waived"


WORST_FIRST = (Status.FAIL, Status.WARN, Status.UNCHECKED, Status.WAIVED, Status.PASS, Status.SKIP)


class Cause(StrEnum):
    """Why a check was not judged, or has a hint, where a program may need to know."""

    NOT_SELECTED = "not-selected"
    BLOCKED = "blocked"
    NO_CAPABILITY = "no-capability"
    REQUEST_ONLY = "request-only"
    DAMAGED_EVIDENCE = "damaged-evidence"
    INTERNAL_ERROR = "internal-error"
    NOT_DECLARED = "not-declared"
    OUT_OF_DATE = "out-of-date"


class _Record(BaseModel):
    # Later versions add fields; an older reader keeps them.
    # The fields' docstrings reach the JSON Schema through `reference/`: pydantic would parse this file at each import.
    model_config = ConfigDict(extra="allow", defer_build=True)


class Location(_Record):
    """A place in a file that the author wrote."""

    file: str
    """The path as the user gave it."""
    line: int | None = None
    """Counted from 1."""
    column: int | None = None
    """Counted from 1, in characters."""
    pointer: str | None = None
    """A JSON pointer to the value."""
    excerpt: str | None = None
    """The line's text, shortened around the column."""
    caret: int | None = None
    """Where in `excerpt` the place starts, counted from 0."""

    @property
    def position(self) -> str:
        """As `file:line:column`."""
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)


class Exhibit(_Record):
    """A short piece of evidence: log lines, frames, or two values side by side."""

    label: _Quoting
    """What the text is."""
    text: _Quoting
    """Untrusted text, written by a game or a player."""
    image: str | None = None
    """A screenshot that shows it, as a path within the output folder."""


class Finding(_Record):
    """One problem, with its fix."""

    message: _Quoting
    """What was seen."""
    remedy: _Quoting
    """What to do about it."""
    severity: Literal["fail", "warn"] = "fail"
    """Whether this finding fails its check or only warns."""
    episode: str | None = None
    """The name of the episode that shows it."""
    also_in: list[str] = Field(default_factory=list)
    """Other episodes that show the same."""
    slot: int | None = None
    """The seat concerned."""
    location: Location | None = None
    """The place in the author's files."""
    exhibits: list[Exhibit] = Field(default_factory=list)
    """The evidence."""
    reproduce: str | None = None
    """A command that shows the problem again."""
    official_refuses: bool = False
    """True when the official `coworld certify` would stop here."""
    hosted: bool = False
    """In a release's report, true when it was seen on the platform and not on this machine."""

    @property
    def scenario(self) -> str | None:
        """The episode's name, without the number that a repeated attempt is given."""
        return self.episode.partition(".attempt-")[0] if self.episode else None

    def as_warning(self) -> "Finding":
        return self.model_copy(update={"severity": "warn"})


class CheckResult(_Record):
    """The outcome of one check."""

    id: str
    """`family.name`, stable between releases."""
    title: str
    """What holds when the check passes."""
    status: Status
    """The worst outcome among all that the check looked at."""
    reason: _Quoting | None = None
    """Why the check is unchecked, skipped or waived."""
    cause: Cause | None = None
    """The kind of reason; null for one that is the check's own."""
    blocked_by: list[str] = Field(default_factory=list)
    """The checks to fix before this one can be judged in full."""
    findings: list[Finding] = Field(default_factory=list)
    """The problems to act on."""
    waived: list[Finding] = Field(default_factory=list)
    """The problems that the project's settings accept."""
    waiver_reasons: list[str] = Field(default_factory=list)
    """The reason of each waiver that applied."""
    notes: list[_Quoting] = Field(default_factory=list)
    """What was seen to hold, and what was set aside."""
    official_step: str | None = None
    """The step of the official `coworld certify` that covers the same ground."""

    @property
    def family(self) -> str:
        """The first part of the id."""
        return self.id.partition(".")[0]

    @model_validator(mode="before")
    @classmethod
    def _from_the_first_release(cls, saved: Any) -> Any:
        """It kept a waiver's reason only in a note."""
        if isinstance(saved, dict) and "waiver_reasons" not in saved and isinstance(notes := saved.get("notes"), list):
            reasons = [note.removeprefix("Waived: ") for note in map(str, notes) if note.startswith("Waived: ")]
            return {**saved, "waiver_reasons": reasons} if reasons else saved
        return saved


class EpisodeSummary(_Record):
    """One episode in a line; its evidence is in `episodes/<name>/`."""

    name: str
    """The name of its folder."""
    purpose: str = ""
    """What it was played to find out."""
    scores: list[float] | None = None
    """One score per seat, or null when the episode left no usable scores."""
    players: list[str] = Field(default_factory=list)
    """Who sat in each seat."""
    ending: str = ""
    """How it ended."""
    seconds: float | None = None
    """Wall-clock length."""


class OfficialStep(_Record):
    """What one step of the official `coworld certify` is expected to do."""

    id: str
    """The official step id."""
    status: Literal["pass", "fail", "unchecked"]
    """The expected outcome."""
    checks: list[str] = Field(default_factory=list)
    """The checks that it was worked out from."""
    undecided: list[str] = Field(default_factory=list)
    """Those of them that were left out, or that the official episode did not decide."""


class Standing(_Record):
    """The scores of one player, or of one seat, over a batch of episodes."""

    name: str
    """The player, or the seat."""
    episodes: int
    """How many episodes gave it a score."""
    mean: float
    """The mean score."""
    deviation: float | None = None
    """The sample standard deviation; null for one episode."""
    standard_error: float | None = None
    """The uncertainty of the mean; null for one episode."""
    lowest: float
    """The lowest score."""
    highest: float
    """The highest score."""


class ModelCaller(_Record):
    """The calls that one player, or the game, made to the language model over a batch of episodes."""

    player: str | None
    """Null for the game."""
    calls: int
    """How many it made."""
    refusals: dict[str, int] = Field(default_factory=dict)
    """How many were refused, by the sidecar's rule that they broke."""
    unanswered: int = 0
    """How many it gave up on, or were cut off by the episode's end."""
    real: int = 0
    """How many the endpoint of `--model` answered."""
    recorded: int = 0
    """How many got a real model's reply to an earlier call."""
    made_up: int = 0
    """How many got a sample, or a reply that no model wrote."""
    median_seconds: float | None = None
    """The median latency of the endpoint's replies; null if it gave none."""
    slowest_seconds: float | None = None
    """The longest of those latencies."""


class ModelUse(_Record):
    """What a run took from a real model: from the endpoint of `--model`, and from the recording."""

    recording: str
    """The recording's path."""
    endpoint: str | None = None
    """The endpoint's URL; null without `--model`."""
    models: list[str] = Field(default_factory=list)
    """The models that answered there."""
    sent: int = 0
    """How many calls were sent to it."""
    shared: int = 0
    """How many more got the reply to one of those."""
    exact: int = 0
    """How many others were found in the recording."""
    nearest: int = 0
    """How many got the recorded reply to a similar request."""
    made_up: int = 0
    """How many got a sample or a made-up reply, since nothing recorded fitted as well."""


class ChecklistItem(_Record):
    """One line of the hosted checklist."""

    id: str
    """A name that is stable between releases."""
    title: str
    """What holds when the item is ticked."""
    status: Status
    """The worst status among its checks."""
    checks: list[str] = Field(default_factory=list)
    """The checks that it was worked out from."""
    evidence: list[str] = Field(default_factory=list)
    """What was seen, or who attested it and when."""
    links: list[str] = Field(default_factory=list)
    """Where a person can look for themselves."""


class Report(_Record):
    """Everything that one command found."""

    format: Literal[1] = 1
    """The version of this format."""
    command: str
    """The command that made the report."""
    verdict: Verdict
    """`fail` goes with exit code 1, and `pass` with 0. `partial` says that nothing failed, and that something is
    unchecked or there is an obstacle."""
    strict: bool = False
    """Whether `--strict` applied, under which a warning fails the run."""
    subject: str = ""
    """What was judged."""
    checks: list[CheckResult]
    """Every check that the command has, in a fixed order."""
    episodes: list[EpisodeSummary] = Field(default_factory=list)
    """The episodes played or downloaded."""
    official_steps: list[OfficialStep] = Field(default_factory=list)
    """The official certification, step by step; empty unless the command is `certify`."""
    by_player: list[Standing] = Field(default_factory=list)
    """Scores by player; empty unless the command is `run`."""
    by_seat: list[Standing] = Field(default_factory=list)
    """Scores by seat; empty unless the command is `run`."""
    model_callers: list[ModelCaller] = Field(default_factory=list)
    """Model calls by player; empty unless the command is `run` and there were calls."""
    model_use: ModelUse | None = None
    """Null unless `--model` was given or a recording was played from."""
    balance: BalanceSummary | None = None
    """The figures of a study; null unless the command is `balance`."""
    release: ReleaseSummary | None = None
    """The steps and ids of a release; null unless the command is `release`."""
    checklist: list[ChecklistItem] = Field(default_factory=list)
    """The hosted checklist; empty unless the command is `verify` or `release`."""
    obstacle: str | None = None
    """What kept the command from finishing: no engine, an interruption, pending hosted work, a failing check
    that was not selected, a game that was not seen to end, damaged evidence, or that nothing was judged."""
    provenance: dict[str, str] = Field(default_factory=dict)
    """The manifest hash, image ids, runtime, versions and timings."""
    output_dir: str | None = None
    """Where the evidence and the transcript were written."""

    @model_validator(mode="after")
    def _no_pass_with_an_obstacle(self) -> Self:
        if self.obstacle and self.verdict == "pass":
            self.verdict = "partial"
        return self

    @property
    def obstacle_label(self) -> str:
        """What renderers put before the obstacle."""
        return "The release stopped" if self.release else "Could not judge"

    def as_strict(self) -> Self:
        """Return the report as `--strict` has it."""
        verdict = "fail" if self.exit_code(strict=True) == 1 else self.verdict
        return self.model_copy(update={"strict": True, "verdict": verdict})

    def check(self, check_id: str) -> CheckResult:
        """Return the result of one check; raise `KeyError` for an unknown id."""
        for result in self.checks:
            if result.id == check_id:
                return result
        raise KeyError(check_id)

    def counts(self) -> Counter[Status]:
        """Count the checks by status."""
        return Counter(result.status for result in self.checks)

    def exit_code(self, *, strict: bool = False) -> int:
        """Return the exit code that the command line gives for this report."""
        counts, strict = self.counts(), strict or self.strict
        if counts[Status.FAIL] or (strict and counts[Status.WARN]) or (self.release and self.release.failed):
            return 1
        unjudged = any(each.status == Status.UNCHECKED and not is_excused(self, each.id) for each in self.checks)
        if self.obstacle or (strict and unjudged):
            return 3
        return 0


def is_excused(report: Report, check_id: str) -> bool:
    """Whether `--strict` lets it stay unchecked. Nobody can watch a hosted replay before the release that makes it."""
    return report.release is not None and check_id in _LEFT_TO_A_PERSON
