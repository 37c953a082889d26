"""The messages in one XML text: each Document, whatever wraps it, and each DataPDU that holds none.

A message is accepted only once the next one has begun or the root has closed, so a cut-off wrapper or
DataPDU refuses its last message. Together the messages cover every byte of the text.
"""

import hashlib
import re
from base64 import b64decode
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from banks.profile import Profile
from ingestion.formats import limits
from ingestion.formats.fields import Warnings, rejection
from ingestion.formats.iso20022.document import HANDLED_TYPES, Document, version_of
from ingestion.formats.iso20022.envelope import (
    Envelope,
    first_named,
    is_report,
    read_envelope,
    read_receipt,
    subject_of,
)
from ingestion.formats.iso20022.notes import unread
from ingestion.formats.iso20022.parser import Landmark, Parser
from ingestion.formats.iso20022.scanner import Piece, Scanner
from ingestion.formats.iso20022.tree import Element, canonical, inside, name_of, qualifier_of
from ingestion.formats.iso20022.values import SOURCE_FORMAT, Values
from ingestion.formats.mt import decode_block4
from ingestion.formats.options import Options
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.records import Record, make_message

_MONEY = ("Ntry", "CdtTrfTxInf", "TxInf")
# A message up to this size yields nothing before it is accepted.
_HELD_BYTES = 128 * 1024
_UETR = re.compile(r"\{121:([0-9a-fA-F-]{36})\}")


@dataclass(slots=True)
class Draft:
    """A message, as far as it is known."""

    offset: int
    version: str = ""
    envelope: Envelope = field(default_factory=Envelope)
    encoding: str = ""
    profile_id: int | None = None
    content_hash: str = ""
    handled: bool = True
    # Decodes the MT message that a DataPDU carries, given its byte range.
    mt: Callable[..., Iterator[Record]] | None = None
    # Those not yet yielded.
    records: list[Record] = field(default_factory=list)
    warnings: Warnings = field(default_factory=Warnings)
    error: Undecodable | None = None
    # Set once its own XML has closed.
    end: int | None = None

    def close(self, stream: BinaryIO, end: int) -> Iterator[Record]:
        if self.mt is not None and self.error is None:
            yield from self.mt(offset=self.offset, length=end - self.offset)
            return
        place: dict[str, Any] = {
            "source_format": SOURCE_FORMAT,
            "format_version": self.version,
            "offset": self.offset,
            "length": end - self.offset,
        }
        if self.error:
            yield rejection(self.error, stream, **place)
        else:
            yield from self.records
            yield from self.warnings.records(**place)
        envelope = self.envelope
        yield make_message(
            {
                **place,
                "content_hash": "" if self.error else self.content_hash,
                "sender": envelope.sender,
                "receiver": envelope.receiver,
                "reference": envelope.reference,
                "possible_duplicate": envelope.possible_duplicate,
                "test": envelope.test,
                "handled": self.handled,
                "encoding": self.encoding,
                "profile_id": self.profile_id,
            }
        )


