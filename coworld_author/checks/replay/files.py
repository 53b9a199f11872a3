"""The replay file."""

import codecs
from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, fail
from coworld_author.checks.played import PLAYING, in_each, is_smoke
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.hosted_record import hosted_side
from coworld_author.evidence.unpacking import DamagedError, unpacked_chunks


@check(
    "replay.present",
    "The replay is a file with something in it",
    why="The official check accepts a replay of zero bytes, which no viewer can show.",
    fix="Write the replay's bytes to a temporary file, then rename it to COGAME_SAVE_REPLAY_URI.",
    commands=(*PLAYING, "verify"),
    needs=("smoke",),
    step="replay-present",
)
@in_each()
def present(case: Case, episode: Episode) -> Iterator[Outcome]:
    file = episode.record.files.get(REPLAY)
    if episode.record.ending != "finished":
        return
    if file is None:
        gap = hosted_side(episode).gaps.get(REPLAY) if episode.record.origin == "hosted" else None
        if gap and gap.kind == "absent":
            yield fail("An episode completed with no replay.", episode=episode.name)
        elif gap:
            yield Unchecked(f"A replay could not be had: {gap.cause}.")
    elif file.problem:
        message = f"The replay is {file.problem}, not a regular file."
        yield fail(message, episode=episode.name, official_refuses=is_smoke(episode))
    else:
        yield Seen() if file.size else fail("The replay is empty.", episode=episode.name)


@check(
    "replay.intact",
    "The replay's encoding is whole",
    why="A gzip stream that was never closed, or text cut in the middle of a character, breaks the viewer only later.",
    fix="Close the compressor before the rename, and shorten text by characters, never by bytes.",
    commands=(*PLAYING, "verify"),
    needs=("smoke",),
)
@in_each()
def intact(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending == "finished" and episode.size(REPLAY):
        fault = encoding_fault(episode)
        yield fail(f"The replay is damaged: {fault}.", episode=episode.name) if fault else Seen()


def encoding_fault(episode: Episode) -> str | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    looks_like_json, last = None, b""
    try:
        for chunk in unpacked_chunks(episode.folder / REPLAY, strict=True):
            if looks_like_json is None and chunk.strip():
                looks_like_json = b"".join(chunk[:200].split()).startswith((b'{"', b'[{"'))
            # Some formats put a JSON header before binary records; JSON never holds a raw NUL.
            looks_like_json = looks_like_json and b"\x00" not in chunk
            if looks_like_json:
                decoder.decode(chunk)
                last = chunk.rstrip()[-1:] or last
    except DamagedError as error:
        return str(error)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 10]
        return f"it is JSON but not UTF-8, near {near!r}" if _ends_as_json(episode) else None
    return "it starts as JSON and is cut short" if looks_like_json and last not in b"}]" else None


def _ends_as_json(episode: Episode) -> bool:
    last = b""
    for chunk in unpacked_chunks(episode.folder / REPLAY):
        last = chunk.rstrip()[-1:] or last
    return last in (b"}", b"]")
