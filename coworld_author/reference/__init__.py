"""What is generated from the declarations: `explain`, `docs/checks.md` and `schemas/`."""
