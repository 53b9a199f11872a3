"""The caller, the upload's own checks, and the league."""

from collections.abc import Iterator

from coworld_author.checks.hosted.common import hosted_check, hosted_of, of_the_release, release_of, symptom_of, unread
from coworld_author.checks.hosted.config_errors import CONFIG_ERROR, config_error
from coworld_author.evidence import hosted_shapes
from coworld_author.evidence.hosted_record import Gap, HostedRecord
from coworld_author.evidence.terms import Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, fail, warn
from coworld_author.judge.played import why_nothing
from coworld_author.manifest.model import name_key
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit

_NO_LEAGUE = Skip("No --league was given.")


@hosted_check(
    "hosted.identity",
    "The platform knows who is asking",
    why="The platform answers an unknown token as an anonymous visitor, to whom private evidence looks absent.",
    fix="Run `softmax login`, or put a current token in COWORLD_AUTHOR_TOKEN.",
)
def identity(case: Case) -> Iterator[Outcome]:
    hosted = hosted_of(case)
    who = hosted.identity.read(hosted_shapes.Identity) if hosted.identity else None
    if who is None or (hosted.identity and hosted.identity.gap):
        yield why_nothing(case)
    elif isinstance(who, Gap):
        yield unread("The caller's identity", who.detail)
    elif who.is_anonymous:
        yield warn(f"{hosted.server} takes the token for an anonymous visitor's.")
    else:
        yield Seen(f"Signed in as {who.label} ({who.subject_type}).")


@hosted_check(
    "hosted.smoke",
    "Upload smoke passed",
    why="Upload plays the certification fixture on the platform; a release that fails there never becomes canonical.",
    fix="Read the failed episode with `coworld episode-logs EREQ --game`, mend the game, and upload a new version.",
    needs={Need.UPLOAD_SMOKE},
)
@of_the_release
def smoke(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    if hosted.smoke is None:
        return
    if isinstance(rows := hosted.smoke.read(list[hosted_shapes.RowStatus]), Gap):
        yield unread("The smoke episodes", rows.detail)
        return
    if not rows:
        yield Unchecked("The platform lists no smoke episode for this release yet; run this again in a few minutes.")
    failed: dict[str, list[hosted_shapes.RowStatus]] = {}
    for row in rows:
        if row.status not in hosted_shapes.TERMINAL:
            yield Unchecked("Upload smoke is still running; run this again in a few minutes.")
        elif row.status in hosted_shapes.CANCELLED:
            yield Unchecked("A smoke episode was cancelled.")
        elif row.error_type in hosted_shapes.PLATFORM_FAULTS - {CONFIG_ERROR}:
            yield Unchecked(f"A smoke episode was lost to {row.error_type}, a fault of the platform and not the game.")
        elif row.status == "failed":
            failed.setdefault(row.error_type or "no stated cause", []).append(row)
    if unprepared := failed.pop(CONFIG_ERROR, None):
        yield config_error(case, unprepared[0].error or "")
    for cause, (first, *others) in failed.items():
        yield fail(
            f"{1 + len(others)} of {counted(len(rows), 'smoke episode')} failed with {cause}.",
            symptom_of(first.error_type, first.error or ""),
            exhibits=[Exhibit(label=first.id, text=first.error or cause)],
        )
    if rows and all(row.status == "completed" for row in rows):
        yield Seen(f"{counted(len(rows), 'smoke episode')} completed.")


@hosted_check(
    "hosted.certification",
    "Hosted certification passed",
    why="The platform repeats the ten official steps itself, and promotes only a release that passes them.",
    fix="Mend what the step names, then build and upload a new version.",
    needs={Need.UPLOAD_CERTIFICATION},
)
@of_the_release
def certification(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    if hosted.certification is None:
        return
    state, release = hosted.certification.read(hosted_shapes.Certification), release_of(hosted)
    if isinstance(state, Gap):
        yield unread("The certification's state", state.detail)
    elif state.passed:
        lagging = release is not None and release.canonical is False
        when = f" at {state.completed_at}" if state.completed_at else ""
        yield Seen(f"Certified{when}." + (" It is not the canonical version now." if lagging else ""))
    elif state.is_pending:
        yield Unchecked(f"Hosted certification has not ended: it is {state.state}. Run this again in a few minutes.")
    elif state.state != "failed":
        yield Unchecked(f"Hosted certification is in the unknown state {state.state!r}.")
    elif state.failure and state.failure.kind == CONFIG_ERROR:
        yield config_error(case, state.failure.detail)
    elif state.failure and state.failed_on_the_platform:
        yield Unchecked(
            f"Certification was lost to a fault of the platform, not the game ({state.failure.kind or 'no cause'}). "
            "`coworld retry-certification` runs it again."
        )
    else:
        failure = state.failure or hosted_shapes.CertificationFailure()
        yield fail(
            f"Hosted certification failed at {state.failed_step or 'a step that it does not name'}.",
            f"{failure.remediation} {symptom_of(failure.kind, failure.detail)}".strip(),
            exhibits=[Exhibit(label=failure.kind or "Failure", text=failure.detail)],
        )


@hosted_check(
    "hosted.funding",
    "The league has credits",
    why="A league whose pool is empty skips its rounds without a word.",
    fix="This is the league's budget, not the game. A new league's first credits come within a minute; "
    "if the pool stays empty, ask Softmax why none arrive.",
    needs={Need.LEAGUE},
)
@of_the_release
def funding(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    if hosted.league_id is None:
        yield _NO_LEAGUE
    elif hosted.league:
        if isinstance(status := hosted.league.owner_status.read(hosted_shapes.OwnerStatus), Gap):
            yield unread("The league's balance, which only its owner may read,", status.detail)
        elif status.credits.pool_credits > 0:
            yield Seen(f"The pool holds {status.credits.pool_credits:g} credits.")
        else:
            yield fail(f"The credit pool of {hosted.league_id} is empty.")


@hosted_check(
    "hosted.league",
    "The league plays this release",
    why="A league plays the canonical version, and promotion settles after smoke and certification do.",
    fix="This is the league's state, not the game. Once both upload checks have passed, give promotion a few minutes.",
    needs={Need.LEAGUE},
)
@of_the_release
def league(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    if hosted.league_id is None:
        yield _NO_LEAGUE
    if hosted.league is None:
        return
    read, release = hosted.league.league.read(hosted_shapes.League), release_of(hosted)
    if isinstance(read, Gap):
        yield unread("The league", read.detail)
        return
    game = read.game
    same_game = release is not None and name_key(game.coworld_name or "") == name_key(release.name)
    if read.disabled_at:
        yield fail(f"League {read.name} has been disabled since {read.disabled_at}.", "Ask Softmax to enable it.")
    elif game.coworld_id == hosted.coworld_id or (same_game and not game.coworld_id and release and release.canonical):
        yield Seen(f"League {read.name} plays this release.")
    elif release and game.coworld_name and not same_game:
        yield fail(f"League {read.name} plays {game.coworld_name}, another game.", "Check the id given to --league.")
    elif game.coworld_id or (same_game and release and release.canonical is False):
        yield fail(f"League {read.name} plays {game.coworld_id or 'the canonical version'}, not this release.")
    else:
        yield Unchecked(f"League {read.name} does not say which release it plays.")
