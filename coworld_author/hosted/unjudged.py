"""Tells when a run of `verify` got nothing of what it was asked to judge, so that it cannot exit 0."""

from collections import Counter

from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Evidence
from coworld_author.evidence.hosted_record import HostedRecord, hosted_side, row_of
from coworld_author.evidence.terms import Ending, Need
from coworld_author.hosted.episodes import GAME_FILES
from coworld_author.hosted.upload import UPLOAD_CHECKS, UploadChecks


def wants_episodes(needs: frozenset[str]) -> bool:
    return bool(needs - UPLOAD_CHECKS - {Need.LEAGUE, Need.PACKAGE})


def nothing_to_judge(evidence: Evidence, hosted: HostedRecord, needs: frozenset[str]) -> str | None:
    """The run's obstacle. It blames nobody: where a check finds the game at fault, that failure outranks it."""
    if hosted.requests and wants_episodes(needs):
        return _no_play(evidence, hosted)
    if needs & UPLOAD_CHECKS:
        return UploadChecks(hosted).undecided  # With no episodes to judge, those checks are the job.
    # A person can attest to a replay that they found for themselves.
    if wants_episodes(needs - {Need.VIEWER_LINK}) and not (hosted.package or hosted.league):
        return "The selected checks need episodes: add --request XREQ, or --run --policy NAME:vN."
    return None


def _no_play(evidence: Evidence, hosted: HostedRecord) -> str | None:
    completed = [episode for episode in evidence.attempts if episode.record.ending == Ending.FINISHED]
    if not completed:
        return (
            f"No requested episode completed on this release ({_fates(evidence, hosted)}), so no play was judged. "
            "hosted.episodes says why."
        )
    if any(map(_has_a_file, completed)):
        return None
    gap = hosted_side(completed[0]).gaps.get(names.RESULTS)
    return (
        f"No file of any completed episode could be read{f': {gap.cause}' if gap else ''}. "
        "Sign in as the user who made the request, and run this again."
    )


def _has_a_file(episode: Episode) -> bool:
    seat_logs = [names.seat_log(seat.slot) for seat in episode.record.seats]
    return any(episode.size(name) for name in (*GAME_FILES, *seat_logs))


def _fates(evidence: Evidence, hosted: HostedRecord) -> str:
    fates = Counter(row.error_type or row.status for row in map(row_of, evidence.attempts))
    for request in hosted.requests:
        fates["of another release"] += len(request.foreign)
        fates["not understood"] += len(request.left_out)
    return ", ".join(f"{count} {fate}" for fate, count in fates.items() if count) or "none could be listed"
