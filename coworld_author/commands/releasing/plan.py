"""What a release will publish and spend, and the question whether it may."""

import hmac
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from coworld_author.commands.releasing.record import digest_of, file_name
from coworld_author.commands.releasing.state import Platform, Releasing
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.terms import Kind
from coworld_author.harness.environment import has_model_enabled
from coworld_author.hosted.unjudged import wants_episodes
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.seats import seat_bounds, seat_count
from coworld_author.manifest.text import counted
from coworld_author.report.record import Status
from coworld_author.report.release_record import StepId

Confirm = bool | Callable[[str], bool]

_LONGEST_NAME = 64
_AUDIENCE = {
    "public": "PUBLIC: anyone can read its manifest and pull its images, and that cannot be taken back",
    "private": "private",
    None: "with the visibility that it has, or that --visibility gives a first upload",
}


@dataclass(frozen=True)
class Action:
    step: StepId
    text: str
    done: bool = False


def policy_name(run: Releasing, player: Player) -> str:
    """With the version in it, so that the platform can say whether this release has uploaded it."""
    whole = f"{run.record.name}-{run.record.version}-{player.id}"
    name = file_name(whole)
    return name if name == whole and len(name) <= _LONGEST_NAME else f"{name[:55]}-{digest_of(whole)[:8]}"


def secret_mark(platform: Platform, value: bytes) -> str:
    return hmac.new(platform.login.token.encode(), value, "sha256").hexdigest()[:32]


def seated_players(run: Releasing) -> list[Player]:
    """As many baselines as the variant has seats for."""
    variant = next(each for each in run.manifest.variants if each.id == run.options.variant)
    return run.manifest.player[: seat_count(run.manifest, variant.game_config) or seat_bounds(run.manifest)[1]]


def plays_hosted(run: Releasing) -> bool:
    wanted = run.options.hosted_selection.wanted("verify")
    return run.options.episodes > 0 and wants_episodes(wanted.kinds | wanted.needs)


def _plays_a_seed(run: Releasing) -> bool:
    return Kind.SEEDED in run.options.hosted_selection.wanted("verify").kinds


def episodes_key(run: Releasing) -> str:
    return digest_of(run.options.variant, run.options.episodes, run.options.attempt, _plays_a_seed(run))[:16]


def actions(run: Releasing, platform: Platform | None) -> Iterator[Action]:
    options, record = run.options, run.record
    audience = _AUDIENCE[record.visibility or options.visibility]
    yield Action("upload", f"Upload {run.title} to {record.server}, {audience}.", bool(record.coworld_id))
    for name, value in options.secrets.items():
        stored = platform is not None and record.secrets.get(name) == secret_mark(platform, value)
        yield Action("secrets", f"Store the secret {name}, for every version of the game.", stored)
    if platform and platform.retries_certification:
        yield Action("promotion", "Have hosted certification run again, since it failed on the platform's side.")
    if not record.canonical:
        moves = "If they pass, every league of this game moves to this version."
        yield Action("promotion", f"Wait for the platform's checks. {moves}")
    for player in run.manifest.player:
        name = policy_name(run, player)
        yield Action("policies", f"Upload {player.id} as the policy {name}.", player.id in record.policies)
    if plays_hosted(run):
        seeded = ", and 2 with a fixed seed if the game takes one" if _plays_a_seed(run) else ""
        callers = [each.id for each in seated_players(run) if each.file is None and has_model_enabled(each.env)]
        model = f" The model calls of {', '.join(callers)} are paid for too." if callers else ""
        yield Action(
            "verify",
            f"Spend credits on {counted(options.episodes, 'private episode')} of the variant {options.variant}{seeded}."
            f" The platform gives no quote.{model}",
            episodes_key(run) in record.requested_with,
        )
    for player in run.manifest.player if options.league else ():
        submitted = player.id in record.policies and options.league in record.policies[player.id].submissions
        name = policy_name(run, player)
        yield Action("submit", f"Submit {name} to {options.league}, if no hosted check fails.", submitted)


def _plan_text(run: Releasing, planned: list[Action]) -> str:
    lines = [f"The plan for {run.title}:", *(f"  - {each.text}{' (done)' if each.done else ''}" for each in planned)]
    if run.local:
        counts = run.local.counts()
        left = f"{counts[Status.WARN]} warned, {counts[Status.UNCHECKED]} unchecked"
        lines.append(f"Certified here: {counts[Status.PASS]} passed, {left}.")
        lines += [f"  warn[{each.id}]: {each.findings[0].message}" for each in run.local.checks if each.findings]
    return "\n".join([*lines, *(f"Note: {warning}" for warning in run.warnings)])


def require_someone_to_ask(run: Releasing, platform: Platform, confirm: Confirm) -> None:
    planned = list(actions(run, platform))
    if confirm is False and not all(action.done for action in planned):
        raise UsageError(
            f"Nothing was sent, since nobody could be asked first.\n{_plan_text(run, planned)}",
            "Add --yes to go ahead, or --dry-run to do only what is local.",
        )


def ask(run: Releasing, platform: Platform, confirm: Confirm) -> None:
    require_someone_to_ask(run, platform, confirm)
    planned = list(actions(run, platform))
    if isinstance(confirm, bool) or all(action.done for action in planned):
        for line in _plan_text(run, planned).splitlines():
            run.events.say(line)
    # Who is signed in is told only to a person, since progress may end up in a public log.
    elif not confirm(f"{_plan_text(run, planned)}\nYou are signed in as {platform.who.label}."):
        raise CannotJudgeError("Nothing was sent, as you chose.")
