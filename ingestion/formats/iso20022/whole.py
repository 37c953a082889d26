"""The usual message is small, and is quicker to parse in one go than piece by piece.

This gives the pieces that the scanner would, with their elements parsed already. It declines anything out of the
ordinary, faults included, and the scanner then reads that from the start.
"""

from lxml import etree

from ingestion.formats.iso20022.parser import LANDMARK_TAGS, WHOLE_PARSER, is_too_deep
from ingestion.formats.iso20022.scanner import LANDMARK, READ_BYTES, Piece, Span
from ingestion.formats.iso20022.tree import Element, name_of

MOST_BYTES = READ_BYTES


def parse_whole(xml: bytes, offset: int) -> list[Piece] | None:
    """For UTF-8 that holds one Document, alone or at the end of a DataPDU. `offset` is where it lies in its file."""
    # A comment, CDATA or an instruction may hide or fake a tag, and a DOCTYPE must never reach the parser.
    if len(xml) > MOST_BYTES or (b"!" in xml and b"<!" in xml) or xml.find(b"<?", 1, xml.rfind(b"?") + 1) >= 0:
        return None
    try:
        root = etree.fromstring(xml, WHOLE_PARSER)
    except etree.XMLSyntaxError:
        return None
    elements = list(root.iter(LANDMARK_TAGS))
    names = [name_of(element) for element in elements]
    depth = int(names[:1] == ["DataPDU"])
    ordinary = names[depth : depth + 1] == ["Document"] and {"Document", "DataPDU"}.isdisjoint(names[depth + 1 :])
    if not ordinary or elements[0] is not root or is_too_deep(root):
        return None
    closed, spans = _spans(xml, offset, elements, set(names))
    inner = len(closed) - depth
    rest = xml[spans[inner - 1][0] + spans[inner - 1][1] - offset :]
    if closed[inner - 1] is not elements[depth] or rest.count(b"<") != rest.count(b"</"):
        return None
    lots = (slice(inner), slice(inner, None))[: depth + 1]
    return [Piece(xml, "utf-8", offset, 1, spans[lot], closed[lot]) for lot in lots]


def _spans(xml: bytes, offset: int, elements: list[Element], names: set[str]) -> tuple[list[Element], list[Span]]:
    """The landmarks in the order that they close, and where each lies. `elements` has them as they open."""
    starts = set()
    for name in map(str.encode, names):
        found = len(xml)
        while (found := xml.rfind(name, 0, found)) >= 0:
            starts.add(xml.rfind(b"<", 0, found))
    opening, opened, closed, spans = iter(elements), [], [], []
    for tag in filter(None, [LANDMARK.match(xml, start) for start in sorted(starts)]):
        if tag[2] and not tag[1]:
            opened.append((next(opening), tag.start()))
        if tag[2] and (tag[1] or tag[0].endswith(b"/>")):
            element, start = opened.pop()
            closed.append(element)
            spans.append((offset + start, tag.end() - start, False))
    return closed, spans
