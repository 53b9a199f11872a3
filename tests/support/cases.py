"""A table row for a specimen with one fault."""

import pytest


def trips(check_id, status, switches, says, **options):
    """With `switches` on, `check_id` has `status`, its message holds `says`, and no other check complains."""
    name = f"{switches.replace(' ', '+') or check_id}{'-hosted' * options.get('hosted', False)}"
    return pytest.param(check_id, status, switches, says, options, id=name, marks=pytest.mark.trips(check_id))


CASE_FIELDS = ("check_id", "status", "switches", "says", "options")
