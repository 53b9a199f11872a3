"""WebSocket recordings: one JSON line per message in `frames/`."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Sender = Literal["game", "seat"]
FrameKind = Literal["text", "binary"]


@dataclass(frozen=True, slots=True)
class Frame:
    at: float
    sender: Sender
    kind: FrameKind
    size: int
    data: bytes
    cut: bool = False

    def to_line(self) -> bytes:
        fields: dict[str, object] = {"at": round(self.at, 4), "from": self.sender, "size": self.size}
        if self.kind == "text":
            fields["text"] = self.data.decode(errors="replace")
        else:
            fields["base64"] = base64.b64encode(self.data).decode()
        if self.cut:
            fields["cut"] = True
        return json.dumps(fields, ensure_ascii=False).encode() + b"\n"

    def preview(self, width: int = 200) -> str:
        shown = self.data[: width * 4].decode(errors="replace") if self.kind == "text" else self.data[:width].hex(" ")
        return shown if len(shown) <= width else shown[:width] + "…"


def read_frames(path: Path) -> Iterator[Frame]:
    if not path.is_file():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                fields = json.loads(line)
            except ValueError:
                return  # The last line of a recording that was cut off.
            is_text = "text" in fields
            data = fields["text"].encode() if is_text else base64.b64decode(fields["base64"])
            kind: FrameKind = "text" if is_text else "binary"
            yield Frame(fields["at"], fields["from"], kind, fields["size"], data, fields.get("cut", False))
