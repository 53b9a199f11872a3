"""Standard streams whose failure costs only the text: the work, its report and its exit code go on."""

import contextlib
import errno
import io
import os
import select
import sys
from typing import Any, TextIO


class _Outlet(io.FileIO):
    """After a failed write, drops all that follows."""

    _failed = False

    def write(self, data: Any) -> int:
        while not self._failed:
            try:
                written = super().write(data)
                if written is not None:
                    return written
                select.select([], [self], [])  # Another program made the stream non-blocking.
            except OSError as error:
                self._failed = True
                self._tell(error)
        return len(data)

    def _tell(self, error: OSError) -> None:
        # A reader that left, such as `head`, has what it wanted.
        if self.fileno() == 1 and error.errno != errno.EPIPE:
            with contextlib.suppress(OSError):
                os.write(2, f"warning: stdout cannot be written: {error.strerror}.\n".encode())


def guard_streams() -> None:
    """Streams that a caller has replaced, as a test runner does, are left alone."""
    for descriptor in (0, 1, 2):
        try:
            os.fstat(descriptor)
        except OSError:
            # Otherwise the next file or socket that we open would take its number.
            os.open(os.devnull, os.O_RDWR)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BytesIO())
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(1, sys.stdout)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(2, sys.stderr)


def _guarded(descriptor: int, original: TextIO | None) -> TextIO:
    buffer = io.BufferedWriter(_Outlet(descriptor, "w", closefd=False))
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(buffer, encoding, errors="backslashreplace", line_buffering=True)
