"""The steps on the platform. Each asks first whether it has been done, so none is done twice."""

import contextlib

from pydantic import ValidationError

from coworld_author.commands.releasing import plan, preflight
from coworld_author.commands.releasing.package import package_digest
from coworld_author.commands.releasing.record import HOSTED
from coworld_author.commands.releasing.state import HaltError, Platform, Releasing
from coworld_author.commands.verify import verify
from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.hosted_record import HostedRecord
from coworld_author.evidence.hosted_shapes import ListedPolicy
from coworld_author.evidence.output import ORDERS
from coworld_author.harness.events import Ended, Event, Said
from coworld_author.hosted import catalogue
from coworld_author.hosted.client import Client
from coworld_author.hosted.following import PollDeadline
from coworld_author.hosted.official import RUN_AGAIN, RefusedError
from coworld_author.hosted.orders import Order
from coworld_author.hosted.upload import UploadChecks, await_upload_checks
from coworld_author.manifest.runnables import Player
from coworld_author.report.record import Report
from coworld_author.report.release_record import ReleasedPolicy


def upload(run: Releasing, platform: Platform) -> None:
    record = run.record
    if record.coworld_id:
        return
    # Certifying and asking took time, in which somebody else may have uploaded.
    preflight.list_versions(run, platform)
    if preflight.claim_the_upload(run, platform):
        return
    record.visibility = preflight.visibility_for(record.name, record.visibility, platform.versions)
    if package_digest(run.package) != record.package:
        raise CannotJudgeError(f"{run.package} has changed since it was built, so it was not uploaded.", RUN_AGAIN)
    record.uploader = preflight.uploader_of(platform)
    run.save()
    run.events.say(f"Uploading {run.title} with the official CLI")
    failure: CoworldAuthorError = CannotJudgeError("The official CLI printed no id for the upload.", RUN_AGAIN)
    try:
        record.coworld_id = platform.cli.upload_coworld(
            run.built_manifest, record.visibility, run.options.timeout_seconds
        )
    except (CannotJudgeError, RefusedError) as error:
        failure = error
    if record.coworld_id is None:
        # It can fail after the platform has taken the upload.
        with contextlib.suppress(CannotJudgeError):
            preflight.list_versions(run, platform)
        if not preflight.claim_the_upload(run, platform):
            record.uploader = None if isinstance(failure, RefusedError) else record.uploader
            run.save()
            raise failure
    run.save()
    run.events.say(f"Uploaded as {record.coworld_id}")


def put_secrets(run: Releasing, platform: Platform) -> None:
    """Before the wait, since the platform's own episodes need them. Storing one twice does no harm."""
    assert run.record.coworld_id
    if not (run.options.secrets or run.record.secrets):
        run.states["secrets"] = "skipped"
    for name, value in run.options.secrets.items():
        if run.record.secrets.get(name) != (mark := plan.secret_mark(platform, value)):
            run.events.say(f"Storing the secret {name}")
            run.record.secrets.pop(name, None)
            run.save()
            platform.cli.put_secret(run.record.coworld_id, name, value)
            run.record.secrets[name] = mark
            run.save()


def await_promotion(run: Releasing, platform: Platform) -> None:
    record, deadline = run.record, PollDeadline(run.options.wait_seconds)
    assert record.coworld_id
    hosted = HostedRecord(server=record.server, coworld_id=record.coworld_id)
    if platform.retries_certification:
        run.events.say("Asking for hosted certification again")
        platform.cli.retry_certification(record.coworld_id)
    needs = run.options.hosted_selection.wanted("verify").needs
    platform.ask(lambda client: await_upload_checks(client, hosted, needs, deadline, run.events.say))
    checks = UploadChecks(hosted)
    if checks.outage:
        raise CannotJudgeError(checks.outage)
    if not checks.passed:
        record.canonical = False
        report = _verify(run, spend=False)
        if report.exit_code() == 0:
            raise CannotJudgeError("The platform's checks of the upload have given no verdict.", RUN_AGAIN)
        raise HaltError(report, "No policy was uploaded, and no episode requested.")
    # A release whose own checks were ignored may never be promoted, and neither may one that has been overtaken.
    is_due = bool(hosted.smoke and hosted.certification) and not preflight.newer_canonical(run, platform)

    async def until_canonical(client: Client) -> None:
        while True:
            record.canonical = (await preflight.release_now(client, hosted.coworld_id)).canonical
            if record.canonical is not False or not is_due:
                return
            if not deadline.lasts:
                raise CannotJudgeError(f"{run.title} has passed its checks, but is not canonical yet.", deadline.advice)
            await deadline.pause()

    platform.ask(until_canonical)


