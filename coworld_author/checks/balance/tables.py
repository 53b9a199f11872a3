"""What equal players show about a game: its seats, its sides and its teams."""

from collections.abc import Iterator, Sequence

from coworld_author.analysis.balance.rates import EVEN, Rate
from coworld_author.analysis.balance.study import Study
from coworld_author.analysis.balance.table import Table
from coworld_author.analysis.balance.tally import FEW_VALUES
from coworld_author.analysis.balance.teams import Shape, known_sides, shape_of
from coworld_author.checks.balance.common import balance_check, on_the_study, percent, undecided, with_interval
from coworld_author.evidence.terms import Need
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, warn
from coworld_author.manifest.text import counted, some_of

_BOTH = {Need.STUDY_TABLES, Need.STUDY_DUELS}
_SIDES_NAMED = 8
_FOR_EVEN_SEATS = 600
_SHAPES = {
    "solo": "It is a game for one, so a ladder ranks by score.",
    "co-operative": "It is co-operative: the seats share their score. A ladder gives one entrant every seat.",
    "dealt teams": "It has teams, which the game deals anew in each episode. A ladder seats a different entrant in "
    "each seat, and must not use a team strategy.",
    "free-for-all": "It is a free-for-all.",
}


def _at(table: Table) -> str:
    return f"At {counted(table.match.seats, 'seat')}"


def _shared_tables(study: Study) -> list[Table]:
    return [table for table in study.tables if table.match.seats > 1]


def _unplayed_sizes(study: Study) -> Iterator[Outcome]:
    record = study.record
    if sizes := some_of([str(size) for size in record.sizes_without_config]):
        yield Unchecked(f"No config for {sizes} seats could be made from variant {record.variant}; add such variants.")
    if sizes := some_of([str(size) for size in record.sizes_passed_over]):
        yield Seen(f"Tables of {sizes} seats were not played; --seats chooses the sizes.")


@balance_check(
    "balance.seats",
    "No seat has an edge that matters",
    why="With the same player in every seat, each seat should outscore another half the time. At 60% or more, the "
    "seat that an entrant is dealt hides its skill.",
    fix="Deal the advantage by the seed, or take turns with it. See too whether the baseline favours a seat's number, "
    "as in a vote. If the seats differ on purpose, give each its role in `results.roles`, or tag the game "
    '"asymmetric".',
    needs=_BOTH,
)
@on_the_study
def seats(case: Case, study: Study) -> Iterator[Outcome]:
    if not (tables := _shared_tables(study)):
        yield Skip("The game has one seat.")
        return
    uneven = []
    for table in tables:
        if table.scored_deals and (excuse := _on_purpose(study, table)):
            yield Seen(f"{_most_uneven(table, dict(enumerate(table.against_all)))} {excuse}")
        elif slots := table.uneven_seats():
            uneven.append(_edge(table, slots[0], table.edges[slots[0]]))
        elif (deals := table.until_seats_are_judged()) or table.scored_deals < table.fewest_deals:
            # A few episodes always lean some way, and so promise a quick answer that seldom comes.
            deals = max(deals, _FOR_EVEN_SEATS - table.deals if table.deals < _FOR_EVEN_SEATS / 4 else 1)
            yield undecided(f"{_at(table)}, whether a seat has an edge", table, deals)
        elif table.is_asymmetric:
            yield Seen(f"{_at(table)}, each seat has its own role, and no seat has an edge over one of the same role.")
        else:
            yield Seen(_most_uneven(table, table.edges, "no seat has an edge that matters. At most, "))
    if uneven:
        alike = all(table.never_varied for table in tables if table.uneven_seats())
        caveat = ["Every episode had the same scores, so this may be one game played over and over."] if alike else []
        yield warn("\n".join([*uneven, *caveat]))
    yield from _unplayed_sizes(study)


def _on_purpose(study: Study, table: Table) -> str | None:
    if study.is_cooperative:
        return "The game is co-operative, so that decides no ranking."
    if study.record.tagged:
        return "The game is tagged as asymmetric."
    shape = shape_of(study, table)
    return "Its teams are of different sizes." if shape and shape.is_uneven else None


def _most_uneven(table: Table, rates: dict[int, Rate], lead_in: str = "") -> str:
    if not any(rate.weight for rate in rates.values()):
        return f"{_at(table)}, equal players always tie."
    slot = max(rates, key=lambda slot: (round(abs(rates[slot].share - EVEN), 6), rates[slot].share))
    return _edge(table, slot, rates[slot], lead_in)


def _edge(table: Table, slot: int, rate: Rate, lead_in: str = "") -> str:
    rival = "the other" if table.match.seats == 2 else "an equal player"
    figure, episodes = with_interval(rate, table.seat_risk), counted(table.scored_deals, "episode")
    return f"{_at(table)}, {lead_in}seat {slot} outscores {rival} {figure} of the time, in {episodes}."


