"""A window on a file's bytes, as text or hex, with a range and a fault marked. It reads only what it shows."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import ebcdic  # noqa: F401  Registers cp1047.

from banks.profile import CODE_PAGES

TEXT_BYTES = 16 * 1024
HEX_BYTES = 1024
HEX_ROW = 16
ENCODINGS = CODE_PAGES | {"utf-16-le": "UTF-16 LE", "utf-16-be": "UTF-16 BE"}


class Piece(NamedTuple):
    text: str
    # "", "range" or "fault".
    mark: str


class HexRow(NamedTuple):
    offset: int
    digits: list[Piece]
    letters: list[Piece]


@dataclass(frozen=True)
class View:
    """What to show. Without `start`, the window opens a little before the fault, or else the range."""

    offset: int = 0
    length: int = 0
    fault_offset: int | None = None
    fault_length: int = 1
    encoding: str = ""
    hex: bool = False
    start: int | None = None

    @property
    def size(self) -> int:
        return HEX_BYTES if self.hex else TEXT_BYTES

    def marks(self) -> dict[str, range]:
        """The fault comes first, as it lies within the range."""
        fault = (
            range(0) if self.fault_offset is None else range(self.fault_offset, self.fault_offset + self.fault_length)
        )
        return {"fault": fault, "range": range(self.offset, self.offset + self.length)}


@dataclass(frozen=True)
class Window:
    view: View
    start: int
    raw: bytes

    @classmethod
    def read(cls, stream: BinaryIO, file_size: int, view: View) -> "Window":
        focus = view.offset if view.fault_offset is None else view.fault_offset
        start = min(focus, file_size) - view.size // 4 if view.start is None else view.start
        start = max(0, min(start, file_size - 1)) // HEX_ROW * HEX_ROW
        stream.seek(start)
        raw = stream.read(view.size)
        return cls(replace(view, encoding=view.encoding or _likely_encoding(raw)), start, raw)

    @property
    def end(self) -> int:
        return self.start + len(self.raw)

    def text(self) -> list[Piece]:
        return [
            Piece(_visible(raw.decode(self.view.encoding, "backslashreplace")), mark)
            for raw, mark in self._split(self.start, self.end)
        ]

    def hex_rows(self) -> Iterator[HexRow]:
        for offset in range(self.start, self.end, HEX_ROW):
            parts = list(self._split(offset, min(offset + HEX_ROW, self.end)))
            digits = [Piece(raw.hex(" ").upper(), mark) for raw, mark in parts]
            yield HexRow(offset, digits, [Piece("".join(map(self._letter, raw)), mark) for raw, mark in parts])

    def _letter(self, byte: int) -> str:
        encoding = "ascii" if self.view.encoding.startswith("utf") else self.view.encoding
        letter = bytes([byte]).decode(encoding, "ignore")
        return letter if letter and letter.isprintable() else "·"

    def _split(self, start: int, end: int) -> Iterator[tuple[bytes, str]]:
        marks = self.view.marks()
        edges = {edge for span in marks.values() if span for edge in (span.start, span.stop) if start < edge < end}
        for first, last in pairwise(sorted({start, end} | edges)):
            mark = next((name for name, span in marks.items() if first in span), "")
            yield self.raw[first - self.start : last - self.start], mark


def _likely_encoding(raw: bytes) -> str:
    """Only for showing bytes that no decoder could read. EBCDIC's blank is 0x40, and its letters lie above 0x80."""
    return "cp037" if 2 * sum(byte == 0x40 or byte > 0x80 for byte in raw) > len(raw) else "utf-8"


def _visible(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\x85", "\n")
    return "".join(_escaped(c) if unicodedata.category(c)[0] == "C" and c not in "\n\t" else c for c in text)


def _escaped(character: str) -> str:
    """A control character gets its picture, and an invisible one its code."""
    return chr(0x2400 + ord(character)) if character < " " else character.encode("unicode_escape").decode()
