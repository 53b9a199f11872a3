"""Programs that want a model, and that hosted would leave playing their scripts."""

from collections.abc import Iterator

from coworld_author.analysis.model_logs import (
    ModelCalls,
    failed_provider_calls,
    logs_by_slot,
    signs_of_no_model,
)
from coworld_author.analysis.model_reach import Obstacle, Place, ProgramUse
from coworld_author.analysis.providers import PROVIDER
from coworld_author.checks.model.common import program_name, who
from coworld_author.checks.model.unseen import by_hosted_logs, why_no_calls
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import calls_of
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Unchecked, check, warn
from coworld_author.judge.model_use import model_uses
from coworld_author.judge.played import Together, why_nothing
from coworld_author.manifest.model_settings import FLAG
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.manifest.text import counted, quoted
from coworld_author.report.record import Exhibit, Finding, Location

USE_THE_SIDECAR = (
    "When COWORLD_LLM_ENDPOINT is set, send the calls to its /v1/messages or /v1/chat/completions, with any key and a "
    "slug such as anthropic/claude-haiku-4.5."
)
_SET_THE_FLAG = (
    f'Put "{FLAG}": "true" in its `env`, spelt just so, and the model that it reads in COWORLD_LLM_MODEL. For a policy '
    "that is uploaded on its own, `coworld upload-policy --use-llm` does the same."
)
_OWN_KEY = (
    f"A player with a key of its own may instead list the host under `[network] hosts` in {SETTINGS_NAME}, and be "
    "uploaded with --https-host and --secret-env."
)
_SCRIPTED = "so hosted will leave it scripted"
_LINES = 5


@check(
    "model.reached",
    "A program that wants a model will reach it when hosted",
    why=f"Hosted serves models only at COWORLD_LLM_ENDPOINT, and gives a player that variable only with {FLAG}=true. "
    "A program that tries a provider's own address, or waits for a Bedrock variable or a key, plays its fallback with "
    "no error, and is rated under the model's name.",
    fix=USE_THE_SIDECAR,
    commands=("certify", "run", "verify"),
    on=Together(Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.RETIRED_VARIABLES),
)
def reached(case: Case) -> Iterator[Outcome]:
    if case.command == "verify":
        yield from by_hosted_logs(case, _in_hosted_logs)
        return
    if not case.episodes:
        yield why_nothing(case)
        return
    uses = model_uses(case)
    outcomes = list[Outcome]()
    for use in uses:
        if case.command == "run" and not use.was_seated:
            continue
        name = program_name(use.program)
        if obstacle := uses.obstacle(use):
            outcomes.append(_finding(case, use, obstacle))
        elif use.called_without_flag:
            outcomes.append(Seen(f"{name} calls the model, so it must be uploaded with --use-llm."))
        elif use.called:
            outcomes.append(Seen())
        elif use.has_declared_provider:
            outcomes.append(Seen(f"{name} calls a declared provider, for which it needs a key of its own."))
        elif use.has_hint and not use.was_seated:
            outcomes.append(
                Unchecked(f"{name} seems to use a model, and never played; seat it in certification.players.")
            )
    yield from outcomes or (each for each in why_no_calls(case) if not isinstance(each, Blocked))


def _finding(case: Case, use: ProgramUse, obstacle: Obstacle) -> Finding:
    name, place, variable = program_name(use.program), next(iter(use.offered), None), None
    remedy = (
        USE_THE_SIDECAR if use.program is None or use.env.get(FLAG) == "true" else f"{USE_THE_SIDECAR} {_SET_THE_FLAG}"
    )
    exhibits = [Exhibit(label=f"{counted(len(use.logged), 'line')} of its log", text="\n".join(use.logged[:_LINES]))]
    if obstacle == Obstacle.NO_FLAG:
        has = (
            f'has {FLAG}={quoted(use.env[FLAG])}, where only "true" counts' if FLAG in use.env else f"lacks {FLAG}=true"
        )
        calls = "calls the model when it is offered one, but its" if use.called else "asks for a model, but its"
        message, remedy = f"{name} {calls} `env` {has}, {_SCRIPTED}.", _SET_THE_FLAG
        place, variable = use.called_without_flag, FLAG
    elif obstacle == Obstacle.PROVIDER_ADDRESS:
        host = use.provider_hosts[0]
        tried = f"calls {host} itself" if PROVIDER.fullmatch(host) else f"looks for cloud credentials at {host}"
        message, place = f"{name} {tried} and never calls the sidecar, {_SCRIPTED}.", use.hosts[host]
        if use.program is None:
            remedy += ' Hosted sets ANTHROPIC_API_KEY and OPENAI_API_KEY to "sidecar", which no provider accepts.'
        else:
            remedy += f" {_OWN_KEY}"
    elif obstacle == Obstacle.RETIRED_VARIABLES:
        message = f"{name} calls a model only when Bedrock's or OpenRouter's variables are set, {_SCRIPTED}."
        place = use.called_by_retired
        exhibits += [_retired_call(place)] if place else []
    elif obstacle == Obstacle.LOGGED:
        message = f"{name} logs that it has no model, and never called the sidecar that it was given."
        place = use.logged_at
    elif obstacle == Obstacle.VARIABLES_IN_MANIFEST:
        variable = use.unserved_variables[0]
        seen = "never called the sidecar that it was given" if use.offered else f"lacks {FLAG}=true"
        message = f"{name} has {variable} in its `env` and {seen}, so hosted may leave it scripted."
    else:
        message, variable = f"{name} asks for a model with {FLAG}, and never called the one that it was given.", FLAG
        remedy += " If it needs no model, remove the variable."
    episode, slot = (place.episode.name, place.slot) if place else (None, None)
    return warn(message, remedy, location=_location(case, use, variable), episode=episode, slot=slot, exhibits=exhibits)


def _location(case: Case, use: ProgramUse, variable: str | None) -> Location | None:
    if use.path is None or variable is None:
        return None
    location = case.source.locate(*use.path, "env", variable)
    # Its line could hold a key.
    return location if variable == FLAG else location.model_copy(update={"excerpt": None, "caret": None})


def _retired_call(place: Place) -> Exhibit:
    paths = [f"POST {call.path}" for call in calls_of(place.episode) if call.caller == place.slot]
    hosts = [call.host for call in place.episode.record.outside_calls if call.slot == place.slot]
    return Exhibit(label="With them set, it called", text="\n".join(list(dict.fromkeys(paths + hosts))[:_LINES]))


def _in_hosted_logs(case: Case, episode: Episode, logged: ModelCalls) -> Iterator[Outcome]:
    """`hosted.model` reports a logged fallback or refusal, and this what the logs say without either."""
    for slot, log in logs_by_slot(episode).items():
        if slot is None and (logged.answered or logged.throttled):
            continue
        if failed := failed_provider_calls(log):
            host, lines = next(iter(failed.items()))
            message = f"{who(episode, slot)} logs failed calls to {host}, which is not the sidecar."
        elif lines := signs_of_no_model(log, case.profile):
            message = f"{who(episode, slot)} logs that it has no way to a model."
        else:
            continue
        remedy = USE_THE_SIDECAR + ("" if slot is None else " Upload the policy with --use-llm.")
        exhibit = Exhibit(label="Its log", text="\n".join(lines[:_LINES]))
        yield warn(message, remedy, episode=episode.name, slot=slot, exhibits=[exhibit])
    if logged.answered:
        yield Seen("The game's calls reached the model.")
