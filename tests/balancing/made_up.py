"""Studies of games that are only a function from a seed to scores, with the real stopping rules and checks."""

import json
import random

from coworld_author.analysis.balance.study import Study
from coworld_author.commands.balancing.driver import Stream
from coworld_author.commands.balancing.stage import Played
from coworld_author.commands.reporting import report_on
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.study import STUDY_ROWS, row_of
from coworld_author.judge.declaration import Case
from coworld_author.judge.engine import judge
from coworld_author.judge.registry import Selection
from coworld_author.manifest.settings import GameSettings, SettingsSource
from coworld_author.manifest.source import source_from_bytes
from coworld_author.profile import resolve_profile
from coworld_author.scenarios.study import design_study
from tests.support.specimen import config, manifest

FORFEIT = "the game declared that the guest failed"
STRENGTHS = {
    "baseline": 1.0,
    "baseline (misses half)": 0.5,
    "baseline (leaves)": 0.1,
    "baseline (idle)": 0.0,
    "expert": 1.5,
    "twin": 1.0,
}


def source_of(sizes, tags=(), winner=False):
    """The league plays the last size."""
    document = manifest(image="game:1")
    document["tags"] += tags
    document["game"]["config_schema"]["properties"]["tokens"] |= {"minItems": min(sizes), "maxItems": max(sizes)}
    document["game"]["results_schema"]["properties"] |= {"winner": {"type": "string"}} if winner else {}
    document["variants"][0]["game_config"] = config(sizes[-1])
    document["certification"] = {"game_config": config(sizes[-1]), "players": [{"player_id": "baseline"}] * sizes[-1]}
    return source_from_bytes(json.dumps(document).encode(), "made-up")


def record_for(source, sizes, players=(), seed=0):
    profile = resolve_profile(source.manifest, GameSettings())
    return design_study(source.manifest, profile, "league", sizes[-1], ["baseline", *players], sizes=sizes, seed=seed)


def row_from(game, record, match, index):
    """`game(dice, strengths)` gives scores, results, or a problem as text."""
    strengths = [STRENGTHS.get(name, 1.0) for name in match.players(index)]
    outcome = game(random.Random(record.seed_of(match, index)), strengths)
    results = {"scores": outcome} if isinstance(outcome, list) else outcome
    row = row_of(record, match, index, results, outcome if isinstance(outcome, str) else None)
    return row.model_copy(update={"forfeit": True}) if outcome == FORFEIT else row


def case_of(folder, game, source, record, most=20_000):
    """`most` is each match's budget, in episodes."""
    folder.mkdir(exist_ok=True)
    with (folder / STUDY_ROWS).open("w", encoding="utf-8") as rows:
        for stream in map(Stream, Study(record).tallies.values()):
            while not stream.is_done and stream.issued < most:
                (index,) = stream.next_batch()
                for played in stream.take(index, [Played(row_from(game, record, stream.match, index))], 0):
                    print(played.row.model_dump_json(), file=rows)
    return Case(
        "balance", source, SettingsSource(), source, Evidence(folder, RunRecord(command="balance", study=record))
    )


def studied(folder, game, *sizes, players=(), tags=(), winner=False, most=20_000):
    source = source_of(sizes, tags, winner)
    return report_on(case_of(folder, game, source, record_for(source, sizes, players), most), Selection(["balance"]))


def statuses_over_seeds(folder, game, seats, studies, select="balance"):
    source = source_of([seats])
    record = record_for(source, [seats])
    for seed in range(studies):
        results = judge([case_of(folder, game, source, record.model_copy(update={"seed": seed}))], Selection([select]))
        yield {result.status for result in results}


def said(report, check_id):
    result = report.check(check_id)
    return "\n".join([*(finding.message for finding in result.findings), result.reason or "", *result.notes])


def race(dice, strengths):
    return [round(10 * strength + dice.gauss(0, 3), 2) for strength in strengths]


def winner_takes_all(dice, strengths):
    times = race(dice, strengths)
    return [int(slot == times.index(max(times))) for slot in range(len(times))]


def in_teams(team_of, bonus=0.0):
    def game(dice, strengths):
        own = race(dice, strengths)
        totals = [sum(s for other, s in enumerate(own) if team_of(other) == team_of(slot)) for slot in range(len(own))]
        return [total + bonus * score for total, score in zip(totals, own, strict=True)]

    return game


def werewolf(wolf_wins, *, roles=False):
    """`wolf_wins` gives the wolf's chance by the number of seats. A weak villager helps it."""

    def game(dice, strengths):
        wolf, luck = dice.randrange(len(strengths)), dice.random()
        village = min(strength for slot, strength in enumerate(strengths) if slot != wolf)
        has_won = luck < strengths[wolf] * wolf_wins[len(strengths)] + 0.5 * (1 - village)
        scores = [int((slot == wolf) == has_won) for slot in range(len(strengths))]
        names = ["wolf" if slot == wolf else "villager" for slot in range(len(strengths))]
        return {"scores": scores, "roles": names if roles else None}

    return game
