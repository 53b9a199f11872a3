"""What the manifest gives players to read."""

import re
from collections.abc import Iterator

from coworld_author.checks.manifest.common import content_check
from coworld_author.judge.declaration import Outcome, warn
from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.game import Doc
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import dotted, quoted

_STUB_LENGTH = 2000
_HEADING = re.compile(r"^#+ .*$", re.MULTILINE)
_FILLER = re.compile(
    r"\W*$|\W*((?-i:TODO|TBD|FIXME|WIP|XXX)\b|lorem ipsum|coming soon|to be written|(replace|change)[ _-]?me\b"
    r"|(todo|tbd|placeholder|n/a|none)\W*$)|\{\{\s*\w+\s*\}\}$",
    re.IGNORECASE,
)
_NOBODYS_HOST = re.compile(
    r"https?://(([\w-]+\.)*(example\.(com|org|net)|example|invalid|localhost)|127\.0\.0\.1)(:\d+)?(/|$)", re.IGNORECASE
)
_UNFILLED_LINK = re.compile(r"[<>{}]|/(your|my)[-_]?(org|user|name|repo)\w*(/|$)", re.IGNORECASE)


@content_check(
    "manifest.docs",
    "The documents are not placeholders",
    why="People and coding agents write their players from the README and the protocols, and from nothing else. The "
    "official tool takes any text that is not empty.",
    fix="Write the rules, the scoring and the messages, or link to a public page that has them.",
)
def docs(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if _is_filler(manifest.game.description):
        message = f"`game.description` is a placeholder: {quoted(manifest.game.description)}."
        yield warn(
            message, "Say what the game is, in a sentence or two.", location=source.locate("game", "description")
        )
    for path, doc in _documents(manifest):
        if fault := _fault(doc):
            message = f"`{dotted(path)}` {fault[0]}: {quoted(doc.value)}."
            yield warn(message, fault[1], location=source.locate(*path, "value"))


def _documents(manifest: Manifest) -> Iterator[tuple[JsonPath, Doc]]:
    game = manifest.game
    yield ("game", "docs", "readme"), game.docs.readme
    yield ("game", "protocols", "player"), game.protocols.player
    yield ("game", "protocols", "global"), game.protocols.global_
    for index, page in enumerate(game.docs.pages):
        yield ("game", "docs", "pages", index, "content"), page.content


def _is_filler(text: str) -> bool:
    return len(text) < _STUB_LENGTH and bool(_FILLER.match(_HEADING.sub("", text).strip()))


def _fault(doc: Doc) -> tuple[str, str] | None:
    """The end of a sentence, and a remedy if the check's own does not fit."""
    text = doc.value.strip()[:_STUB_LENGTH]
    if doc.type == "uri":
        unfilled = _NOBODYS_HOST.match(text) or _UNFILLED_LINK.search(text)
        return ("links to a page that players cannot open", "") if unfilled else None
    if re.fullmatch(r"https?://\S+", text):
        return "is a link, but is marked as text", 'Set its "type" to "uri".'
    if re.fullmatch(r"[\w./-]+\.(md|txt|rst|html)", text):
        return "is the name of a file, which is not uploaded", "Paste the file's text, or link to it in public."
    return ("is a placeholder", "") if _is_filler(doc.value) else None
