"""OpenSkill ratings, with the model and the defaults of the platform's ladder."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from coworld_author.analysis.balance.study import Study

_POINTS = 60


@dataclass
class Rating:
    mu: float
    sigma: float
    history: list[tuple[int, float]] = field(default_factory=list)
    """Its leaderboard figure after so many rated episodes."""

    @property
    def shown(self) -> float:
        return self.mu - 3 * self.sigma


def ratings_of(study: Study) -> dict[str, Rating]:
    """The best comes first. The first episodes of each match are rated in turn, whatever order they ended in."""
    from openskill.models import PlackettLuce

    turns = (
        (index, number, row) for number, duel in enumerate(study.duels) for index, row in enumerate(duel.first_rows)
    )
    rows = [row for *_, row in sorted(turns, key=lambda turn: turn[:2]) if row.scores and len(set(row.players)) > 1]
    model = PlackettLuce()
    ratings = {player: Rating(model.mu, model.sigma) for row in rows for player in row.players}
    for number, row in enumerate(rows, 1):
        # The platform credits an entrant once, however many seats it fills.
        scores = defaultdict(list)
        for player, score in zip(row.players, row.scores or (), strict=True):
            scores[player].append(score / len(row.players))
        means = [float(f"{fmean(own):.12g}") for own in scores.values()]
        teams = [[model.rating(ratings[player].mu, ratings[player].sigma)] for player in scores]
        ranks = [float(sum(other > mean for other in means)) for mean in means]
        for player, (rated,) in zip(scores, model.rate(teams, ranks=ranks), strict=True):
            ratings[player].mu, ratings[player].sigma = rated.mu, rated.sigma
        if number % (len(rows) // _POINTS + 1) == 0 or number == len(rows):
            for rating in ratings.values():
                rating.history.append((number, round(rating.shown, 2)))
    return dict(sorted(ratings.items(), key=lambda entry: -entry[1].shown))
