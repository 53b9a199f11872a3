"""Certifies the market game in the specimen's project."""

from pathlib import Path

from tests.support.specimen import certify_specimen

MARKET = str(Path(__file__).with_name("market.py"))


def market(manifest):
    manifest["game"]["runnable"]["run"] = ["python", MARKET]
    manifest["player"][0]["run"] = ["python", MARKET, "play"]
    manifest["certification"]["game_config"] |= {"turn_timeout_seconds": 0.4, "turns": 8}


def patient_market(manifest):
    """Its turns are long enough to be tampered with."""
    market(manifest)
    manifest["certification"]["game_config"] |= {"turn_timeout_seconds": 1.2, "turns": 3}


def certify_market(folder, switches="", edit=market, **options):
    return certify_specimen(folder, switches, edit=edit, **options)
