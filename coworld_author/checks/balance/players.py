"""Whether better play scores better, and whether no play scores best."""

from collections.abc import Iterator

from coworld_author.analysis.balance.duel import Duel
from coworld_author.analysis.balance.rates import EVEN
from coworld_author.analysis.balance.study import Study
from coworld_author.analysis.balance.tally import MATTERS
from coworld_author.analysis.scores.board import game_plays_for_seats
from coworld_author.checks.balance.common import balance_check, on_the_study, undecided, with_interval
from coworld_author.evidence.study import Handicap
from coworld_author.evidence.terms import Need, Role
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, warn
from coworld_author.manifest.text import counted

_SEAT = {
    Handicap.IDLE: "a seat that never moves",
    Handicap.LEAVES: "a seat that leaves after two moves",
    Handicap.MISSES: "a seat that misses half its moves",
}
_ONLY_REGISTER = "The seats only register and the game plays for them, so a weakened copy plays like its original."


def _guest(duel: Duel) -> str:
    return _SEAT[duel.match.handicap] if duel.match.handicap else duel.match.guest_name


def _subject(duel: Duel) -> str:
    """A player's name keeps its case."""
    return _guest(duel).capitalize() if duel.match.handicap else _guest(duel)


def _comparison(duel: Duel) -> str:
    if not duel.until_worse():
        verb = "does worse than"
    elif not duel.until_better():
        verb = "does better than"
    else:
        verb = "is not yet told from" if duel.until_same() else "does as well as"
    figure = f"it wins {with_interval(duel.rate, duel.risk)} of the comparisons"
    if duel.shares_scores and duel.gain.count:
        gain, margin = abs(duel.gain.value), duel.gain.margin
        figure += f", and scores {gain:.3g} ± {margin:.2g} {'more' if duel.gain.value > 0 else 'less'} on average"
    return f"{_subject(duel)} {verb} {duel.match.host}: {figure}."


def _only_register(case: Case) -> bool:
    ordinary = [
        each for each in case.episodes if each.scores and all(s.role == Role.BASELINE for s in each.record.seats)
    ]
    return bool(ordinary) and all(map(game_plays_for_seats, ordinary))


@balance_check(
    "balance.skill",
    "Better play scores better",
    why="A league ranks its entrants by their scores. If a player that never moves does as well as one that plays, the "
    "ranking is chance. Each player is set beside the baseline in the same seat, under the same seed.",
    fix="Let the players' choices count for more than the deal: more turns, smaller swings of luck, or a poorer "
    "fallback move.",
    needs={Need.STUDY_DUELS},
)
@on_the_study
def skill(case: Case, study: Study) -> Iterator[Outcome]:
    duels = [duel for duel in study.duels if duel.match.handicap != Handicap.LEAVES and not duel.only_forfeits]
    for duel in duels:
        if duel.scored_deals and not duel.pays:
            count = duel.episodes_to_tell()
            tell = f" In a league, about {counted(count, 'episode')} would tell them apart." if count else ""
            yield Seen(_comparison(duel) + tell)
    if any(duel.differs and not duel.pays for duel in duels):
        return
    idle = study.weakened(Handicap.IDLE)
    open_duels = [duel for duel in duels if (duel is idle or not duel.match.handicap) and duel.until_judged()]
    if any(duel.pays for duel in study.duels):
        yield Blocked("balance.idle")
    elif _only_register(case):
        yield Unchecked(f"{_ONLY_REGISTER} Supply a player that registers something better, or worse.")
    elif open_duels:
        duel = min(open_duels, key=Duel.until_judged)
        yield undecided(f"Whether {_guest(duel)} does worse than {duel.match.host}", duel, duel.until_judged())
    elif idle is None or idle.only_forfeits:
        yield Unchecked("The game voids an episode with an idle seat, so supply a weaker player to compare.")
    else:
        yield warn(_luck(idle))


def _luck(idle: Duel) -> str:
    message = f"Moves do not show in the scores. {_comparison(idle)}"
    if idle.changed_a_score:
        return message
    return (
        f"{message}\nIt changed no score at all. Either luck decides, or the game makes the baseline's moves for it; "
        "a second player that scores differently would show which."
    )


@balance_check(
    "balance.idle",
    "Idling and leaving do not pay",
    why="Entrants find what pays. If a seat does better by not moving, by leaving, or by forcing a draw that way, the "
    "league fills with players that do nothing.",
    fix="Make a missed move and an early exit cost the seat that makes it, and nobody else. If the baseline is only "
    "a placeholder, name a better one with --baseline.",
    needs={Need.STUDY_DUELS},
)
@on_the_study
def idling(case: Case, study: Study) -> Iterator[Outcome]:
    weakened = [duel for handicap in _SEAT if (duel := study.weakened(handicap))]
    if paying := [duel for duel in weakened if duel.pays]:
        yield warn("\n".join(map(_gain, paying)))
        return
    if _only_register(case) and not any(duel.differs for duel in weakened):
        yield Skip(_ONLY_REGISTER)
        return
    for duel in (duel for duel in weakened if duel.match.handicap != Handicap.MISSES):
        harmless = duel.rate.until_below(EVEN + MATTERS, duel.risk)
        if duel.only_forfeits:
            yield Seen(f"{_subject(duel)} forfeits: the game declares that it failed.")
        elif harmless and duel.until_judged():
            yield undecided(f"Whether {_guest(duel)} gains by it", duel, min(harmless, duel.until_judged()))
        else:
            yield Seen(_comparison(duel))


def _gain(duel: Duel) -> str:
    if not duel.until_better():
        also_less = " It scores less, but so do the others. If they are on its side, tag the game co-op."
        return _comparison(duel) + (also_less if duel.gain.value < 0 else "")
    figure = with_interval(duel.draws, duel.risk)
    return f"{_subject(duel)} cannot lose: it forces a draw in {figure} of the episodes that had a winner without it."
