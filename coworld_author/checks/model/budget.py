"""Whether the league's episode stays within the limits on calls, time and spending once a hosted model answers."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.model_turns import are_independent, rounds_in_turn
from coworld_author.analysis.model_usage import Bucket, Range, Usage, buckets_of
from coworld_author.analysis.pace import playing_time
from coworld_author.checks.model.common import who
from coworld_author.checks.model.league import League, projecting
from coworld_author.evidence.model_calls import ModelCall, Rule, caller_name
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, warn
from coworld_author.judge.played import Together, first_of
from coworld_author.judge.wording import duration, led_by
from coworld_author.manifest.text import counted, printable
from coworld_author.report.record import Exhibit

# A rate that is carried on from a few calls is no surer than this.
_RATE_MARGIN = 1.1
_CALLS_SHOWN = 8

_paced_check = partial(check, on=Together(Kind.MODEL_PACE, Kind.LEAGUE, Kind.ORDINARY), capabilities={Capability.RELAY})


def _at_the_latency(league: League) -> str:
    return f"At {league.timeline.latency:g} s a reply"


def _basis(league: League) -> str:
    seats, retries = league.episode.record.seats, league.timeline.retries
    players = {seats[call.caller].player for call in league.timeline.calls if call.caller is not None}
    seated = f", with {' or '.join(sorted(players))} in every seat" if players >= {s.player for s in seats} else ""
    left_out = f", less {counted(retries, 'call')} that asked again after a made-up reply" if retries else ""
    return f"From {league.basis}{seated}{left_out}."


@_paced_check(
    "model.rate",
    "The league's episode stays under the limit on calls a minute",
    why="Past the limit the sidecar answers 429, and the seat plays its fallback until the bucket has refilled.",
    fix="Call less often: once a turn, or on a timer. Send X-Coworld-Player-Slot only with a call for that seat.",
)
@projecting
def rate(case: Case, league: League) -> Iterator[Outcome]:
    told = set()
    for bucket in buckets_of(league.timeline, case.settings.model):
        # Seats of one kind call alike, and the busiest stands for them.
        if (kind := (who(league.episode, bucket.caller), bucket.seat is None, bucket.is_system_one)) not in told:
            told.add(kind)
            yield _against_the_rate(league, bucket)


def _against_the_rate(league: League, bucket: Bucket) -> Outcome:
    caller = who(league.episode, bucket.caller)
    account = "of its own" if bucket.seat is None else f"for seat {bucket.seat}"
    said = led_by(
        _at_the_latency(league),
        f"{caller} would make {bucket.per_minute:.0f} {'System One ' if bucket.is_system_one else ''}calls a minute "
        f"{account} in {league.variant}; the limit is {bucket.limit:,}.",
    )
    was_seen = bucket.dry_after < league.timeline.seconds
    is_over = bucket.per_minute > _RATE_MARGIN * bucket.limit
    if was_seen or (is_over and bucket.dry_after < league.seconds):
        refused = f" Our sidecar refused {counted(bucket.refused, 'call')}." if bucket.refused else ""
        return warn(
            f"{said} Calls would be refused after about {duration(bucket.dry_after)}.{refused} {_basis(league)}",
            episode=league.episode.name,
            slot=bucket.caller,
        )
    if is_over and league.scale is None:
        return Unchecked(f"{said} {league.too_little.reason}")
    short = " The episode ends before a minute's allowance is used up." if is_over else ""
    return Seen(f"{said}{short} {_basis(league)}")


@_paced_check(
    "model.time",
    "The league's episode has time for the model's replies",
    why="Nothing is kept from an episode that overruns, and a reply that comes after the deadline is never played.",
    fix="Make fewer calls in turn, end the game by the clock too, or raise episode_timeout_minutes. If the model is "
    "faster than this, set `[model] latency_seconds`.",
)
@projecting
def time(case: Case, league: League) -> Iterator[Outcome]:
    late = list(_past_the_deadline(league))
    yield from late[:1]
    yield _against_the_clock(case, league)
    timeline = league.timeline
    for caller, seconds in {who(league.episode, caller): s for caller, s in timeline.hangs_up_after.items()}.items():
        if not late:
            yield Seen(f"{caller} gives up on a call after {seconds:.1f} s, so it would use no reply that slow.")


def _past_the_deadline(league: League) -> Iterator[Outcome]:
    timeline = league.timeline
    if league.deadline is None or league.deadline[1] >= timeline.latency:
        return
    key, seconds = league.deadline
    for caller in dict.fromkeys(call.caller for call in timeline.calls if call.seat is not None):
        gives_up_then = math.isclose(timeline.hangs_up_after.get(caller, math.inf), seconds, rel_tol=0.25)
        if gives_up_then if caller is None else timeline.blocks_its_move(caller):
            yield warn(
                f"{who(league.episode, caller)} waits for the model before a move, and {league.variant} allows "
                f"{seconds:g} s for one ({printable(key)}). "
                f"{_at_the_latency(league)}, the model never answers in time.",
                f"Raise {printable(key)} well past the model's latency, or call the model in the background. If the "
                "model is faster than this, set `[model] latency_seconds`.",
                location=league.place,
                episode=league.episode.name,
                slot=caller,
            )


def _against_the_clock(case: Case, league: League) -> Outcome:
    timeline, limit, scale = league.timeline, case.manifest.episode_timeout_seconds, league.scale or 1
    waits = [wave.hosted_seconds for wave in timeline.waves if wave.hosted_seconds]
    how = "play was not seen to stop for a call"
    if waits:
        how = f"{counted(round(len(waits) * scale), 'wait')} of {sum(waits) / len(waits):.2g} s for the model"
    elif league.episode.record.ending == Ending.FINISHED and timeline.latency <= timeline.pace.held_seconds:
        how = "as played at that latency"
    if refused := sum(call.broke in (Rule.RATE_LIMIT, Rule.SPEND_LIMIT) for call in timeline.calls):
        how += f", and none for {counted(round(refused * scale), 'refused call')}"
    said = (
        f"{_at_the_latency(league)}, {league.variant} would take {'about' if league.scale else 'at least'} "
        f"{duration(league.seconds)} ({how}); its limit is {duration(limit)}."
    )
    if league.seconds < limit:
        return Seen(f"{said} {_basis(league)}") if league.scale else league.too_little
    if league.seconds - sum(waits) * scale >= limit and first_of(case, Kind.LEAGUE):
        return Unchecked(f"{said} It is that long whatever the model does; see variants.league.")
    if not _is_sure_of_its_waits(case, league):
        return Unchecked(f"{said} But it sends frames meanwhile, so which calls it waits for could not be told.")
    if clock := _game_clock(case, league):
        return Unchecked(f"{said} Its {printable(clock)} may end it first; the rehearsal stopped short of that.")
    return warn(f"{said} {_basis(league)}", location=league.place, episode=league.episode.name)


def _is_sure_of_its_waits(case: Case, league: League) -> bool:
    """A caller that is waited for makes as many calls at any latency, and one in the background does not."""
    timeline, control = league.timeline, first_of(case, Kind.LEAGUE)
    own, usual = league.episode.record.model_calls or {}, (control.record.model_calls if control else None) or {}

    def is_sure(caller: int | None) -> bool:
        calls = own.get(caller_name(caller), 0) * (league.scale or 1)
        return caller in timeline.pace.waited_for or math.isclose(calls, usual.get(caller_name(caller), 0), rel_tol=0.3)

    return all(map(is_sure, filter(timeline.is_waited_for, {call.caller for call in timeline.calls})))


def _game_clock(case: Case, league: League) -> str | None:
    """A wait in the config that may be a clock for the whole game."""
    profile, limit = case.profile, case.manifest.episode_timeout_seconds
    for key, seconds in profile.other_waits(league.episode.config).items():
        is_for_less = key in profile.turn_wait_keys.value or profile.model_phrases.pattern.search(key.replace("_", " "))
        if max(playing_time(league.episode), limit / 4) < seconds < limit and not is_for_less:
            return key
    return None


@_paced_check(
    "model.parallel",
    "Calls that could run side by side do",
    why="A game that asks the model for eight seats in turn waits eight times as long as it needs to.",
    fix="Start the calls of all the seats that move at once, and then wait for them together.",
)
@projecting
def parallel(case: Case, league: League) -> Iterator[Outcome]:
    timeline = league.timeline
    calls = [call for call in timeline.calls if call.caller is None]
    if len(calls) < 2 or len(league.episode.record.seats) < 2:
        yield Skip("The game does not call the model for several seats.")
    elif not (rounds := rounds_in_turn(timeline)):
        yield Seen(f"Of the game's {len(calls):,} calls, none kept another seat's waiting with nothing shown between.")
    elif not are_independent(timeline, rounds):
        yield Seen("The game calls for its seats in turn, and a later prompt may depend on an earlier reply.")
    else:
        saved = sum(len(each) - 1 for each in rounds) * timeline.wait_for(None) * (league.scale or 1)
        yield warn(
            f"The game calls the model for {len(rounds[0])} seats in turn, although it shows nothing in between and no "
            f"prompt holds anything that came of an earlier seat's reply. {_at_the_latency(league)}, calling side by "
            f"side would save {'about' if league.scale else 'at least'} {duration(saved)} of the "
            f"{duration(league.seconds)} of {league.variant}. {_basis(league)}",
            episode=league.episode.name,
            exhibits=[Exhibit(label="The first round", text="\n".join(map(_call_row, rounds[0][:_CALLS_SHOWN])))],
        )


def _call_row(call: ModelCall) -> str:
    return f"{call.at:6.2f} s to {call.ended_at:6.2f} s" + ("" if call.seat is None else f"  for seat {call.seat}")


@_paced_check(
    "model.tokens",
    "The league's episode stays within a seat's spend limit",
    why="A seat that has spent its limit gets 429 for the rest of the episode, and plays its fallback.",
    fix="Shorten the prompts, lower max_tokens, call less often, or use a cheaper model.",
)
@projecting
def tokens(case: Case, league: League) -> Iterator[Outcome]:
    settings, calls = case.settings.model, league.timeline.calls
    usage = Usage(calls, league.scale or 1)
    unpriced = ", ".join(map(printable, usage.unpriced(settings)[:3]))
    counting = "" if any(call.tokens_are_counted for call in calls) else " Tokens are reckoned at four bytes each."
    cost = f"No cost is given, since `[[model.price]]` has none for {unpriced}."
    if not unpriced:
        cost = f"At your prices, with no caching, that is {_dollars(usage.cost(settings))}."
    whole = f"One episode of {league.variant}" if league.scale else f"The part of {league.variant} that was played"
    yield Seen(
        f"{whole} makes about {counted(round(usage.count), 'call')}, which read {_rounded(usage.read)} tokens and "
        f"{_written(usage.written)}. {cost} {_basis(league)}{counting}"
    )
    if league.scale is None:
        yield league.too_little
    by_seat = defaultdict(list)
    for call in calls:
        if call.seat is not None:
            by_seat[call.caller, call.seat].append(call)
    if (limit := settings.spend_limit_usd) is None or not by_seat:
        return
    costs = {account: Usage(made, league.scale or 1).cost(settings) for account, made in by_seat.items()}
    (caller, seat), spent = max(costs.items(), key=lambda item: (item[1].least > limit, item[1].most, item[1].least))
    said = f"Seat {seat} would need {_dollars(spent)} in {league.variant}, and its limit is ${limit:g}."
    if spent.least > limit:
        yield warn(f"{said} {_basis(league)}", episode=league.episode.name, slot=caller)
    elif unpriced:
        yield Unchecked(f"The spend limit cannot be judged without a `[[model.price]]` for {unpriced}.")
    elif spent.most > limit:
        yield Unchecked(f"{said} How long the replies are decides it; give sample replies in `[model]`, or --model.")
    elif league.scale:
        yield Seen(said)


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"


def _written(tokens: Range) -> str:
    if tokens.most == math.inf:
        return "write an unknown number, as they set no max_tokens"
    if tokens.least == tokens.most:
        return f"write {_rounded(tokens.most)}"
    return f"write at most {round(tokens.most):,} (max_tokens)"


def _dollars(cost: Range) -> str:
    def text(amount: float) -> str:
        return f"${amount:,.{max(2, 1 - math.floor(math.log10(amount))) if 0 < amount < 1 else 2}f}"

    if cost.most == math.inf:
        return f"at least {text(cost.least)}"
    return (
        f"about {text(cost.most)}"
        if text(cost.least) == text(cost.most)
        else f"{text(cost.least)} to {text(cost.most)}"
    )
