"""Calls that the hosted sidecar refuses every time."""

import re
from collections.abc import Iterator

from coworld_author.analysis.model_logs import ModelCalls, broken_rules_in, logs_by_slot
from coworld_author.analysis.model_refusals import Refusals
from coworld_author.analysis.secrets.fields import Roster
from coworld_author.checks.model.common import program_name, who
from coworld_author.checks.model.unseen import by_hosted_logs, why_no_calls
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import Route, Rule, calls_of
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.model_use import model_refusals, model_uses, rehearsed
from coworld_author.judge.played import Together
from coworld_author.manifest.model_settings import SLOT_HEADER
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.manifest.text import counted, shortened
from coworld_author.report.record import Exhibit

_FAULTS = {
    Rule.STREAM: "asks for a streamed reply",
    Rule.MODEL_NAME: "names its model by something other than a provider/model slug",
    Rule.MODEL_NOT_ALLOWED: "asks for a model that the league does not allow",
    Rule.SLOT_HEADER: f"sends an {SLOT_HEADER} header that names no seat",
    Rule.BODY: "sends a malformed request",
    Rule.ROUTE: "calls a route that the sidecar lacks",
}
REMEDIES = {
    Rule.STREAM: "Leave `stream` out, or set it to false, and bound `max_tokens` instead.",
    Rule.MODEL_NAME: "Use the model's OpenRouter slug, such as anthropic/claude-haiku-4.5. Aliases and Bedrock ids are "
    "not translated. A player reads its model from COWORLD_LLM_MODEL.",
    Rule.MODEL_NOT_ALLOWED: "Ask for a model that the league allows, by its OpenRouter slug.",
    Rule.SLOT_HEADER: "Send the seat's slot, counted from 0, as one plain number. Leave the header out of a call that "
    "is for no seat.",
    Rule.BODY: "Send a JSON object in UTF-8, with `model` and `messages`; for System One, with `model`, `state` and "
    "`questions`. Cut text between characters, not between bytes.",
    Rule.ROUTE: f"POST to one of {', '.join(Route)}. COWORLD_LLM_ENDPOINT and ANTHROPIC_BASE_URL have no path, and "
    "OPENAI_BASE_URL already ends in /v1.",
}
_ADDRESSES_A_SEAT = re.compile(r"(?i)\byou(?: are|'re| play| control)\b[^.,;\n]{0,40}")
_CALLS_READ = 50


@check(
    "model.calls",
    "No call is one that hosted always refuses",
    why="The sidecar refuses streaming, a model name that is not an allowed slug, a bad slot header, a malformed body "
    "and a route that it lacks. The caller then plays its fallback in every episode. A caller that is refused, and "
    "then gets its answer another way, passes.",
    fix="Mend the request as the sidecar's answer says.",
    commands=("certify", "run", "verify"),
    on=Together(Kind.MODEL_OFFERED, Kind.LEAGUE),
)
def calls(case: Case) -> Iterator[Outcome]:
    if case.command == "verify":
        yield from by_hosted_logs(case, _in_hosted_logs)
        return
    episodes = [episode for episode in rehearsed(case) if calls_of(episode)]
    yield from (_judged(case, refusals) for refusals in model_refusals(case))
    if episodes:
        yield _attribution(episodes) if case.game_hosted else Seen()
    else:
        yield from why_no_calls(case)


def _judged(case: Case, refusals: Refusals) -> Outcome:
    fault, rule = _FAULTS[refusals.rule], refusals.rule
    if not (harmful := refusals.harmful):
        caller = program_name(refusals.program)
        return Seen(f"{caller} {fault}, is refused, and then gets its answer another way.")
    (episode, call), model, remedy = harmful[0], case.settings.model, REMEDIES[rule]
    if rule == Rule.MODEL_NOT_ALLOWED:
        env = model_uses(case).by_program[refusals.program].env
        if call.caller is not None and call.model == model.name and "COWORLD_LLM_MODEL" not in env:
            return Unchecked(f"Players are given {model.name}, which `[model] allowed` lacks; set `[model] name`.")
        remedy = f"Ask for one of {', '.join(model.allowed)}, or correct `[model] allowed` in {SETTINGS_NAME}."
    request = f"POST {call.path}" + (f"  model={shortened(call.model, 100)}" if call.model else "")
    exhibit = Exhibit(
        label=f"{counted(len(harmful), 'call')} refused; the first", text=f"{request}\n{call.status} {call.reply}"
    )
    message = f"{who(episode, call.caller)} {fault}, which hosted always refuses."
    finding = fail(message, remedy, episode=episode.name, slot=call.caller, exhibits=[exhibit])
    finding.also_in = sorted({each.episode.name for each in harmful} - {episode.name})
    return finding


def _attribution(episodes: list[Episode]) -> Outcome:
    """A game that runs its players may still call only as a narrator, which is for no seat."""
    made = [call for episode in episodes for call in calls_of(episode)]
    if any(call.seat is not None or call.broke == Rule.SLOT_HEADER for call in made):
        return Seen()
    for episode in episodes:
        roster = Roster([seat.name for seat in episode.record.seats])
        phrases = {each for call in calls_of(episode)[:_CALLS_READ] for each in _ADDRESSES_A_SEAT.findall(call.prompt)}
        named = {each: [slot for slot in range(roster.size) if roster.is_mentioned(slot, each)] for each in phrases}
        addressed = {slots[0]: phrase for phrase, slots in sorted(named.items()) if len(slots) == 1}
        if len(addressed) > 1:
            return warn(
                f"The game's prompts speak to one seat at a time, but no call has the {SLOT_HEADER} header.",
                f"Send `{SLOT_HEADER}: N` with each call for seat N. Without it, no seat's limits apply, and one "
                "player can use up the calls of all.",
                episode=episode.name,
                exhibits=[Exhibit(label="From the prompts", text="\n".join(list(addressed.values())[:5]))],
            )
    return Seen()


def _in_hosted_logs(case: Case, episode: Episode, logged: ModelCalls) -> Iterator[Outcome]:
    """A log's wording only warns. `hosted.model` reports the refusals that come with a status."""
    for slot, log in logs_by_slot(episode).items():
        for rule, lines in broken_rules_in(log, case.profile).items():
            message = f"{who(episode, slot)} {_FAULTS[rule]}, which hosted always refuses."
            exhibit = Exhibit(label="Its log", text="\n".join(lines[:5]))
            yield warn(message, REMEDIES[rule], episode=episode.name, slot=slot, exhibits=[exhibit])
    if logged.answered:
        yield Seen("No log shows a refused call.")