def upload_policies(run: Releasing, platform: Platform) -> None:
    for player in run.manifest.player:
        if player.id not in run.record.policies:
            label, key = _upload_policy(run, platform, player)
            run.record.policies[player.id] = ReleasedPolicy(player=player.id, label=label, id=key)
            run.save()


def _upload_policy(run: Releasing, platform: Platform, player: Player) -> tuple[str, str]:
    name, record = plan.policy_name(run, player), run.record

    def versions() -> list[ListedPolicy]:
        return platform.ask(lambda client: catalogue.policy_versions(client, name))

    there = versions()
    before = record.policies_before.setdefault(name, [] if record.adopted else [each.id for each in there])
    if not any(each.id not in before for each in there):
        run.save()
        run.events.say(f"Uploading {player.id} as the policy {name}")
        if uploaded := platform.cli.upload_policy(name, player, run.package):
            return uploaded
        there = versions()
    if ours := next((each for each in there if each.id not in before), None):
        return f"{ours.name}:v{ours.version}", ours.id
    raise CannotJudgeError(f"The official CLI printed no id for the policy {name}.", RUN_AGAIN)


def verify_the_release(run: Releasing, platform: Platform) -> None:
    report = _verify(run, spend=plan.plays_hosted(run))
    if plan.plays_hosted(run) and not report.obstacle and plan.episodes_key(run) not in run.record.requested_with:
        run.record.requested_with.append(plan.episodes_key(run))
        run.save()
    # Under --strict, a warning holds back the league, and a check that is unchecked does not.
    if report.exit_code() or report.exit_code(strict=run.options.strict) == 1:
        raise HaltError(report, "Nothing was submitted to the league." if run.options.league else "")


def _verify(run: Releasing, *, spend: bool) -> Report:
    options, record, selection = run.options, run.record, run.options.hosted_selection
    assert record.coworld_id

    def without_results(event: Event) -> None:
        """Hosted scores are private, and progress may end up in a public log."""
        if isinstance(event, Ended):
            run.events.say(f"Downloaded {event.episode.name}")
        elif isinstance(event, Said):
            run.events.emit(event)

    run.events.say(f"Verifying {record.coworld_id}")
    try:
        report = verify(
            record.coworld_id,
            # What was paid for stays in the report, whatever is asked for now.
            requests=[] if spend else [order.request_id or "" for order in _placed(run) if not order.is_seeded],
            seeded_requests=[] if spend else [order.request_id or "" for order in _placed(run) if order.is_seeded],
            run=spend,
            policies=[record.policies[player.id].label for player in plan.seated_players(run)] if spend else [],
            episodes=options.episodes if spend else None,
            attempt=options.attempt if spend else None,
            variant=options.variant,
            confirm=lambda _: True,  # The release's own plan has been agreed to.
            wait=run.current == "verify",
            league=options.league if run.current == "verify" else None,
            manifest=run.built_manifest,
            project=run.project,
            attest=options.attest,
            attested_by=options.attested_by,
            server=record.server,
            timeout_seconds=options.wait_seconds,
            select=selection.select,
            ignore=selection.ignore,
            output_dir=run.folder / HOSTED,
            progress=without_results,
        )
    finally:
        note_the_requests(run)
        run.save()
    if report.output_dir:  # Otherwise it got nowhere, and the folder's earlier verdict stands.
        run.hosted = report
    return report


def note_the_requests(run: Releasing) -> None:
    placed = (order.request_id for order in _placed(run) if order.request_id)
    run.record.requests = list(dict.fromkeys([*run.record.requests, *placed]))


def _placed(run: Releasing) -> list[Order]:
    orders = []
    for path in sorted((run.folder / HOSTED / ORDERS).glob("*.json")):
        with contextlib.suppress(OSError, ValidationError):
            orders.append(Order.model_validate_json(path.read_bytes()))
    return [order for order in orders if order.request_id]


def submit(run: Releasing, platform: Platform) -> None:
    if (league := run.options.league) is None:
        run.states["submit"] = "skipped"
        return
    for policy in run.record.policies.values():
        if league not in policy.submissions:
            policy.submissions[league] = _submit(run, platform, policy, league)
            run.save()


def _submit(run: Releasing, platform: Platform, policy: ReleasedPolicy, league: str) -> str:
    def listed() -> str | None:
        found = platform.ask(lambda client: catalogue.submission_of(client, league, policy.id))
        if found and found.status == "rejected":
            raise RefusedError(f"{league} has rejected {policy.label} ({found.id}).", "`coworld submissions` says why.")
        return found.id if found else None

    if earlier := listed():
        return earlier
    run.events.say(f"Submitting {policy.label} to {league}")
    printed = platform.cli.submit(policy.label, league)
    if submission := listed() or printed:
        return submission
    raise CannotJudgeError(f"The official CLI printed no id for the submission of {policy.label}.", RUN_AGAIN)
