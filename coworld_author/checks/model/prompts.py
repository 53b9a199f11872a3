"""What the prompts give away."""

from collections.abc import Iterator

from coworld_author.analysis.secrets.holdings import Held
from coworld_author.analysis.secrets.prompts import PromptLeak, PromptSearch
from coworld_author.analysis.secrets.story import LONG_OPENING, MAIN_OPENING, Story, story_of
from coworld_author.checks.model.common import who
from coworld_author.checks.model.unseen import why_no_calls
from coworld_author.checks.privacy.common import OTHER_DEALS, written
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import Rule, calls_of
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.model_use import model_refusals, rehearsed
from coworld_author.judge.played import Together
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.profile import Secret
from coworld_author.report.record import Cause, Exhibit, Finding

_MOST_DEALS = 10
_NO_TOKEN = "No prompt holds a token."


@check(
    "model.prompts",
    "Prompts hold no token, and no other seat's secret",
    why="Every prompt goes to a third party. And a model plays on all that it reads, so a secret in a seat's prompt is "
    "known to that seat. A call without the slot header may be a narrator's, and is searched only for tokens.",
    fix="Build a seat's prompt from the view that the seat would be sent, and from nothing else.",
    commands=("certify", "run"),
    on=Together(Kind.MODEL_OFFERED, Kind.LEAGUE, Kind.ORDINARY, *OTHER_DEALS),
    compares=True,
)
def prompts(case: Case) -> Iterator[Outcome]:
    episodes = [episode for episode in rehearsed(case) if calls_of(episode)]
    if not episodes:
        yield from why_no_calls(case)
        return
    for episode in episodes:
        yield from _tokens(episode)
    by_the_game = {episode: [call for call in calls_of(episode) if call.caller is None] for episode in episodes}
    for_seats = [episode for episode, calls in by_the_game.items() if any(call.seat is not None for call in calls)]
    if not any(by_the_game.values()):
        yield Seen(f"{_NO_TOKEN} Only players call, and they know only what they were sent.")
    elif not for_seats:
        yield Skip(f"{_NO_TOKEN} No call of the game's names a seat in its slot header, so any may be a narrator's.")
    elif not case.profile.all_secrets:
        yield Skip(f"{_NO_TOKEN} {SETTINGS_NAME} declares no secret to look for.", Cause.NOT_DECLARED)
    elif any(each.program is None and each.rule == Rule.SLOT_HEADER and each.harmful for each in model_refusals(case)):
        yield Blocked("model.calls")  # If it counts seats wrongly, each seat's own prompt looks like a rival's.
    elif case.game_hosted:
        yield Skip(f"{_NO_TOKEN} What the game tells the files that it runs cannot be seen, so no secret is known.")
    else:
        stories = _stories(case, for_seats)
        yield from (_secret(secret, stories) for secret in case.profile.all_secrets)


def _tokens(episode: Episode) -> Iterator[Outcome]:
    for call in {call.caller: call for call in reversed(calls_of(episode)) if call.seat_tokens}.values():
        if call.caller is not None and call.caller not in call.seat_tokens:
            yield Blocked("privacy.tokens")  # A player has another seat's token only if the game showed it.
            continue
        lines = [line for line in call.prompt.splitlines() if "token" in line.casefold()]
        yield fail(
            f"{who(episode, call.caller)} puts a seat's token in a request to the model.",
            "Whoever has a token can take that seat. Keep the config's `tokens` and the socket's URL out of prompts.",
            episode=episode.name,
            slot=call.caller,
            exhibits=[Exhibit(label="From the prompt", text="\n".join(line[:400] for line in lines[:3]))],
        )


def _stories(case: Case, episodes: list[Episode]) -> list[Story]:
    """One episode of each seed: a second would show the same deal."""
    deals: dict[str, Episode] = {}
    for episode in episodes:
        deals.setdefault(episode.name if episode.record.seed is None else str(episode.record.seed), episode)
    first, *others = list(deals.values())[:_MOST_DEALS]
    return [
        story_of(first, case.profile, MAIN_OPENING),
        *(story_of(each, case.profile, LONG_OPENING) for each in others),
    ]


def _secret(secret: Secret, stories: list[Story]) -> Outcome:
    path = secret.path
    if secret.owner == "nobody":
        return Unchecked(f"No seat is told {path}, so its value is not known, and prompts were not searched for it.")
    held = Held(secret, stories)
    if not held.holdings:
        return Unchecked(f"No frame to a seat has a value at {path}, so prompts could not be searched for it.")
    search = PromptSearch(held)
    if leak := search.leak():
        return _leak(path, leak)
    if any(prompt.call.prompt_is_cut for prompts in search.prompts.values() for prompt in prompts):
        return Unchecked("Some prompts were too long to keep whole, so only their ends were searched.")
    if not search.could_show_a_leak():
        return Unchecked(f"Too few values of {path} were dealt to tell one in a prompt from the rules' own words.")
    return Seen()


def _leak(path: str, leak: PromptLeak) -> Finding:
    prompt, holding, text = leak.slip
    message = f"The game's prompt for one seat {'holds' if leak.is_sure else 'seems to hold'} another seat's {path}."
    told = f"seat {holding.owner} was told  {written(holding.value)}\nthe prompt for seat {prompt.seat} says  {text}"
    return (fail if leak.is_sure else warn)(
        message,
        episode=prompt.story.episode.name,
        slot=prompt.seat,
        exhibits=[Exhibit(label=f"At {prompt.call.at:.2f} s", text=told)],
    )
