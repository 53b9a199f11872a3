"""Parses a copy of one direction of a WebSocket stream, in bounded memory.

The library's parser holds a whole frame and ends the connection at a protocol error. A relay may do neither.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from coworld_author.evidence.recorders import FRAME_BYTES

TEXT, BINARY, CLOSE = 1, 2, 8

_CONTINUATION = 0
_DEFLATE_TAIL = b"\x00\x00\xff\xff"
_SCAN_OVERLAP = 512
_INFLATE_STEP = 1 << 20


@dataclass(frozen=True, slots=True)
class Message:
    opcode: int
    size: int
    head: bytes
    """The first `FRAME_BYTES` of the payload."""
    span: tuple[int, int] = (0, 0)
    """Where its first frame starts and its last one ends, in bytes of the stream."""

    def with_payload(self, payload: bytes) -> "Message":
        return Message(self.opcode, len(payload), payload)


class WireParser:
    """`scan` sees every byte of every data message, however long the message is."""

    def __init__(self, scan: Callable[[bytes], None] | None = None) -> None:
        self._scan = scan
        self._buffer = b""
        self._consumed = self._start = 0
        self._left: int | None = None
        self._final = self._control = self._compressed = False
        self._mask = b""
        self._opcode = self._control_opcode = self._size = 0
        self._head = bytearray()
        self._control_payload = self._overlap = b""
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self.lost = False
        """True once the stream has stopped making sense."""

    def feed(self, chunk: bytes) -> list[Message]:
        messages: list[Message] = []
        data, at = self._buffer + chunk, 0
        while not self.lost:
            if self._left is None:
                header_size = self._read_header(data, at)
                if not header_size:
                    break
                if not self._control and data[at] & 0x0F != _CONTINUATION:
                    self._start = self._consumed + at
                at += header_size
            assert self._left is not None
            piece = data[at : at + self._left]
            at += len(piece)
            self._left -= len(piece)
            self._take(self._unmask(piece))
            if self._left:
                break
            self._left = None
            if message := self._finish_frame(self._consumed + at):
                messages.append(message)
        self._buffer, self._consumed = b"" if self.lost else data[at:], self._consumed + at
        return messages

    def _read_header(self, data: bytes, at: int) -> int:
        if len(data) - at < 2:
            return 0
        first, second = data[at], data[at + 1]
        length_size = {126: 2, 127: 8}.get(second & 0x7F, 0)
        size = 2 + length_size + (4 if second & 0x80 else 0)
        if len(data) - at < size:
            return 0
        self._left = int.from_bytes(data[at + 2 : at + 2 + length_size]) if length_size else second & 0x7F
        self._mask = data[at + 2 + length_size : at + size]
        opcode, self._final = first & 0x0F, bool(first & 0x80)
        self._control = opcode >= CLOSE
        if self._control:
            self._control_opcode, self._control_payload = opcode, b""
        elif opcode != _CONTINUATION:
            self._opcode, self._compressed = opcode, bool(first & 0x40)
        return size

    def _unmask(self, piece: bytes) -> bytes:
        if not self._mask:
            return piece
        key = (self._mask * (len(piece) // 4 + 1))[: len(piece)]
        turn = len(piece) % 4
        self._mask = self._mask[turn:] + self._mask[:turn]
        return (int.from_bytes(piece) ^ int.from_bytes(key)).to_bytes(len(piece))

    def _take(self, piece: bytes) -> None:
        if self._control:
            self._control_payload = (self._control_payload + piece)[:125]
        elif self._compressed:
            self._inflate(piece)
        else:
            self._add(piece)

    def _inflate(self, piece: bytes) -> None:
        try:
            while piece and not self._inflater.eof:
                self._add(self._inflater.decompress(piece, _INFLATE_STEP))
                piece = self._inflater.unconsumed_tail
        except zlib.error:
            self.lost = True

    def _add(self, payload: bytes) -> None:
        self._size += len(payload)
        self._head += payload[: FRAME_BYTES - len(self._head)]
        if self._scan and payload:
            self._scan(self._overlap + payload)
            self._overlap = (self._overlap + payload)[-_SCAN_OVERLAP:]

    def _finish_frame(self, end: int) -> Message | None:
        if self._control:
            return Message(self._control_opcode, len(self._control_payload), self._control_payload, (end, end))
        if not self._final:
            return None
        if self._compressed:
            self._inflate(_DEFLATE_TAIL)
            if self._inflater.eof:
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        message = Message(self._opcode, self._size, bytes(self._head), (self._start, end))
        self._size, self._head, self._overlap = 0, bytearray(), b""
        return message
