"""Compose's variables: `$NAME`, `${NAME:-default}` and their kin."""

import re
from collections.abc import Mapping

from coworld_author.manifest.text import MAX_NESTING, quoted

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_DOLLAR = re.compile(rf"\$(?:(\$)|({_NAME})|(\{{))")
_BRACED = re.compile(rf"({_NAME})(?:(:?)([-+?])(.*))?", re.DOTALL)
_MAX_LENGTH = 2**20


class UnsetVariableError(ValueError):
    """The text requires a variable that this environment does not have."""


def interpolate(text: str, variables: Mapping[str, str]) -> str:
    """Substitute variables; raise `ValueError` with the end of a sentence when that cannot be done."""
    if text.count("${") > MAX_NESTING:
        raise ValueError(f"uses more than {MAX_NESTING} variables")
    result, offset = "", 0
    while match := _DOLLAR.search(text, offset):
        result += text[offset : match.start()]
        offset = match.end()
        if match[3]:
            end = _closing_brace(text, offset)
            result += _braced(text[offset:end], variables)
            offset = end + 1
        else:
            result += match[1] or variables.get(match[2], "")
        if len(result) > _MAX_LENGTH:
            raise ValueError("grows past 1 MiB as its variables are substituted")
    return result + text[offset:]


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for offset in range(start, len(text)):
        depth += {"{": 1, "}": -1}.get(text[offset], 0)
        if depth == 0:
            return offset
    if "}" in text[start:]:  # A default may hold a lone `{`.
        return text.rindex("}")
    raise ValueError("has a `${` with no closing brace")


def _braced(expression: str, variables: Mapping[str, str]) -> str:
    match = _BRACED.fullmatch(expression)
    if match is None:
        raise ValueError(f"has a malformed variable, {quoted('${' + expression + '}')}")
    name, colon, operator, word = match.groups()
    value = variables.get(name, "")
    is_set = bool(value) if colon else name in variables
    if operator == "+":
        return interpolate(word, variables) if is_set else ""
    if operator is None or is_set:
        return value
    if operator == "?":
        raise UnsetVariableError(f"needs the variable {name}" + (f" ({quoted(word)})" if word else ""))
    return interpolate(word, variables)