@balance_check(
    "balance.sides",
    "Every side can win, at every size of table",
    why="A roster on which one side never wins is decided by the deal. Sides are read from `results.roles`, or "
    "inferred when the winners and the losers are always two groups of the same sizes.",
    fix="Change the rules for that number of seats, or take it out of the bounds of `tokens`. If only the baseline "
    "plays that side badly, improve the baseline.",
    needs=_BOTH,
)
@on_the_study
def sides(case: Case, study: Study) -> Iterator[Outcome]:
    if study.is_cooperative or not (tables := _shared_tables(study)):
        yield Skip("Nobody plays against anybody.")
        return
    for table in tables:
        known = known_sides(study, table)
        losers = [name for name in known if not table.until_it_hardly_wins(name)]
        waits = [table.until_side_is_judged(name) for name in known]
        if losers and table.uneven_seats() and table.never_varied:
            yield Blocked("balance.seats")
        elif losers := [name for name in losers if _is_about_winning(study, table, name)]:
            yield warn("\n".join(_hardly_wins(table, name, known[name]) for name in losers[:_SIDES_NAMED]))
        elif any(waits) or table.scored_deals < table.fewest_deals // 2:
            yield undecided(f"{_at(table)}, whether every side can win", table, max([*waits, 0]) or table.fewest_deals)
        if table.scored_deals:
            wins = [f"{name} {with_interval(rate, table.side_risk)}" for name, rate in known.items()]
            first = f"first place goes to {some_of(wins, _SIDES_NAMED)}. Draws" if wins else "draws"
            yield Seen(f"{_at(table)}, {first}: {with_interval(table.draws, table.side_risk)}.")
    yield from (outcome for outcome in _unplayed_sizes(study) if isinstance(outcome, Unchecked))


def _is_about_winning(study: Study, table: Table, side: str) -> bool:
    """In a game that is asymmetric on purpose, a role may be scored on a scale of its own, as a buyer or a seller."""
    elsewhere = (other.sides.get(side) for other in study.tables if other is not table)
    wins_elsewhere = any(rate and rate.share > table.rare_share(side) for rate in elsewhere)
    on_purpose = table.is_asymmetric or study.record.tagged
    return not on_purpose or study.record.names_a_winner or len(table.score_values) <= FEW_VALUES or wins_elsewhere


def _hardly_wins(table: Table, name: str, rate: Rate) -> str:
    how, most = "hardly ever" if rate.won else "never", percent(rate.interval(table.side_risk)[1])
    return (
        f"{_at(table)}, {name} {how} wins: {rate.won:,.0f} of {counted(rate.count, 'episode')} with a winner, so at "
        f"most {most}."
    )


@balance_check(
    "balance.teams",
    "A ladder can deal the game's teams",
    why="A ladder deals teams to seats either in turn (`interleaved`) or in runs (`blocks`). A `team_layout` that is "
    "not the game's raises no error, and plays a different game.",
    fix="Number the seats so that seat N is on team N modulo the number of teams, at every size of table.",
    needs=_BOTH,
)
@on_the_study
def teams(case: Case, study: Study) -> Iterator[Outcome]:
    table = study.main_table
    if (shape := shape_of(study, table)) is None:
        if table.scored_deals >= table.fewest_deals and all(duel.scored_deals for duel in study.duels):
            yield Unchecked("Too few episodes had a winner to show who plays with whom.")
        else:
            yield undecided("Who plays with whom", table, table.fewest_deals)
        return
    yield Seen(_SHAPES.get(shape.kind) or f"It has fixed teams: {_listed(shape.teams)}.")
    if shape.is_uneven:
        yield Seen("No team strategy deals teams of different sizes, so a ladder seats a different entrant in each.")
    elif shape.teams and not shape.layout:
        yield warn(f"{_at(table)}, the teams are {_listed(shape.teams)}, which neither `team_layout` deals.")
    yield from _other_layouts(study, shape)
    if table.gives_roles and table.sides:
        yield Seen("The results give roles, so set `ranking.role_advantage_sigma` to rate roles apart from players.")


def _other_layouts(study: Study, main: Shape) -> Iterator[Outcome]:
    for table in study.tables if main.layout else ():
        other = shape_of(study, table)
        if other and other.teams and (other.layout, len(other.teams)) != (main.layout, len(main.teams)):
            yield Seen(f"{_at(table)}, the teams are {_listed(other.teams)}, so the same ladder does not fit there.")


def _listed(teams: Sequence[Sequence[int]]) -> str:
    return " against ".join("+".join(map(str, team)) for team in teams)
