"""YAML with positions, read as Compose reads it: scalars stay text, so `22:22` and `3.10` are not numbers."""

import re
from typing import Any

import yaml

from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.syntax import SMART_QUOTES, slashed_comment, smart_quotes, yaml_cause
from coworld_author.manifest.text import MAX_NESTING, Problem, SourceText, quoted
from coworld_author.report.record import Location

MAX_NODES = 50_000
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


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
            root = yaml.compose(self._without_tabs(), Loader=yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            at, opened_at = (mark.index if mark else 0 for mark in (error.problem_mark, error.context_mark))
            raise source.unreadable(*yaml_cause(source.text, error.problem or "", at, opened_at)) from error
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            at = getattr(error, "position", 0)
            raise source.unreadable("The file holds a character that YAML forbids.", "Delete it.", at) from error
        except RecursionError as error:
            raise self._too_large(0) from error
        self.value = None if root is None else self._plain(root, (), 0)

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
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth)
        if isinstance(node, yaml.SequenceNode):
            self._offsets.update({(*path, index): item.start_mark.index for index, item in enumerate(node.value)})
            return [self._plain(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, path: JsonPath, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                # The first of several merged mappings wins, and the mapping's own keys win over them all.
                for merged in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(merged, yaml.MappingNode):
                        at = key.start_mark.index
                        raise self.source.unreadable("`<<` can merge only mappings.", "Point it at one.", at)
                    mapping.update(self._plain(merged, path, depth + 1))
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
