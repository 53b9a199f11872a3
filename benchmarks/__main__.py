"""Runs every benchmark, or those named, and prints a Markdown table."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    known = [name for name in known if name not in ("__main__", "games", "timing")]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"No benchmark named {', '.join(unknown)}. There are: {', '.join(known)}.")
    print("| Figure | Measured | Goal | Met | Detail |\n|---|---|---|---|---|")
    met = True
    for name in sys.argv[1:] or known:
        with tempfile.TemporaryDirectory() as folder:
            for figure in importlib.import_module(f"benchmarks.{name}").measure(Path(folder)):
                print(figure.row(), flush=True)
                met &= figure.met
    return 0 if met else 1


sys.exit(main())
