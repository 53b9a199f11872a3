"""The recorded runs of the specimen: how each was played, and what its report must say whatever the snapshot holds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.support.specimen import PRIVATE_CODE, brisk, broken_variant, long_league

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    name: str
    complaints: dict[str, str]
    """Every check that fails or warns, with its status."""
    switches: str = ""
    scenarios: str = ""
    """The scenarios to play; all of them when empty."""
    command: str = "certify"
    timeout: float = 20
    hosted: bool = False
    docker: bool = False
    browser: bool = False
    edit: Callable | None = None
    settings: str = ""
    dockerfile: str = ""
    """Lines to add to the specimen's Dockerfile."""

    @property
    def archive(self):
        return HERE / "evidence" / f"{self.name}.tar.xz"

    @property
    def snapshot(self):
        return HERE / "reports" / f"{self.name}.txt"


def fault(check_id, status, switches, scenarios="", **options):
    return Case(options.pop("name", switches.partition(" ")[0]), {check_id: status}, switches, scenarios, **options)


def missing_program(manifest):
    manifest["game"]["runnable"]["run"] = ["./no-such-program"]


def little_memory(manifest):
    manifest["game"]["runnable"]["resources"] = {"requests": {"memory": "96Mi"}}


QUICK = "certify --quick"
SEED_PAIR = "seeded-1 seeded-2 other-seed"
PAGE_FAULTS = "global-page-leaves-prefix global-page-root-asset player-page-ignores-address player-page-throws"
PAGE_COMPLAINTS = {"pages.assets": "warn", "pages.address": "warn", "pages.errors": "warn"}
WAIVER = "[[waiver]]\ncheck = 'privacy.tokens'\nreason = 'The log is private.'"

CASES = [
    # Whole runs.
    Case("sound", {}, timeout=12),
    Case("sound-game-hosted", {}, "timestamps gzip", hosted=True, timeout=12),
    Case("sound-binary", {}, "binary timestamps cooperative gzip deflate", timeout=12),
    Case("sound-in-a-browser", {}, scenarios="smoke doors roster-2 dropped-seat", browser=True, timeout=60),
    Case("sound-in-docker", {}, "artifact", "smoke seeded-1 dropped-seat", docker=True, timeout=60),
    Case("run", {}, command="run --episodes 3 --seed 40"),
    fault("contract.starts", "fail", "", name="broken-run-command", edit=missing_program),
    fault("players.exit", "fail", "player-crashes"),
    fault("players.exit", "fail", "player-crashes", name="run-player-crashes", command="run --episodes 2"),
    # The official episode alone.
    fault("contract.finishes", "fail", "crashes", command=QUICK),
    fault("contract.finishes", "fail", "hangs", command=QUICK, timeout=4),
    fault("contract.exits", "warn", "serves-on", command=QUICK, timeout=4),
    fault("contract.bad-token", "fail", "any-token", command=QUICK),
    fault("contract.memory", "warn", "eats-memory", command=QUICK, docker=True, edit=little_memory, timeout=60),
    fault("image.user", "warn", "", name="not-root", command=QUICK, docker=True, dockerfile="USER 4321", timeout=60),
    fault("results.schema", "fail", "wrong-results", command=QUICK),
    fault("results.scores", "fail", "nan-score", command=QUICK),
    fault("replay.intact", "fail", "cut-gzip", command=QUICK),
    fault("players.status", "fail", "bad-status", command=QUICK, hosted=True),
    fault("logs.exceptions", "warn", "logs-traceback", command=QUICK),
    fault("logs.timeouts", "warn", "logs-fallbacks", command=QUICK),
    # Only the scenarios that show the fault.
    fault("players.act", "warn", "never-acts", "seeded-1"),
    fault("players.files-first", "fail", "results-first", "seeded-1", hosted=True),
    fault("seats.absent", "fail", "endless-lobby counts-ticks", "absent-seat", timeout=4),
    fault("seats.silent", "fail", "waits-for-ever", "silent-seat", edit=brisk, timeout=4),
    fault("seats.malformed", "fail", "trusts-input", "malformed-seat"),
    fault("seats.dropped", "fail", "dies-on-drop", "dropped-seat malformed-seat"),
    fault("seats.bad-file", "fail", "trusts-files", "empty-file", hosted=True),
    fault("seats.late", "fail", "strict-order", "late-seat"),
    fault("seats.pace", "warn", "never-gives-up", "silent-seat seeded-1", edit=long_league),
    fault("variants.start", "fail", "", "variant-fog", name="broken-variant", edit=broken_variant),
    fault("variants.league", "fail", "league-crashes", "variant-league"),
    fault("variants.rosters", "fail", "ascii-names", "roster-2 roster-3"),
    fault("replay.serves-url", "fail", "replay-file-only", "smoke"),
    fault("privacy.seat-token", "fail", "shared-tokens", "doors"),
    fault("privacy.tokens", "fail", "token-on-global", "seeded-1"),
    fault("privacy.fields", "fail", "leaks-field", "seeded-1", settings=PRIVATE_CODE),
    Case("waived-access-log", {}, "access-log", "seeded-1", settings=WAIVER),
    fault("contract.whole-files", "fail", "slow-write", "seeded-1"),
    fault("contract.model-outage", "fail", "needs-model", "model-outage"),
    fault("results.meaningful", "warn", "constant-scores", "seeded-1 other-seed"),
    fault("seed.repeats", "fail", "ignores-seed random-baseline", SEED_PAIR),
    fault("seed.trajectory", "fail", "unseeded-dice timestamps", SEED_PAIR),
    fault("seed.varies", "warn", "fixed-default-seed random-baseline", f"{SEED_PAIR} unseeded-1 unseeded-2"),
    Case("faulty-pages", PAGE_COMPLAINTS, PAGE_FAULTS, "doors", browser=True, timeout=60),
    fault("replay.viewer-errors", "fail", "viewer-throws", "smoke", browser=True, timeout=60),
]
