"""YAML with positions. Scalars stay text, because PyYAML and Compose disagree on what `22:22` and `no` are."""

import re
from decimal import Decimal
from typing import Any

import yaml

from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.syntax import SMART_QUOTES, slashed_comment, smart_quotes, yaml_cause
from coworld_author.manifest.text import MAX_NESTING, Problem, SourceText, quoted
from coworld_author.report.record import Location

MAX_NODES = 50_000
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,15}|0[oO]?[0-7]{1,20}|0[bB][01]{1,62}|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")


class Unquoted(str):
    """A scalar that was written with no quotes and no tag."""

    def as_compose_prints_it(self) -> str:
        """Compose reads it as a number or a boolean if it can, so `3.10` comes out as `3.1`."""
        if self in ("True", "TRUE", "False", "FALSE"):
            return self.lower()
        digits = self if self.startswith("_") else self.replace("_", "")
        if _INTEGER.fullmatch(digits):
            return str(int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0))
        if not _FLOAT.fullmatch(digits):
            return str(self)
        shortest = Decimal(repr(float(digits))).normalize()
        if -4 <= shortest.adjusted() < 6:
            return f"{shortest:f}"
        return f"{float(digits):.{len(shortest.as_tuple().digits) - 1}e}"


class YamlDocument:
    """A parsed file. Making one raises `UnreadableError`, naming the cause, if the text is not YAML."""

    def __init__(self, source: SourceText) -> None:
        self.source = source
        self._offsets: dict[JsonPath, int] = {(): 0}
        self._nodes_left = MAX_NODES
        self.tolerated: list[Problem] = []
        """What we can read past, and Docker Compose cannot."""
        if conflict := source.merge_conflict():  # Markers can pass for YAML.
            raise conflict
        source.require_small()
        if source.encoding in ("UTF-32", "UTF-16 with no byte order mark"):
            self._tolerate(f"is saved as {source.encoding}", "Save it as UTF-8.", 0)
        try:
            roots = list(yaml.compose_all(self._without_tabs(), Loader=yaml.SafeLoader))
        except yaml.MarkedYAMLError as error:
            at, opened_at = (mark.index if mark else 0 for mark in (error.problem_mark, error.context_mark))
            raise source.unreadable(*yaml_cause(source.text, error.problem or "", at, opened_at)) from error
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            at = getattr(error, "position", 0)
            raise source.unreadable("The file holds a character that YAML forbids.", "Delete it.", at) from error
        except RecursionError as error:
            raise self._too_large(0) from error
        self.has_several_documents = len(roots) > 1
        self.value: Any = None
        for root in roots:
            self.value = _overlaid(self.value, self._plain(root, (), 0))

    def locate(self, path: JsonPath) -> Location:
        """The place of an entry, or of its nearest ancestor that exists."""
        while path not in self._offsets:
            path = path[:-1]
        return self.source.location(self._offsets[path], path)

    def _tolerate(self, fault: str, remedy: str, offset: int) -> None:
        message = f"The file {fault}, which Docker Compose and the official `coworld build` cannot read."
        self.tolerated.append(Problem(message, remedy, self.source.location(offset)))

    def _without_tabs(self) -> str:
        """One space for each tab, so that places stay put. PyYAML refuses even the tabs that YAML allows."""
        text = self.source.text
        if indent := re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE):
            if re.search(r"^ +[^\s#]", text, re.MULTILINE) or indent[0][0] == " ":
                return text  # Beside spaces, a tab's width is anyone's guess.
            self._tolerate("is indented with tabs", "Indent with spaces.", indent.start())
        return text.replace("\t", " ")

    def _too_large(self, offset: int) -> Exception:
        message = f"With its aliases expanded, the file is over {MAX_NESTING} deep or has over {MAX_NODES:,} values."
        return self.source.unreadable(message, "Remove the aliases that refer to one another.", offset)

    def _plain(self, node: yaml.Node, path: JsonPath, depth: int) -> Any:
        self._nodes_left -= 1
        if self._nodes_left < 0 or depth > MAX_NESTING:
            raise self._too_large(node.start_mark.index)
        if node.tag in (_NULL, "!reset"):
            return None
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth)
        if isinstance(node, yaml.SequenceNode):
            self._offsets.update({(*path, index): item.start_mark.index for index, item in enumerate(node.value)})
            return [self._plain(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        is_tagged = self.source.text.startswith("!", node.start_mark.index)
        return node.value if is_tagged or getattr(node, "style", None) else Unquoted(node.value)

    def _mapping(self, node: yaml.MappingNode, path: JsonPath, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                # The first of several merged mappings wins, and the mapping's own keys win over them all.
                for merged in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(merged, yaml.MappingNode):
                        at = key.start_mark.index
                        raise self.source.unreadable("`<<` can merge only mappings.", "Point it at one.", at)
                    mapping.update(self._plain(merged, path, depth + 1) or {})
        written: set[str] = set()
        for key, value in node.value:
            if key.tag != _MERGE:
                self._require_sound(key, written)
                written.add(key.value)
                self._offsets[(*path, key.value)] = key.start_mark.index
                mapping[key.value] = self._plain(value, (*path, key.value), depth + 1)
        return mapping

    def _require_sound(self, key: yaml.Node, earlier: set[str]) -> None:
        at = key.start_mark.index
        if not isinstance(key, yaml.ScalarNode):
            raise self.source.unreadable("A key is not text.", "Quote a value that starts with `{`.", at)
        if key.value in earlier:
            raise self.source.unreadable(f"The key {quoted(key.value)} is written twice.", "Keep one.", at)
        if self.source.text.startswith(SMART_QUOTES, at):
            raise self.source.unreadable(*smart_quotes("YAML", at))
        if self.source.text.startswith(("//", "/* "), at):
            raise self.source.unreadable(*slashed_comment("YAML", at))


def _overlaid(earlier: Any, later: Any) -> Any:
    if not isinstance(earlier, dict) or not isinstance(later, dict):
        return later
    return earlier | {key: _overlaid(earlier.get(key), value) for key, value in later.items()}
