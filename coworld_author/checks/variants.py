"""The configs and rosters that a league plays."""
