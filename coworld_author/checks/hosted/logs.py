"""What hosted logs say of models and secrets. Crashes and timeouts are judged as in local logs."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, as_warning, check, fail, warn
from coworld_author.checks.hosted.common import EPISODES, VERIFYING
from coworld_author.checks.hosted.symptoms import MODEL_UNUSED
from coworld_author.checks.logs import missing_hosted_logs
from coworld_author.checks.model_calls import model_calls
from coworld_author.checks.played import in_each
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.hosted_record import NAMED_SECRET, SIGNED_URL
from coworld_author.report.record import Exhibit

_LINES = 5


@check(
    "hosted.model",
    "Model calls are answered, and nothing falls back",
    why="A seat that cannot reach its model plays a scripted fallback, and is rated under the model's name.",
    fix=MODEL_UNUSED.remedy,
    commands=VERIFYING,
    needs=EPISODES,
)
@in_each()
def model(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != "finished":
        return
    calls = model_calls(episode)
    if calls.refused:
        exhibit = Exhibit(label=f"{len(calls.refused)} refused; the first", text="\n".join(calls.refused[:_LINES]))
        yield warn("The model refused calls as malformed or not allowed.", episode=episode.name, exhibits=[exhibit])
    elif calls.starved:
        yield Unchecked(
            "The model was throttled (HTTP 429, 402 or 503), which is not the game's fault, so some episodes do not "
            "show how it plays with one. Request them again later, and check the episode's spend limit."
        )
    elif calls.fallbacks:
        exhibit = Exhibit(label=f"{len(calls.fallbacks)} lines; the first", text="\n".join(calls.fallbacks[:_LINES]))
        yield warn("A log reports playing a fallback in place of the model.", episode=episode.name, exhibits=[exhibit])
    elif calls.answered:
        yield Seen("The model answered.")
    else:
        yield from list[Outcome](missing_hosted_logs(episode)) or [Skip("No log shows a call to a model.")]


@check(
    "hosted.secrets",
    "Hosted logs hold no secret",
    why="Anyone with access to an episode can read its game log, and logs outlive the episode.",
    fix="Stop logging it, and replace it if it still works. It is masked in the evidence, but not on the platform.",
    commands=VERIFYING,
    needs=EPISODES,
)
@in_each()
def secrets(case: Case, episode: Episode) -> Iterator[Outcome]:
    for sighting in episode.record.sightings:
        slot = sighting.viewer
        whose = "The game's log" if slot is None else f"The log of player {episode.record.seats[slot].player}"
        exhibit = Exhibit(label=whose, text=sighting.excerpt)
        finding = fail(f"{whose} holds {sighting.label}.", episode=episode.name, slot=slot, exhibits=[exhibit])
        # A player's log is its owner's alone.
        yield finding if slot is None and sighting.label not in (SIGNED_URL, NAMED_SECRET) else as_warning(finding)
    if episode.record.ending == "finished":
        yield from list[Outcome](missing_hosted_logs(episode)) or [Seen()]
