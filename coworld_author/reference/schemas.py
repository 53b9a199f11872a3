"""JSON Schemas for the files that authors write and read, made from the models."""

import ast
import inspect
import json
from collections.abc import Callable, Iterator
from itertools import pairwise

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from coworld_author.manifest.base import JsonObject
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.schema_keywords import subschemas
from coworld_author.report.record import Report
from coworld_author.settings import Settings

_NULL = {"type": "null"}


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


def schema_text(name: str) -> str:
    return json.dumps(SCHEMAS[name](), indent=2, ensure_ascii=False) + "\n"
