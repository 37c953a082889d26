"""Grows one tree from the scanner's pieces. Readers prune what they have finished with, so memory stays flat."""

from functools import cached_property
from typing import Any, TypeAlias

from lxml import etree

from ingestion.formats import limits
from ingestion.formats.iso20022.scanner import LANDMARKS, READ_BYTES, Piece, Span, too_deep, too_large, too_many_parts
from ingestion.formats.iso20022.tree import Element, path_of
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.text import to_text

# A closed element, and where it lies in the file.
Landmark: TypeAlias = tuple[Element, Span]

# libxml2 refuses to look ahead by more than 10 MB.
_FEED_BYTES = limits.MIB
LANDMARK_TAGS = tuple("{*}" + name.decode() for name in LANDMARKS)
PARSING: dict[str, Any] = {
    "encoding": "utf-8",
    "remove_blank_text": True,
    "remove_comments": True,
    "remove_pis": True,
    "collect_ids": False,
    # With False, lxml overlooks some fatal errors. No DOCTYPE gets as far as a parser.
    "resolve_entities": "internal",
}
# lxml lets one thread at a time use it.
WHOLE_PARSER = etree.XMLParser(**PARSING)
# Few elements lie as deep as the first steps go, so the rest are seldom taken.
is_too_deep = etree.XPath(f"boolean({'/*' * 16}[.{'/*' * (limits.XML_DEPTH + 1 - 16)}])", regexp=False)
_is_wide = etree.XPath("boolean(/descendant::*/*[1000])")
_is_too_wide = etree.XPath(f"boolean(/descendant::*/*[{limits.ENTRY_PARTS + 1}])")
_LIBXML2_LIMITS = ("Excessive depth", "XML_PARSE_HUGE", "too long", "too big", "Huge input")


class Parser:
    def __init__(self, root_name: bytes) -> None:
        self._root_name, self.parsed_whole = root_name, False
        self._pieces: list[Piece] = []
        self._held = self._tags = 0
        self._held_much = False

    @cached_property
    def _parser(self) -> etree.XMLPullParser:
        root = () if self._root_name in LANDMARKS else ("{*}" + _printable(self._root_name),)
        return etree.XMLPullParser(events=("end",), tag=(*LANDMARK_TAGS, *root), **PARSING)

    def feed(self, piece: Piece) -> list[Landmark]:
        self._pieces.append(piece)
        self.parsed_whole = piece.elements is not None
        if piece.elements is not None:
            return list(zip(piece.elements, piece.spans, strict=True))
        self._held += len(piece.xml)
        self._held_much = self._held_much or self._held > 2 * READ_BYTES
        # Each element costs far more memory than its bytes. Only a large piece can hold enough of them to matter.
        if self._held > limits.ENTRY_TAGS:
            self._tags += piece.tags
        if self._held > limits.ENTRY_BYTES or self._tags > limits.ENTRY_TAGS:
            raise too_large(piece.offset)
        try:
            for start in range(0, len(piece.xml), _FEED_BYTES):
                self._parser.feed(piece.xml[start : start + _FEED_BYTES])
        except etree.XMLSyntaxError as error:
            raise _malformed(piece, error.msg, *error.position) from None
        # An undeclared prefix is logged, but raises nothing until the very end.
        for logged in self._parser.feed_error_log.filter_from_errors():
            raise _malformed(piece, logged.message, logged.line, logged.column)
        elements = [element for _, element in self._parser.read_events()]
        if len(elements) != len(piece.spans):
            raise _malformed(piece, "its tags do not pair up", piece.line, 1)
        if len(piece.xml) > limits.ENTRY_PARTS * len("<a/>") and _is_too_wide(elements[-1]):
            raise too_many_parts(piece.offset)
        # The schema bounds the depth of plain entries, and the Document checks those that no schema has passed.
        if not all(plain for _, _, plain in piece.spans):
            self.check_depth(elements[-1])
        return list(zip(elements, piece.spans, strict=True))

    def is_run(self, piece: Piece) -> bool:
        """Whether it closes only plain entries, and neither it nor the tree is large enough to come near a limit."""
        return not self._held_much and len(piece.xml) <= 2 * READ_BYTES and all(plain for _, _, plain in piece.spans)

    def skip(self, piece: Piece) -> None:
        """For a piece that was parsed elsewhere. A comment stands in, so later faults keep their line and column."""
        self._pieces.append(piece)
        _, line_end, last_line = piece.xml.rpartition(b"\n")
        blanks = len(last_line.decode()) - len("-->" if line_end else "<!---->")
        self._parser.feed(b"<!--%b%b-->" % (b"\n" * piece.xml.count(b"\n"), b" " * blanks))

    def check_depth(self, element: Element) -> None:
        if is_too_deep(element):
            raise too_deep(self._pieces[-1].offset)

    def has_wide(self, element: Element) -> bool:
        """Whether an element in this tree has a thousand children. Usual pieces are too small to be worth a look."""
        return self._held_much and bool(_is_wide(element))

    def close(self) -> None:
        if self.parsed_whole:
            return
        try:
            self._parser.close()
        except etree.XMLSyntaxError as error:
            raise Undecodable(Reason.MALFORMED_XML, f"The XML is not well-formed: {error.msg}") from None

    def release(self) -> None:
        """All that was fed has been read and pruned."""
        self._pieces, self._held, self._tags = [], 0, 0

    def point_at(self, element: Element, error: Undecodable) -> Undecodable:
        """Gives the error the path, line and offset of the element's start tag."""
        error.path = path_of(element)
        # Pruning takes from the front, so the tags that we still hold are those of the tree's last elements.
        later = int(element.xpath("count(descendant::* | following::*)"))
        for piece in reversed(self._pieces):
            tags = piece.start_tags()
            if later < len(tags):
                tag = tags[-1 - later]
                error.offset, error.line = piece.place(tag.start())
                error.length = piece.place(tag.end() if len(element) else _end_of_leaf(piece, tag.end()))[0]
                error.length -= error.offset
                return error
            later -= len(tags)
        # It began in a piece that is gone.
        error.offset, error.line = self._pieces[0].place(0)
        return error


def _printable(name: bytes) -> str:
    """lxml refuses to look for a tag that cannot be one. The parser will refuse the XML instead."""
    return "".join(c for c in name.decode(errors="ignore") if c.isprintable() and c not in "{}") or "_"


def _end_of_leaf(piece: Piece, index: int) -> int:
    return index if piece.xml[index - 2 : index] == b"/>" else piece.xml.find(b">", index) + 1 or index


def _malformed(piece: Piece, message: str, line: int, column: int) -> Undecodable:
    try:
        to_text(piece.xml, "utf-8", offset=piece.offset)
    except Undecodable as error:
        error.line = line
        return error
    reason = Reason.LIMIT_EXCEEDED if any(sign in message for sign in _LIBXML2_LIMITS) else Reason.MALFORMED_XML
    offset, _ = piece.place(piece.index_of(line, column))
    return Undecodable(reason, f"The XML is not well-formed: {message}", offset=offset, line=line)
