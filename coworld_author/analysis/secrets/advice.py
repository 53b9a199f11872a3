"""The secrets that a game plainly has, for an author who has declared none."""

from collections.abc import Sequence
from dataclasses import replace

from coworld_author.analysis.secrets.declared import Verdict, end_that_fits
from coworld_author.analysis.secrets.tracking import Private
from coworld_author.profile import Secret

_MOST_ADVICE = 4


def advice_for(privates: Sequence[Private]) -> list[Secret]:
    """Each with the latest end that the game keeps to, so that adding the lines fails only a game that leaks."""
    found = []
    for private in [each for each in privates if each.candidate.sign != "dealt"][:_MOST_ADVICE]:
        held = private.held
        changes = any(each.previous and not each.previous.is_blank for each in held.holdings)
        secret = replace(held.secret, until="replaced" if changes else "game-over")
        verdict = Verdict(held)
        if not verdict.leaks(secret):
            found.append(secret)
        elif end := end_that_fits(verdict, secret):
            found.append(end)
        elif private.tracked:  # Otherwise the rules show it to some, as in a fog, and no table can say so.
            found.append(secret)
    return found
