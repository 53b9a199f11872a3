"""Whether the requested episodes completed, on this release and its seeds, and whose fault it is if not."""

from collections.abc import Iterator
from typing import Any

from coworld_author.analysis.causes import game_log, seat_log, who
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.model_logs import model_calls
from coworld_author.checks.hosted import common
from coworld_author.checks.hosted.config_errors import CONFIG_ERROR, config_error
from coworld_author.evidence import hosted_record
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_shapes import CANCELLED, PLATFORM_FAULTS, TERMINAL, RequestDetail, Row
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, fail, warn
from coworld_author.judge.played import Together, episodes_of
from coworld_author.manifest.seats import with_names
from coworld_author.manifest.text import counted
from coworld_author.report.record import Exhibit, Finding

_SEVERAL = 2
_AGAIN = "Request it again; with --run, add --attempt and a new number."
_SOURCES = {
    "platform": "The platform chose the seeds of the unseeded episodes, because the variant's `seed` is an integer. "
    "That does not test the game's own choice of seed; `certify` does.",
    "game": "The unseeded episodes were given no integer seed, so the game chose for itself.",
}


@common.hosted_check(
    "hosted.version",
    "The requests played this release",
    why="A request aimed at a league plays the canonical version, and its episodes say nothing about another.",
    fix="Request episodes with this release's `coworld_id`, or let --run do it.",
    on=Together(*common.EPISODES),
)
@common.of_the_release
def version(case: Case, hosted: hosted_record.HostedRecord) -> Iterator[Outcome]:
    for request in hosted.requests:
        detail = request.detail.read(RequestDetail)
        if request.foreign and isinstance(detail, RequestDetail):
            other = next(iter(request.foreign.values()))
            named = (
                f" (version {detail.coworld_version})" if detail.coworld_version and other == detail.coworld_id else ""
            )
            yield fail(f"{request.id} played {counted(len(request.foreign), 'episode')} on {other}{named}.")
        elif isinstance(detail, RequestDetail) and detail.coworld_id == hosted.coworld_id:
            yield Seen()
        elif request.detail.value is not None:
            yield Unchecked(f"{request.id} does not say which release it played.")
    if not hosted.requests:
        yield from episodes_of(case)[1][:1]


@common.hosted_check(
    "hosted.episodes",
    "Several episodes of the main variant completed",
    why="The fixture is short and tame; only the real variant, with uploaded policies, shows what a league will meet.",
    fix="Read the episode's logs in the evidence folder, mend the cause, and upload a new version.",
    on=Together(*common.EPISODES),
)
def episodes(case: Case) -> Iterator[Outcome]:
    hosted = common.hosted_of(case)
    found, gaps = episodes_of(case)
    problems = [outcome for request in hosted.requests for outcome in _request_problems(request)]
    yield from problems
    if not found:
        yield from () if problems else gaps[:1]
        return
    completed = [episode for episode in found if episode.record.ending == Ending.FINISHED]
    counting = [e for e in completed if hosted.request_only or e.record.variant == hosted.variant]
    enough = len(counting) >= (1 if hosted.request_only else _SEVERAL)
    owned = {e.record.seats[slot].player for e in found for slot in hosted_record.hosted_side(e).owned} - {"unknown"}
    for episode in found:
        if episode.record.ending != Ending.FINISHED:
            outcome = _diagnosis(case, episode, owned)
            yield Seen(outcome.reason) if enough and isinstance(outcome, Unchecked) else outcome
    of_variant = "" if hosted.request_only or not hosted.variant else f" of variant {hosted.variant}"
    if enough:
        yield Seen(f"{counted(len(counting), 'episode')}{of_variant} completed.")
    elif len(completed) == len(found):
        yield Unchecked(
            f"{counted(len(counting), 'episode')}{of_variant} completed, and it takes {_SEVERAL}: "
            "request more, or name another main variant with --variant."
        )


def _request_problems(request: hosted_record.RequestRecord) -> Iterator[Outcome]:
    detail = request.detail.read(RequestDetail)
    if isinstance(detail, hosted_record.Gap):
        if request.detail.value is not None:
            yield common.unread(request.id, detail.detail)
        return
    for gap in request.left_out.values():
        yield Unchecked(f"An episode of {request.id} was not judged: {gap.detail}.")
    if request.foreign:
        yield Blocked("hosted.version")
    listed = len(request.episodes) + len(request.left_out) + len(request.foreign)
    if listed < max(1, detail.episode_count):
        said = f"{request.id} is {detail.status}, and lists {listed} of its {counted(detail.episode_count, 'episode')}."
        if detail.status in TERMINAL and detail.error:
            yield warn(
                said, "Mend the request, and make it again.", exhibits=[Exhibit(label="Error", text=detail.error)]
            )
        else:
            yield Unchecked(said)


