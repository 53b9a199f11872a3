"""Reads a replay's content through gzip or zlib, told by its first bytes."""

import zlib
from collections.abc import Iterator
from pathlib import Path

_CHUNK = 1 << 20
# No replay is larger; a compression bomb is.
_LARGEST_CONTENT = 2 * 2**30


class DamagedError(Exception):
    """The bytes start as gzip and do not go on that way."""


def unpacked_chunks(path: Path, *, strict: bool = False) -> Iterator[bytes]:
    """Yield the content. With `strict`, a gzip stream that is cut or corrupt raises `DamagedError`."""
    with path.open("rb") as stream:
        data = stream.read(_CHUNK)
        is_gzip = data[:3] == b"\x1f\x8b\x08"
        if not is_gzip and not _is_zlib(data):
            while data:
                yield data
                data = stream.read(_CHUNK)
            return
        inflater, total = zlib.decompressobj(zlib.MAX_WBITS | 32), 0
        try:
            while data and total < _LARGEST_CONTENT:
                if inflater.eof:
                    if not data.startswith(b"\x1f\x8b"):
                        return
                    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                content = inflater.decompress(data, _CHUNK)
                total += len(content)
                yield content
                data = (inflater.unused_data if inflater.eof else inflater.unconsumed_tail) or stream.read(_CHUNK)
            if not data:
                yield inflater.flush()
                if strict and not inflater.eof:
                    raise DamagedError("its compressed stream is cut short")
        except zlib.error as error:
            if strict:
                raise DamagedError(f"its compressed stream is corrupt ({error})") from None


def unpacked(path: Path, limit: int) -> bytes | None:
    """The whole content, or None when it is longer than `limit`."""
    content = bytearray()
    for chunk in unpacked_chunks(path):
        content += chunk
        if len(content) > limit:
            return None
    return bytes(content)


def _is_zlib(start: bytes) -> bool:
    # Two bytes are a weak signature, so a game's own binary format must also survive a trial.
    if start[:2] not in (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"):
        return False
    try:
        return bool(zlib.decompressobj().decompress(start, 4096))
    except zlib.error:
        return False
