"""Names the habit behind a syntax error in JSON, YAML or TOML, where the parsers name only the token."""

import json
import re
from typing import NamedTuple

SMART_QUOTES = ("\u201c", "\u201d", "\u201e", "\u2018", "\u2019")

_INVISIBLE = ("\u00a0", "\u200b", "\u202f", "\u3000", "\ufeff", "\0")
_OTHER_LITERALS = {"True": "true", "False": "false", "None": "null", "undefined": "null"}
_CUT_TOKEN = re.compile(r"(t(ru?)?|f(a(ls?)?)?|n(ul?)?|-|\.|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}|\\)?\s*")


class Cause(NamedTuple):
    message: str
    remedy: str
    offset: int


def json_cause(text: str, error: json.JSONDecodeError, what_it_holds: str | None = None) -> Cause:
    """`what_it_holds` is the remedy for a file with no JSON in it, if that file is not a manifest."""
    at, complaint = error.pos, error.msg.removesuffix(" at")
    before, rest = text[:at].rstrip(), text[at:]
    if not text.strip():
        return Cause(
            "The file is empty.", what_it_holds or "Write a manifest in it; `coworld-author new` makes one.", 0
        )
    if complaint.startswith("Unterminated") or (complaint != "Extra data" and before and _CUT_TOKEN.fullmatch(rest)):
        return _truncated(text)
    if complaint.startswith("Invalid control"):
        if curled := re.search(r"[\u201c\u201d][,:]?\s*$", text[max(at - 80, 0) : at]):
            return smart_quotes("JSON", at - len(curled[0]))
        return Cause("A string holds a raw line break or tab.", "Close the string, or write \\n or \\t.", at)
    if complaint.startswith("Invalid \\"):
        return _backslash(at)
    if rest.startswith(("//", "/*", "#")):
        return Cause("JSON does not allow comments.", "Delete the comment.", at)
    # Python 3.13 points at a trailing comma; earlier versions point at the bracket after it.
    if re.match(r",\s*([}\]]|$)", rest):
        return trailing_comma("JSON", at)
    if rest[0] in "}]" and before.endswith(","):
        return trailing_comma("JSON", len(before) - 1)
    if rest[0] == "'":
        return Cause("JSON does not allow single quotes.", 'Use double quotes (").', at)
    return _pasted("JSON", text, at) or _json_slip(complaint, before, rest, at, what_it_holds)


def _json_slip(complaint: str, before: str, rest: str, at: int, what_it_holds: str | None) -> Cause:
    for written, meant in _OTHER_LITERALS.items():
        if rest.startswith(written):
            return Cause(f"JSON has no `{written}`.", f"Write `{meant}`.", at)
    if not before:
        return Cause(
            "This is not a JSON file.", what_it_holds or "Give the path of a manifest: it starts with `{`.", at
        )
    if complaint == "Extra data":
        return Cause("There is more text after the JSON ends.", "Delete it, or the bracket that closes too early.", at)
    if complaint.startswith("Expecting ','") and rest[0] in '"{[':
        return Cause("A comma is missing.", "Add one here, or close the bracket that is still open.", len(before))
    if rest.startswith("{{") or (rest[0] == "{" and before.endswith("{")):
        return Cause("A placeholder has no quotes.", 'Write it as a string: "{{GAME_IMAGE}}".', at)
    if complaint.startswith("Expecting property") and rest[0].isalpha():
        return Cause("A key has no quotes.", 'Put double quotes (") around it.', at)
    return _unnamed("JSON", complaint, at)


def yaml_cause(text: str, complaint: str, at: int, opened_at: int) -> Cause:
    """`opened_at` is where the construct began that the parser was reading."""
    if "stream end" in complaint or "end of stream" in complaint or not text[at:].strip():
        if text.startswith(('"', "'"), opened_at) and "\n" in text[opened_at:].strip():
            return Cause("A quote is never closed.", "Close it with the same straight quote.", opened_at)
        return _truncated(text)
    if text.startswith("\t", at):
        return Cause("YAML does not allow a tab here.", "Indent with spaces.", at)
    if re.match(r",[ ]*(\n|$)", text[at:]):
        return trailing_comma("YAML", at)
    line_start = text.rfind("\n", 0, at) + 1
    # A stray line is noticed only on the line after it.
    nearby = text.rfind("\n", 0, max(line_start - 1, 0)) + 1
    if comment := re.compile(r"(?<!\S)(//|/\*)").search(text, nearby, at + 2):
        return slashed_comment("YAML", comment.start())
    if curled := re.compile(f"[{''.join(SMART_QUOTES)}]").search(text, line_start, at + 1):
        return smart_quotes("YAML", curled.start())
    if invisible := re.compile(f"[{''.join(_INVISIBLE)}]").search(text, nearby, at + 1):
        at = invisible.start()
    return _pasted("YAML", text, at) or _unnamed("YAML", complaint, at)


def toml_cause(text: str, complaint: str, at: int) -> Cause:
    rest = text[at:]
    if not rest.strip() and not complaint.startswith("Cannot"):
        return _truncated(text)
    if rest.startswith(("//", "/*", ";")):
        return slashed_comment("TOML", at)
    if re.match(r",[ \t]*(\n|$)", rest):
        return trailing_comma("TOML", at)
    if rest.startswith("}") and text[:at].rstrip().endswith(","):
        return trailing_comma("TOML", len(text[:at].rstrip()) - 1)
    if rest.startswith(":") and complaint.startswith("Expected '='"):
        return Cause("This is not valid TOML: a colon follows a key.", "Write =, or put JSON in 'single quotes'.", at)
    if complaint.startswith(("Unescaped", "Invalid hex")):
        return _backslash(text.rfind("\\", 0, at))
    if complaint.startswith("Cannot"):
        return Cause("A key or a table is written twice.", "Keep one. Each waiver starts with [[waiver]].", at)
    if pasted := _pasted("TOML", text, at):
        return pasted
    if complaint == "Invalid value" and rest[:1].isalpha():
        return Cause("A value has no quotes.", "Quote text; write true and false in lower case.", at)
    return _unnamed("TOML", complaint, at)


def smart_quotes(language: str, at: int) -> Cause:
    return Cause(f"{language} does not allow smart quotes.", 'Use straight double quotes (").', at)


def trailing_comma(language: str, at: int) -> Cause:
    return Cause(f"{language} does not allow a trailing comma here.", "Delete the comma.", at)


def slashed_comment(language: str, at: int) -> Cause:
    return Cause(f"{language} comments start with #.", "Write # in its place.", at)


def _truncated(text: str) -> Cause:
    message = "The file is truncated: it ends in the middle of a value."
    return Cause(message, "Restore its end, or close what is still open.", len(text.rstrip()))


def _backslash(at: int) -> Cause:
    return Cause("A backslash starts no valid escape.", "Write \\\\ for a backslash, or / in a path.", at)


def _pasted(language: str, text: str, at: int) -> Cause | None:
    if text.startswith(SMART_QUOTES, at):
        return smart_quotes(language, at)
    if text.startswith("```", at):
        return Cause("This is a Markdown code fence.", "Delete the lines that start with ```.", at)
    if text.startswith(_INVISIBLE, at):
        return Cause(f"There is an invisible character here, U+{ord(text[at]):04X}.", "Delete it, or type a space.", at)
    return None


def _unnamed(language: str, complaint: str, at: int) -> Cause:
    return Cause(f"This is not valid {language}: {complaint}.", "Correct the syntax here or just before.", at)
