"""Writes the generated files of a checkout: `python -m coworld_author.reference`."""

import sys
from pathlib import Path

from coworld_author.reference.checks import checks_page
from coworld_author.reference.schemas import SCHEMAS, schema_text

CHECKOUT = Path(__file__).resolve().parents[2]


def generated_files() -> dict[Path, str]:
    schemas = {CHECKOUT / "schemas" / f"{name}.schema.json": schema_text(name) for name in SCHEMAS}
    return {**schemas, CHECKOUT / "docs" / "checks.md": checks_page()}


if __name__ == "__main__":
    if not (CHECKOUT / "pyproject.toml").is_file():
        sys.exit("This writes the generated files of a checkout, and the package is not in one.")
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
        print(path.relative_to(CHECKOUT))
