"""Keeps what a game or a player wrote as plain text."""

import re

# Controls other than newline and tab, bidirectional overrides, and what XML and UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# CI runners obey these at the start of a line, and one of them anywhere.
_WORKFLOW_COMMAND = re.compile(r"(?m)^(\s*:):|(#)#(?=\[|vso\[)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$!]|(?<!\w)_|_(?!\w)")
# What GitHub turns into a mention, a reference or a link.
_AUTOMATIC_LINK = re.compile(r"(?<=@)(?=\w)|(?<=#)(?=\d)|(?<=:)(?=//)|(?<=\bwww)(?=\.)")
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+#=.)])")


def inert(text: str) -> str:
    """Show control characters as escapes, and break up CI workflow commands."""
    text = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return _WORKFLOW_COMMAND.sub(lambda match: f"{match[1]} :" if match[1] else "# #", text)


def one_line(text: str) -> str:
    return inert(text).replace("\n", "\\n")


def markdown_text(text: str) -> str:
    escaped = _LIST_MARKER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(text).strip()))
    return _AUTOMATIC_LINK.sub("<!-- -->", escaped)