def _diagnosis(case: Case, episode: Episode, owned: set[str]) -> Outcome:
    """`owned` names the caller's policies. `Unchecked` is for a loss that is neither the game's nor a player's."""
    side, seats = hosted_record.hosted_side(episode), episode.record.seats
    row = _with_error_info(episode)
    if row.status in CANCELLED:
        return Unchecked(f"An episode was cancelled. {_AGAIN}")
    if row.error_type == CONFIG_ERROR:
        outcome = config_error(case, row.error or "", _config_as_sent(case, episode), len(seats))
        return outcome.model_copy(update={"episode": episode.name}) if isinstance(outcome, Finding) else outcome
    slot = row.failed_policy_index if row.failed_policy_index is not None else row.failed_agent_index
    seat = seats[slot] if row.error_type == "player_error" and slot is not None and 0 <= slot < len(seats) else None
    log = seat_log(episode, seat.slot) if seat else game_log(episode)
    crashes = find_crashes(log.text)
    last_words = crashes[-1].summary if crashes else log.text.rpartition("\n")[2]
    symptom = common.symptom_of(
        row.error_type, f"{episode.record.detail}\n{last_words}", ran=bool(episode.record.seconds and log.text)
    )
    calls = model_calls(episode, case.profile)
    if row.error_type in PLATFORM_FAULTS:
        return Unchecked(f"An episode was lost to {row.error_type}, a fault of the platform and not the game. {_AGAIN}")
    if (calls.starved and row.error_type == "episode_timeout") or calls.explains(last_words):
        return Unchecked(
            f"An episode ended in {row.error_type} while the model was throttled: not the game's fault. {_AGAIN}"
        )
    culprit = (
        f"{who(seat)} failed" if seat else "A player failed" if row.error_type == "player_error" else "The game failed"
    )
    # `crash` is the runner's word for anything else, its own failures included, so it takes the game's log to agree.
    is_the_packages = common.blames_the_package(row.error_type) and (row.error_type != "crash" or bool(crashes))
    if not is_the_packages:
        culprit = "An episode failed"
    finding = fail(
        f"{culprit} when hosted: {row.error_type or 'the platform gives no cause'}.",
        symptom,
        episode=episode.name,
        slot=seat.slot if seat else None,
        exhibits=[Exhibit(label="The platform says", text=episode.record.detail), log],
    )
    suspects = [seat] if seat else seats if row.error_type == "player_error" else []
    if any(suspect.slot not in side.owned and suspect.player not in owned for suspect in suspects):
        if seat and hosted_record.OWNED_SEATS not in side.gaps:
            finding.remedy = (
                "That policy has another owner, and only they can read its log. Request episodes without it."
            )
        return finding.as_warning()
    return finding if is_the_packages else finding.as_warning()


def _config_as_sent(case: Case, episode: Episode) -> dict[str, Any]:
    """The row's config, with the seed and the names that dispatch writes into it, where the row shows them."""
    config, seed = dict(episode.config), hosted_record.hosted_side(episode).row.value.get("seed")
    if type(seed) is int and type(config.get("seed")) is int:
        config["seed"] = seed
    names = [seat.name for seat in episode.record.seats if seat.name]
    if config and case.source.manifest and len(names) == len(episode.record.seats):
        return with_names(case.source.manifest, config, names)
    return config


def _with_error_info(episode: Episode) -> Row:
    """The row, completed from the error artifact where it says nothing itself."""
    row, info = hosted_record.row_of(episode), episode.json(hosted_record.ERROR_INFO)
    if info and isinstance(info.value, dict):
        for key, kind in (("error_type", str), ("failed_policy_index", int)):
            if getattr(row, key) is None and type(info.value.get(key)) is kind:
                setattr(row, key, info.value[key])
        row.error = row.error or str(info.value.get("message") or "")
    return row


@common.hosted_check(
    "hosted.seeds",
    "A request with a fixed seed played one seed, with the same seats",
    why="Episodes can repeat only if the seed was really fixed, and seats rotate unless they are pinned.",
    fix='Make the request with "game_config_overrides": {"seed": N} and a `slot` for each player, or use --run.',
    on=Together(*common.EPISODES),
    compares=True,
)
@common.of_the_release
def seeds(case: Case, hosted: hosted_record.HostedRecord) -> Iterator[Outcome]:
    seeded, gaps = episodes_of(case, Kind.SEEDED)
    yield from gaps
    if gaps and all(isinstance(gap, Skip) for gap in gaps) and not any(request.seeded for request in hosted.requests):
        return
    for request in hosted.requests:
        if finished := [e for e in seeded if e.record.request == request.id and e.record.ending == Ending.FINISHED]:
            yield _fixed(request.id, finished)
    if seeded and not any(episode.record.ending == Ending.FINISHED for episode in seeded):
        yield Unchecked("No episode with a fixed seed completed.")
    for episode in episodes_of(case, Kind.UNSEEDED)[0]:
        yield Seen(_SOURCES[hosted_record.hosted_side(episode).seed_source])


def _fixed(request: str, episodes: list[Episode]) -> Outcome:
    played = list(dict.fromkeys(episode.record.seed for episode in episodes))
    if len(played) > 1:
        return warn(
            f"The episodes of {request} record different seeds: {', '.join(map(str, played[:5]))}.",
            'If the request has "game_config_overrides": {"seed": N}, as with --run, the game ignores its seed.',
        )
    seatings = {tuple(seat.player for seat in episode.record.seats) for episode in episodes}
    if len(seatings) == len(episodes) > 1:
        return warn(f"The seats of {request} rotate, so no two of its episodes can be compared.")
    return Seen(f"{request} fixed " + ("a seed that no file shows." if played[0] is None else f"seed {played[0]}."))