class Messages:
    """The first message starts at `offset`. The last ends with the frame, or with the XML where there is none."""

    def __init__(
        self,
        stream: BinaryIO,
        scanner: Scanner,
        options: Options,
        *,
        offset: int,
        frame_end: int | None = None,
        app_header: Element | None = None,
    ) -> None:
        self._stream, self._scanner, self._options = stream, scanner, options
        self._frame_end, self._app_header = frame_end, app_header
        self._draft = Draft(offset, encoding=scanner.encoding)
        self._document: Document | None = None
        # The DataPDU that the latest Document stood in.
        self._served: Element | None = None

    def records(self, pieces: Iterator[Piece]) -> Iterator[Record]:
        parser = None
        try:
            for piece in pieces:
                parser = parser or Parser(self._scanner.root)
                if not self._took_run(piece):
                    yield from self._take(parser.feed(piece), parser)
                if self._document and piece.spans[-1][0] - self._draft.offset > _HELD_BYTES and not self._draft.error:
                    yield from self._draft.records
                    self._draft.records = []
            if parser:
                parser.close()
            if self._frame_end is not None and self._scanner.next < self._frame_end:
                detail = "The frame goes on after its XML has ended"
                raise Undecodable(Reason.BAD_FRAME, detail, offset=self._scanner.next)
        except Undecodable as error:
            self._draft.error = error
            # Finds where the damaged text ends, so that the rest of the file goes on.
            with suppress(Undecodable):
                deque(pieces, maxlen=0)
            if self._draft.profile_id is None:
                self._stream.seek(start := self._draft.offset)
                size = max((self._frame_end or self._scanner.end) - start, 0)
                head = self._stream.read(min(size, limits.PREFIX_BYTES))
                self._draft.profile_id = self._options.profile_for(*first_named(head)).id
        yield from self._draft.close(self._stream, self._frame_end or self._scanner.end)

    def _took_run(self, piece: Piece) -> bool:
        draft = self._draft
        if self._document is None or draft.error:
            return False
        try:
            records = self._document.read_run(piece)
        except Undecodable as error:
            draft.error = error
            return True
        draft.records += records or ()
        return records is not None

    def _take(self, landmarks: list[Landmark], parser: Parser) -> Iterator[Record]:
        last, (offset, length, _) = landmarks[-1]
        if self._document is None and last is not self._served and (element := _document_around(last)) is not None:
            yield from self._begin()
            self._open(element, parser)
        if self._document is not None:
            self._read(self._document, landmarks, parser)
            return
        if last is self._served and len(landmarks) == 1 and last.getparent() is None:
            # The usual end: the DataPDU around the Document that was just read.
            self._draft.end = offset + length
            return
        name, pdu = name_of(last), inside(last, "DataPDU")
        if pdu is not None and is_report(subject_of(pdu)):
            return
        if name == "DataPDU" and is_report(subject_of(last)):
            landmarks = []
        for element, _ in landmarks:
            # Money must not go unread only because its Document is misnamed.
            if name_of(element) in _MONEY:
                yield from self._begin()
                detail = f"This {name_of(element)} stands outside any ISO 20022 Document"
                raise parser.point_at(element, Undecodable(Reason.SCHEMA_VIOLATION, detail))
        if pdu is not None:
            return
        if name == "DataPDU" and last is not self._served:
            yield from self._begin()
            self._read_pdu(last, offset, length)
        elif name == "Document" and last.find(".//{*}Document") is None:
            yield from self._begin()
            self._keep_unread(last, name_of(last[0])[:35] if len(last) else name, offset, length)
        elif last.getparent() is None and self._draft.end is None:
            raise Undecodable(Reason.UNKNOWN_FORMAT, f"The XML <{name[:70]}> holds no Document or DataPDU")
        elif name != "DataPDU":
            return
        self._draft.end = offset + length
        _discard(last, parser)

    def _begin(self) -> Iterable[Record]:
        """Accepts the message before this one."""
        before = self._draft
        if before.end is None:
            return ()
        self._draft = Draft(before.end, encoding=before.encoding)
        return before.close(self._stream, before.end)

    def _open(self, element: Element, parser: Parser) -> None:
        self._served = pdu = inside(element, "DataPDU")
        header = _app_header_before(element) if self._app_header is None else self._app_header
        envelope = read_envelope(None if pdu is None else subject_of(pdu), header)
        self._document = document = Document(element, envelope, parser, self._options)
        draft = self._draft
        draft.version, draft.envelope, draft.warnings = document.version, envelope, document.warnings
        draft.handled, draft.profile_id = document.handled, document.profile.id

    def _read(self, document: Document, landmarks: list[Landmark], parser: Parser) -> None:
        draft = self._draft
        last, (offset, length, _) = landmarks[-1]
        if draft.error is None:
            try:
                draft.records += document.read(landmarks)
            except Undecodable as error:
                draft.error = error
        if last is document.element:
            draft.content_hash, draft.end, self._document = document.content_hash, offset + length, None
        if draft.error or draft.end is not None:
            _discard(last, parser)

    def _read_pdu(self, pdu: Element, offset: int, length: int) -> None:
        draft, subject = self._draft, subject_of(pdu)
        if subject is None:
            draft.error = Undecodable(Reason.MISSING_FIELD, "The DataPDU holds neither a Message nor a report")
        elif is_report(subject):
            receipt = read_receipt(subject, offset=offset, length=length)
            draft.records.append(receipt)
            draft.version, draft.envelope = receipt.format_version, Envelope(reference=receipt.reference)
            draft.content_hash = _hash(subject)
        else:
            draft.envelope = envelope = read_envelope(subject, None)
            body = next(chain(pdu.iterchildren("{*}Body"), subject.iterchildren("{*}MessageText")), None)
            if body is None or not (len(body) or (body.text or "").strip()):
                draft.error = Undecodable(Reason.MISSING_FIELD, "The DataPDU has no body")
            elif envelope.carries_mt:
                self._read_mt(body, envelope)
            elif envelope.message_type[:8] in HANDLED_TYPES:
                detail = f"The DataPDU announces {envelope.message_type}, but holds no such Document"
                draft.error = Undecodable(Reason.MISSING_FIELD, detail)
            else:
                self._keep_unread(body, envelope.message_type or "DataPDU", offset, length)

    def _read_mt(self, body: Element, envelope: Envelope) -> None:
        try:
            block4 = b64decode("".join("".join(body.xpath(".//text()")).split()), validate=True)
        except ValueError:
            self._draft.error = Undecodable(Reason.INVALID_FIELD, "The DataPDU's MT body is not base64")
            return
        uetr = _UETR.search(envelope.fin_header)
        self._draft.mt = partial(
            decode_block4,
            block4,
            self._options,
            message_type=envelope.message_type,
            sender=envelope.sender,
            receiver=envelope.receiver,
            uetr=uetr[1].lower() if uetr else "",
            possible_duplicate=envelope.possible_duplicate,
            test=envelope.test,
        )

    def _keep_unread(self, content: Element, message_type: str, offset: int, length: int) -> None:
        draft = self._draft
        draft.records.append(unread(content, Values(Profile(), draft.warnings), message_type, offset, length))
        draft.version, draft.handled, draft.content_hash = message_type, False, _hash(content)
        draft.warnings.add("UNHANDLED_TYPE", f"{message_type} messages are kept, but not read")


