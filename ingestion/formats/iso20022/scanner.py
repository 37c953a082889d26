"""Cuts one XML text into pieces that end at a landmark's closing tag, and says where each landmark lies in the file.

The parser knows no byte offsets, so they are found here. Well-formedness is left to the parser.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import BinaryIO, TypeAlias

from ingestion.formats import limits
from ingestion.formats.iso20022.tree import Element, name_of
from ingestion.formats.reasons import Reason, Undecodable

# A piece holds at most one of these.
_MESSAGES = (b"Document", b"DataPDU")
LANDMARKS = (*_MESSAGES, b"Ntry", b"Stmt", b"Rpt", b"Ntfctn", b"PmtInf", b"CdtTrfTxInf", b"TxInf", b"TxInfAndSts")

# The offset and length in the file; and whether it is a plain entry: one with no comment, CDATA or wildcard content.
Span: TypeAlias = tuple[int, int, bool]

# Small enough that a piece's tree stays in the processor's cache.
READ_BYTES = 48 * 1024
_NAME = rb"[^\s<>/:!?]+"
_ATTRIBUTES = rb"""(?:\s[^<>"']*(?:(?:"[^"<]*"|'[^'<]*')[^<>"']*)*|/?)"""
_AFTER_ROOT = re.compile(rb"\s*(?:(?:<!--.*?-->|<\?(?!xml\s).*?\?>)\s*){0,1000}", re.DOTALL)
_UNFINISHED = re.compile(rb"<!--|<\?(?!xml\s)")
_DECLARATION = re.compile(rb"<\?xml\s")


@lru_cache(maxsize=64)
def _markup(names: bytes) -> re.Pattern[bytes]:
    """A tag with one of these local names; text that only looks like tags; or the start of such text."""
    tag = rb"(/?)(?:[^\s<>/:!?]++:)?+(%b)%b>" % (names, _ATTRIBUTES)
    return re.compile(rb"<(?:%b|!--.*?-->|!\[CDATA\[.*?]]>|\?.*?\?>|([!?]))" % tag, re.DOTALL)


LANDMARK = _markup(b"|".join(LANDMARKS))


@dataclass(slots=True)
class Piece:
    # In UTF-8, whatever the file's encoding.
    xml: bytes
    encoding: str
    offset: int
    # Counted from the start of this XML text.
    line: int
    # Of each landmark that closes in this piece, in that order.
    spans: list[Span]
    # Those landmarks, where the whole text was parsed beforehand.
    elements: list[Element] | None = None

    @property
    def tags(self) -> int:
        """With their attributes, and a few too many where text holds an equals sign."""
        return self.xml.count(b"<") + self.xml.count(b"=")

    def place(self, index: int) -> tuple[int, int]:
        """The file offset and the line of a position in `xml`."""
        before = self.xml[:index]
        return self.offset + _width(before, self.encoding), self.line + before.count(b"\n")

    def start_tags(self) -> list[re.Match[bytes]]:
        return [found for found in _markup(_NAME).finditer(self.xml) if found[2] and not found[1]]

    def index_of(self, line: int, column: int) -> int:
        """Where the parser's line and column fall. On the piece's first line the column is of no use."""
        line_end = next(islice(re.finditer(b"\n", self.xml), max(line - self.line - 1, 0), None), None)
        if line > self.line and line_end:
            return min(line_end.end() + column - 1, len(self.xml) - 1)
        return min(max(column - 1, 0), len(self.xml) - 1) if line == self.line == 1 else 0


def _width(xml: bytes | bytearray, encoding: str) -> int:
    return len(xml) if encoding == "utf-8" else len(xml.decode(errors="ignore").encode(encoding, "replace"))


class Scanner:
    """Reads from `start` to the end of the root element, and never past `limit`."""

    def __init__(self, stream: BinaryIO, start: int, limit: int, encoding: str) -> None:
        self.start, self.encoding = start, encoding
        self.root = b""
        # Where this text ends, and where the next may start. Until we know better it takes all that is left.
        self.end = self.next = limit
        self._stream, self._read_to, self._limit = stream, start, limit
        self._decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
        self._bad_byte: Undecodable | None = None
        self._buffer = b""
        # A position in the buffer, and its offset in the file.
        self._index, self._offset = 0, start
        # Up to this position the buffer has nothing that could hide or fake an entry's end tag.
        self._plain_to = 0

    def took_whole(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Passes on the pieces of a text that reaches to the limit, and was parsed without this scanner."""
        assert pieces[-1].elements
        self.root, self.end = name_of(pieces[-1].elements[-1]).encode(), sum(pieces[-1].spans[-1][:2])
        return iter(pieces)

    def pieces(self) -> Iterator[Piece]:
        pattern = _markup(_NAME)
        opened: list[tuple[bytes, int]] = []
        spans: list[Span] = []
        offset, line, position = self.start, 1, 0
        while True:
            more = self._read()
            buffer = self._buffer
            # No tag holds a "<", so all that lies before the last one is whole.
            stop = max(buffer.rfind(b"<"), position) if more else len(buffer)
            begin = cut = self._plain_to = 0
            cut_offset = offset
            while found := pattern.search(buffer, position, stop):
                closing, name, _ = found.groups()
                if name is None and not self._passes(found):
                    stop = found.start()
                    break
                position = found.end()
                if name is None:
                    continue
                if name == b"Ntry" and opened and (end := self._plain_entries(found, spans)):
                    cut, cut_offset, position = end, self._offset, end
                    continue
                if name == b"Ntry" and not closing and spans and more and buffer.find(b"Ntry>", position) < 0:
                    # Once the next read has brought its end, it may be skipped as a plain entry too.
                    stop = position = found.start()
                    break
                if not closing:
                    opened.append((name, self._offset_of(found.start())))
                    if not self.root:
                        self.root = name
                        pattern = _markup(b"|".join(LANDMARKS if name in LANDMARKS else (*LANDMARKS, re.escape(name))))
                    if len(opened) > limits.XML_DEPTH:
                        raise too_deep(self._offset)
                    if buffer[position - 2] != ord("/"):
                        continue
                start = _close(opened, name)
                if start is None:
                    continue
                cut, cut_offset = position, self._offset_of(position)
                spans.append((start, cut_offset - start, False))
                if not opened:
                    self.end = cut_offset
                    self.next = self._after_root(cut, more)
                if not opened or name in _MESSAGES:
                    piece = Piece(buffer[begin:cut], self.encoding, offset, line, spans)
                    yield piece
                    if not opened:
                        return
                    begin, offset, line, spans = cut, cut_offset, line + piece.xml.count(b"\n"), []
            if spans:
                piece = Piece(buffer[begin:cut], self.encoding, offset, line, spans)
                yield piece
                offset, line, spans = cut_offset, line + piece.xml.count(b"\n"), []
            if not more:
                detail = "The XML ends before its root element is closed"
                raise self._bad_byte or Undecodable(Reason.TRUNCATED, detail, offset=self._limit - 1)
            self._buffer, self._index, position = buffer[cut:], self._index - cut, max(stop, position) - cut

    def _plain_entries(self, found: re.Match[bytes], spans: list[Span]) -> int:
        """Skips from end tag to end tag along a run of entries, and says where it stopped; 0 if it took none."""
        buffer, start_tag, start, end = self._buffer, found[0], found.start(), 0
        if found[1] or not start_tag.endswith(b"Ntry>"):
            return 0
        end_tag, find = b"</" + start_tag[1:], buffer.find
        if self._plain_to <= start:
            self._plain_to = _first_of((b"<!", b"<?", b"Envlp"), buffer, start)
        # The next tag of that name must be the entry's own end.
        while (name := find(b"Ntry>", start + len(start_tag), self._plain_to)) >= 0:
            if not buffer.endswith(end_tag, start, name + len("Ntry>")):
                break
            end = name + len("Ntry>")
            offset = self._offset_of(start)
            spans.append((offset, self._offset_of(end) - offset, True))
            start = find(b"<", end)
            if start < 0 or not buffer.startswith(start_tag, start):
                break
        return end

    def _passes(self, found: re.Match[bytes]) -> bool:
        """For markup that is no tag: whether it is a whole comment, CDATA section or instruction."""
        at = found.start()
        if self.root and _DECLARATION.match(self._buffer, at):
            self.end = self.next = self._offset_of(at)
            raise Undecodable(Reason.TRUNCATED, "Another XML text starts before this one ends", offset=self.end - 1)
        if self._buffer[at : at + 9].upper() == b"<!DOCTYPE":
            raise Undecodable(Reason.DOCTYPE_REFUSED, "XML with a DOCTYPE is refused", offset=self._offset_of(at))
        if found[3] and not self._buffer.startswith((b"<!--", b"<![CDATA[", b"<?"), at):
            # The parser will refuse it.
            return True
        return not found[3]

    def _after_root(self, index: int, more: bool) -> int:
        """The offset past the blanks and comments that follow the root."""
        while True:
            index = _AFTER_ROOT.match(self._buffer, index).end()  # type: ignore[union-attr]
            rest = self._buffer[index : index + 6]
            if not more or (len(rest) == 6 and not _UNFINISHED.match(rest)):
                return self._offset_of(index)
            more = self._read()

    def _offset_of(self, index: int) -> int:
        """Called with rising positions, so that each byte is measured once."""
        if self._decoder is None:
            self._offset += index - self._index
        else:
            self._offset += _width(self._buffer[self._index : index], self.encoding)
        self._index = index
        return self._offset

    def _read(self) -> bool:
        """Extends the buffer, and says whether there is more to come."""
        if len(self._buffer) > limits.ENTRY_BYTES:
            raise too_large(self._offset)
        if self._read_to - self.start > limits.MESSAGE_BYTES:
            raise Undecodable(Reason.LIMIT_EXCEEDED, f"The XML is over {limits.MESSAGE_BYTES // limits.MIB} MiB")
        # Reads grow with the buffer, which keeps the rescanning of a huge comment linear.
        size = max(READ_BYTES, len(self._buffer) // 4)
        self._stream.seek(self._read_to)
        raw = self._stream.read(min(size, self._limit - self._read_to))
        self._read_to += len(raw)
        self._buffer += raw if self._decoder is None else self._transcode(raw, self._decoder)
        return bool(raw) and self._read_to < self._limit and self._bad_byte is None

    def _transcode(self, raw: bytes, decoder: codecs.IncrementalDecoder) -> bytes:
        try:
            return decoder.decode(raw).encode()
        except UnicodeDecodeError as error:
            # It counts only if this XML text reaches that far: the next may declare another encoding.
            detail = f"Byte 0x{error.object[error.start]:02X} is not valid {self.encoding}"
            offset = self._read_to - len(error.object) + error.start
            self._bad_byte = Undecodable(Reason.BAD_ENCODING, detail, offset=offset)
            return error.object[: error.start].decode(self.encoding).encode()


def _first_of(signs: tuple[bytes, ...], buffer: bytes, start: int) -> int:
    stop = start + 2 * READ_BYTES
    for sign in signs:
        # Looking for one byte is many times faster than for several, and often settles it.
        if buffer.find(sign[1:2], start, stop) >= 0 and (found := buffer.find(sign, start, stop)) >= 0:
            stop = found
    return stop


def _close(opened: list[tuple[bytes, int]], name: bytes) -> int | None:
    """Where the element began. Others left open inside it go too, so that a damaged text still finds its end."""
    if opened and opened[-1][0] == name:
        return opened.pop()[1]
    for depth in reversed(range(len(opened))):
        if opened[depth][0] == name:
            start = opened[depth][1]
            del opened[depth:]
            return start
    return None


def too_deep(offset: int | None = None) -> Undecodable:
    return Undecodable(Reason.LIMIT_EXCEEDED, f"The XML is nested over {limits.XML_DEPTH} deep", offset=offset)


def too_many_parts(offset: int | None = None) -> Undecodable:
    detail = f"A batch or another element has over {limits.ENTRY_PARTS:,} parts"
    return Undecodable(Reason.LIMIT_EXCEEDED, detail, offset=offset)


def too_large(offset: int | None = None) -> Undecodable:
    detail = f"Over {limits.ENTRY_BYTES // limits.MIB} MiB of XML, or {limits.ENTRY_TAGS:,} tags, would be held at once"
    return Undecodable(Reason.LIMIT_EXCEEDED, detail, offset=offset)
