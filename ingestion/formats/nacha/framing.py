"""Cuts a stream into records of 94 characters, whatever ends its lines and however it is encoded."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, count, repeat
from typing import BinaryIO

from ingestion.formats import limits
from ingestion.formats.positional import decode_view, view
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.text import chunks

RECORD_WIDTH = 94

# Offset and length in the file, the text padded or cut to 94, and what was wrong with its framing or encoding.
# A plain tuple, as there is one for every record of files that reach gigabytes.
Line = tuple[int, int, str, Undecodable | None]

# Beside blanks, transfers pad with NUL and end with the DOS end-of-file mark.
_PADDING = " \t\0\x1a"
_FILE_HEADER = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*(1[0-9]{2}[^\r\n]{20}[0-9]{6}[^\r\n]*)")
_SECOND_RECORD = re.compile(r".{94,140}?(?:5[0-9]{3}|9[0-9]{54})")
_WHOLE_LINE = re.compile(r"[^\r\n]+")
_RUN_OF_BYTES = re.compile(r"[^\r\n]{1,94}")
_RUN_OF_UTF8 = re.compile(r"(?:[^\r\n][\x80-\xbf]{0,3}){1,94}")
# Only the file header, addenda and the file control can end in blanks, which may have been trimmed.
_MAY_BE_SHORT = "179"


class Framing:
    """Finds the first file header, after any BOM or bank's own header lines, and how records are separated."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        prefix = next(chunks(stream, 0, limits.PREFIX_BYTES), b"")
        mark = len(codecs.BOM_UTF8) if prefix.startswith(codecs.BOM_UTF8) else 0
        for self.ebcdic in (False, True):
            if header := _FILE_HEADER.search(view(prefix[mark:], ebcdic=self.ebcdic)):
                break
        else:
            reason = Reason.TRUNCATED if len(prefix) < RECORD_WIDTH else Reason.MISSING_FIELD
            raise Undecodable(reason, "The file does not start with a whole NACHA file header", offset=0)
        self.start = mark + header.start(1)
        self.header = header[1]
        self._unbroken = _SECOND_RECORD.match(self.header) is not None

    def lines(self, encoding: str) -> Iterator[Line]:
        pattern = _WHOLE_LINE
        if self._unbroken:
            pattern = _RUN_OF_UTF8 if encoding == "utf-8" and not self._counts_bytes() else _RUN_OF_BYTES
        return chain.from_iterable(self._lines(offset, text, pattern, encoding) for offset, text in self._cut(pattern))

    def _counts_bytes(self) -> bool:
        """With no line ends, a UTF-8 writer counted bytes if every 94th byte is a record type."""
        if all(map(bytes.isascii, chunks(self._stream, self.start))):
            return True
        records = (record for _, text in self._cut(_RUN_OF_BYTES) for record in _RUN_OF_BYTES.findall(text))
        return all(record[0] in "156789" or not record.strip(_PADDING) for record in records)

    def _cut(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """Stretches of the view that hold whole records only."""
        offset, rest = self.start, ""
        for chunk in chunks(self._stream, self.start):
            text = rest + view(chunk, ebcdic=self.ebcdic)
            end = max(text.rfind("\n"), text.rfind("\r")) + 1
            if pattern is not _WHOLE_LINE:
                end = max((record.start() for record in pattern.finditer(text, end)), default=end)
            yield offset, text[:end]
            offset, rest = offset + end, text[end:]
            if len(rest) > limits.LINE_BYTES:
                detail = f"A line is longer than {limits.LINE_BYTES} bytes"
                raise Undecodable(Reason.LIMIT_EXCEEDED, detail, offset=offset)
        yield offset, rest

    def _lines(self, offset: int, text: str, pattern: re.Pattern[str], encoding: str) -> Iterator[Line]:
        if not self.ebcdic and (step := _regular_step(text, unbroken=self._unbroken)):
            records = [text[at : at + RECORD_WIDTH] for at in range(0, len(text), step)]
            return zip(count(offset, step), repeat(RECORD_WIDTH), records, repeat(None))
        found = (record for record in pattern.finditer(text) if record[0].strip(_PADDING))
        return (self._line(offset + record.start(), record[0], encoding) for record in found)

    def _line(self, offset: int, piece: str, encoding: str) -> Line:
        text, fault = piece.rstrip(_PADDING), None
        try:
            if self.ebcdic or not text.isascii():
                # A file header may end in blanks, which count when telling bytes from characters.
                whole = piece if text[0] == "1" else text
                text = decode_view(whole, encoding, ebcdic=self.ebcdic, width=RECORD_WIDTH, offset=offset)
                text = text.rstrip(_PADDING)
        except Undecodable as error:
            fault = error
        if not fault and len(text) != RECORD_WIDTH and (len(text) > RECORD_WIDTH or text[:1] not in _MAY_BE_SHORT):
            detail = f"The record is {len(text)} characters long, not {RECORD_WIDTH}"
            fault = Undecodable(Reason.RECORD_LENGTH, detail, offset=offset, length=len(piece))
        return offset, len(piece), text[:RECORD_WIDTH].ljust(RECORD_WIDTH), fault


def _regular_step(text: str, *, unbroken: bool) -> int:
    """In the usual case, ASCII records that are all whole and end alike, the distance from one to the next. Else 0."""
    after = text[RECORD_WIDTH : RECORD_WIDTH + 2]
    ending = after.removesuffix(after.lstrip("\r\n"))
    step = RECORD_WIDTH + len(ending)
    records, rest = divmod(len(text), step)
    regular = (
        (ending or unbroken)
        and not rest
        and text.isascii()
        and text[::step].isdigit()
        and text.count("\r") + text.count("\n") == records * len(ending)
        and all(text[RECORD_WIDTH + n :: step] == mark * records for n, mark in enumerate(ending))
    )
    return step if regular else 0
