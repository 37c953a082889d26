"""A long statement is mostly runs of plain entries, which are quicker to parse in one go than into the growing tree.

Each run is parsed inside a copy of the Document so far, so it is validated in its place. The copy has no namespace,
which makes tags quicker to validate and to read. A run that names a namespace or has any fault is declined, and the
growing tree then takes it.
"""

from lxml import etree

from ingestion.formats.iso20022.parser import WHOLE_PARSER
from ingestion.formats.iso20022.scanner import Piece
from ingestion.formats.iso20022.schemas import Schema
from ingestion.formats.iso20022.tree import Element, canonical


class Runs:
    """Parses the runs that follow the entry at which a valid Document's tree stops."""

    def __init__(self, document: Element, schema: Schema) -> None:
        self._schema, statement = schema, document[-1][-1]
        self._earlier = len(statement)
        # A run's tags must stand for the schema's own, and its blanks must be dropped as in the copy.
        usual = statement.nsmap.get(None) == schema.namespace and not statement.xpath("ancestor::*/@xml:space")
        self._possible = usual and schema.is_packaged
        xml = canonical(document, schema.namespace.encode())
        # A run goes before the last three end tags: the statement's, the message's and the Document's.
        self._head = xml.rsplit(b"</", 3)[0]
        self._end_tags = xml[len(self._head) :]

    def parse(self, piece: Piece) -> Element | None:
        """A copy of their statement that holds this piece's entries and nothing else."""
        # The head is parsed again with each run, which pays only if the run is much longer.
        if not self._possible or len(piece.xml) < 2 * len(self._head) or b"xmlns" in piece.xml:
            return None
        try:
            document = etree.fromstring(b"".join((self._head, piece.xml, self._end_tags)), WHOLE_PARSER)
        except etree.XMLSyntaxError:
            return None
        if not self._schema.accepts_without_namespace(document):
            return None
        statement = document[-1][-1]
        del statement[: self._earlier]
        entries = [entry for entry in statement.iterchildren("Ntry") if not entry.tail]
        return statement if len(entries) == len(statement) == len(piece.spans) and not statement.text else None


def canonical_entries(statement: Element) -> bytes:
    """The `canonical` form of each entry of a run, one after another."""
    xml = etree.tostring(statement, encoding=str, with_tail=False).encode()
    return xml[xml.index(b">") + 1 : xml.rindex(b"<")]
