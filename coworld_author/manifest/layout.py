"""Which keys belong where, read from the models."""

from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from coworld_author.manifest.base import JsonPath


def bare_type(annotation: Any) -> Any:
    """The annotation without its constraints and its `| None`."""
    if get_origin(annotation) is Annotated:
        return bare_type(get_args(annotation)[0])
    options = [option for option in get_args(annotation) if option is not type(None)]
    return bare_type(options[0]) if get_origin(annotation) in (Union, UnionType) and len(options) == 1 else annotation


def fields_of(annotation: Any) -> dict[str, FieldInfo]:
    """By the key that authors write; those of every branch for a union, and none for what is not an object."""
    kind = bare_type(annotation)
    if get_origin(kind) in (Union, UnionType):
        return {key: field for option in get_args(kind) for key, field in fields_of(option).items()}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {field.alias or name: field for name, field in kind.model_fields.items()}
    return {}


def fields_at(root: type[BaseModel], path: JsonPath) -> dict[str, FieldInfo]:
    kind: Any = root
    for part in path:
        if get_origin(bare_type(kind)) in (list, dict):
            kind = get_args(bare_type(kind))[-1]
        elif field := fields_of(kind).get(str(part)):
            kind = field.annotation
        else:
            return {}
    return fields_of(kind)


def home_of(root: type[BaseModel], parent: JsonPath, key: str) -> JsonPath | None:
    """The object, one level above or below `parent`, that takes `key`; None unless there is exactly one."""
    below = [(*parent, name) for name, field in fields_at(root, parent).items() if key in fields_of(field.annotation)]
    above = [parent[:-1]] if parent and key in fields_at(root, parent[:-1]) else []
    homes = below + above
    return homes[0] if len(homes) == 1 else None
