"""Certifies the debate game in the specimen's project."""

from pathlib import Path

from tests.support.specimen import certify_specimen

DEBATE = str(Path(__file__).with_name("debate.py"))


def debate(manifest):
    """Its player has no sidecar when hosted."""
    manifest["game"]["runnable"]["run"] = ["python", DEBATE]
    manifest["player"][0]["run"] = ["python", DEBATE, "play"]
    manifest["certification"]["game_config"] |= {"turn_timeout_seconds": 30, "turns": 4}
    manifest["variants"][0]["game_config"] |= {"turn_timeout_seconds": 30, "turns": 6}


def enabled_debate(manifest):
    debate(manifest)
    manifest["player"][0]["env"]["COWORLD_LLM_ENABLED"] = "true"


def certify_debate(folder, switches="", edit=enabled_debate, **options):
    return certify_specimen(folder, switches, edit=edit, **options)