def read_lone_header(scanner: Scanner) -> Element:
    """An AppHdr that is an XML text of its own."""
    parser = Parser(b"AppHdr")
    header, _ = deque(chain.from_iterable(map(parser.feed, scanner.pieces())), maxlen=1)[0]
    return header


def _document_around(element: Element) -> Element | None:
    """The outermost real Document: another may wrap it, or lie in its supplementary data. None inside a report."""
    found = None
    for step in (element, *element.iterancestors()):
        name = name_of(step)
        if name == "Document" and version_of(step):
            found = step
        elif name == "DataPDU":
            subject = subject_of(step)
            if subject is None or is_report(subject):
                found = None
    return found


def _app_header_before(document: Element) -> Element | None:
    header = document.getprevious()
    if header is not None and name_of(header) == "AppHdr":
        return header
    header = None
    for element in document.getroottree().iter("{*}AppHdr", "{*}Document"):
        if element is document:
            break
        if name_of(element) == "AppHdr":
            header = element
    return header


def _discard(element: Element, parser: Parser) -> None:
    """Frees a closed element's content and all before it, but for the header of a DataPDU that is still open."""
    if parser.parsed_whole or element.getparent() is None:
        return
    element.clear(keep_tail=True)
    for parent in element.iterancestors():
        if name_of(parent) not in ("DataPDU", "Message") or inside(element, "DataPDU") is None:
            del parent[: parent.index(element)]
        element = parent
    parser.release()


def _hash(element: Element) -> str:
    return hashlib.sha256(canonical(element, qualifier_of(element)[1:-1].encode())).hexdigest()
