"""Generates `docs/checks.md` and `schemas/` from the declarations: `python -m coworld_author.reference`."""

import ast
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from coworld_author.judge.declaration import Check
from coworld_author.judge.registry import all_checks
from coworld_author.manifest.base import JsonObject
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.schema_faults import subschemas
from coworld_author.manifest.settings import Settings
from coworld_author.report.record import Report

_PREFACE = """\
# Checks

<!-- Generated from the checks' declarations by `python -m coworld_author.reference`. -->

`coworld-author explain CHECK` prints any entry of this page. `--select` and `--ignore` take an id or a family, and a
[waiver](settings.md#waivers) accepts a finding with a reason.

[Commands](commands.md#statuses) says what each status means, and the [glossary](glossary.md) defines the terms.

Each entry gives what holds when the check passes, why that matters, and what to do when it does not. "Official step"
names the step of the official `coworld certify` that covers the same ground.

A check that requires another is `unchecked` in each episode where that one fails. Selecting it plays the episodes of
both.
"""
_NULL = {"type": "null"}
CHECKOUT = Path(__file__).resolve().parents[1]


def commands_of(check: Check) -> list[str]:
    """As a user types them."""
    return ["certify --quick" if command == "quick" else command for command in check.commands]


def _checks_page() -> Iterator[str]:
    yield _PREFACE
    families = {family: list(checks) for family, checks in groupby(all_checks(), lambda check: check.family)}
    yield "Families: " + ", ".join(f"[{family}](#{family})" for family in families) + ".\n"
    for family, checks in families.items():
        yield f"## {family}\n"
        yield _markdown(inspect.getdoc(sys.modules[f"coworld_author.checks.{family}"]) or "") + "\n"
        for check in checks:
            step = f" Official step: `{check.step}`." if check.step else ""
            required = ", ".join(f"[`{other}`](#{other.replace('.', '')})" for other in check.requires)
            requires = f" Requires: {required}." if required else ""
            yield f"### {check.id}\n"
            yield f"**{_markdown(check.title)}.** {_markdown(check.why)}\n"
            yield f"Fix: {_markdown(check.fix)}\n"
            yield f"Run by: {', '.join(f'`{command}`' for command in commands_of(check))}.{step}{requires}\n"


def _markdown(prose: str) -> str:
    """Declarations are plain text with `code`; outside code, nothing may turn into markup."""
    return re.sub(r"(`[^`]*`)|([<*\\])", lambda match: match[1] or f"\\{match[2]}", prose)


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # It would only repeat the key.

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        for name, docstring in _field_docstrings(schema["cls"]):
            described["properties"][name].setdefault("description", docstring)
        return described


def _field_docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(docstring))):
                yield name, " ".join(docstring.split())


def _schema_of(model: type[BaseModel], title: str) -> JsonObject:
    schema = model.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": title}


def _without_null(field: JsonObject) -> None:
    if _NULL in field.get("anyOf", ()):
        (branch,) = (branch for branch in field.pop("anyOf") if branch != _NULL)
        field.pop("default", None)
        field.update(branch)


def _authored(title: str) -> tuple[JsonObject, JsonObject]:
    """The schema that templates and built manifests share, and its part for `game`."""
    schema = _schema_of(Manifest, title)
    schema["required"].append("tags")
    for key in ("tags", "apiVersion"):
        _without_null(schema["properties"][key])
    schema["$defs"]["Player"]["oneOf"] = [
        {"required": [key], "properties": {key: {"type": "string"}}} for key in ("image", "file")
    ]
    return schema, schema["$defs"]["Game"]


def _manifest() -> JsonObject:
    schema, game = _authored("Coworld manifest")
    _without_null(game["properties"]["version"])
    game["required"].append("version")
    for part in schema["$defs"].values():
        if "image" in part["properties"]:
            part["properties"]["image"]["not"] = {"type": "string", "pattern": r"^\{\{.*\}\}$"}
    return schema


def _template() -> JsonObject:
    schema, game = _authored("Coworld manifest template")
    del game["properties"]["version"]
    return schema


def _settings() -> JsonObject:
    schema = _schema_of(Settings, "coworld-author.toml")
    for _, part in list(subschemas(schema)):
        _without_null(part)  # TOML has none.
    return schema


SCHEMAS: dict[str, Callable[[], JsonObject]] = {
    "manifest": _manifest,
    "template": _template,
    "settings": _settings,
    "report": lambda: _schema_of(Report, "coworld-author report"),
}


def generated_files() -> dict[Path, str]:
    texts = {name: json.dumps(make(), indent=2, ensure_ascii=False) + "\n" for name, make in SCHEMAS.items()}
    schemas = {CHECKOUT / "schemas" / f"{name}.schema.json": text for name, text in texts.items()}
    return {**schemas, CHECKOUT / "docs" / "checks.md": "\n".join(_checks_page())}


if __name__ == "__main__":
    if not (CHECKOUT / "pyproject.toml").is_file():
        sys.exit("This writes the generated files of a checkout, and the package is not in one.")
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
        print(path.relative_to(CHECKOUT))
