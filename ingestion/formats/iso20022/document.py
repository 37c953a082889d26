"""One ISO 20022 Document, validated, read and hashed a few hundred entries at a time.

After each entry the growing tree is a complete document in its own right, so it is validated as it stands,
and then all but the last entry are pruned. Any fault refuses the whole Document.
"""

import hashlib
import re

from lxml import etree

from banks.profile import Tolerance
from ingestion.formats import limits
from ingestion.formats.fields import Warnings, check_version
from ingestion.formats.iso20022 import schemas
from ingestion.formats.iso20022.envelope import Envelope
from ingestion.formats.iso20022.investigations import RecallReader, ResolutionReader
from ingestion.formats.iso20022.notes import AnswerReader, QueryReader, StatusReader, UnreadReader
from ingestion.formats.iso20022.parser import Landmark, Parser
from ingestion.formats.iso20022.payments import InitiationReader, ReturnReader, TransferReader
from ingestion.formats.iso20022.reader import Context, Reader
from ingestion.formats.iso20022.runs import Runs, canonical_entries
from ingestion.formats.iso20022.scanner import Piece
from ingestion.formats.iso20022.statements import OWNER, NotificationReader, ReportReader, StatementReader
from ingestion.formats.iso20022.tree import REPEAT, Element, Layout, canonical, inside, name_of, path_of, qualifier_of
from ingestion.formats.iso20022.values import bic
from ingestion.formats.options import Options
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.records import Record

# Message type -> the child of its Document, and its reader.
HANDLED_TYPES: dict[str, tuple[str, type[Reader]]] = {
    "camt.052": ("BkToCstmrAcctRpt", ReportReader),
    "camt.053": ("BkToCstmrStmt", StatementReader),
    "camt.054": ("BkToCstmrDbtCdtNtfctn", NotificationReader),
    "pain.001": ("CstmrCdtTrfInitn", InitiationReader),
    "pacs.008": ("FIToFICstmrCdtTrf", TransferReader),
    "pacs.004": ("PmtRtr", ReturnReader),
    "camt.055": ("CstmrPmtCxlReq", RecallReader),
    "camt.056": ("FIToFIPmtCxlReq", RecallReader),
    "camt.029": ("RsltnOfInvstgtn", ResolutionReader),
    "camt.110": ("InvstgtnReq", QueryReader),
    "camt.111": ("InvstgtnRspn", AnswerReader),
    "pacs.002": ("FIToFIPmtStsRpt", StatusReader),
    "pain.002": ("CstmrPmtStsRpt", StatusReader),
}
_TYPE_OF_BODY = {body: message_type for message_type, (body, _) in HANDLED_TYPES.items()}
_MESSAGE_ID = Layout(id="GrpHdr/MsgId Assgnmt/Id")
_MONEY = ("Amt", "Ccy", "CdtDbtInd", "RvslInd", "CtrlSum")
_FEBRUARY_30 = re.compile(r"[0-9]{4}-02-(?:29|30)")
_DUPLICATE_FLAG = "CpyDplctInd"
# What surrounds the entries is validated again with each lot of them.
_SURROUNDING_ELEMENTS = 20_000
_COUNT_ELEMENTS = etree.XPath("count(descendant::*)", regexp=False)


def version_of(document: Element) -> str:
    """From the namespace; else the type alone, from the child's name; "" where it is only a wrapper, or foreign."""
    child = name_of(document[0]) if len(document) else ""
    if child in ("AppHdr", "Document"):
        return ""
    return schemas.version_in(qualifier_of(document)) or _TYPE_OF_BODY.get(child.removesuffix("V01"), "")


def _is_undated_balance(violation: schemas.Violation) -> bool:
    """The balance's own reader decides on this, by the tolerance undated_balances."""
    element = violation.element
    balance = element if name_of(element) == "Bal" else inside(element, "Bal")
    if balance is None or (element is not balance and name_of(element) != "Dt"):
        return False
    return not any(text.strip() for text in balance.xpath("*[local-name()='Dt']//text()"))


class Document:
    def __init__(self, element: Element, envelope: Envelope, parser: Parser, options: Options) -> None:
        self.element, self.envelope, self.version = element, envelope, version_of(element)
        self.handled = self.version[:8] in HANDLED_TYPES
        self.warnings = Warnings()
        self._parser, self._options = parser, options
        self._qualifier = qualifier_of(element)
        self._namespace = self._qualifier[1:-1].encode()
        self._body = element[0] if len(element) else element
        self._body_name, reader = HANDLED_TYPES.get(self.version[:8], ("", UnreadReader))
        self._item_tag = reader.item and self._qualifier + reader.item
        self._group_tag = reader.group and self._qualifier + reader.group

        owner = next(self._body.iterchildren(self._group_tag), None) if self._group_tag else None
        named = {} if owner is None else OWNER.read(owner, self._qualifier)
        envelope.sender = envelope.sender or bic(named.get("bank"))
        message_id = _MESSAGE_ID.read(self._body, self._qualifier).get("id", "").partition(REPEAT)[0]
        self.profile = options.profile_for(envelope.sender, named.get("account", "").strip())
        context = Context(self.version, self._qualifier, envelope.sender, options, self.profile, self.warnings)
        self._reader = reader(self._body, context)
        envelope.reference = self._reader.values.text(message_id) or envelope.reference

        self._hash = hashlib.sha256(self.version.encode())
        self._schema: schemas.Schema | None = None
        self._started = False
        self._waiting: list[Landmark] = []
        # The element whose items are being read.
        self._group = None if self._group_tag else self._body
        self._read_items: list[Element] = []
        self._read_groups: list[Element] = []
        # The entry at which the tree stops, while the tree is valid.
        self._valid_to: Element | None = None
        self._runs: Runs | None = None

    @property
    def content_hash(self) -> str:
        """Covers the version and every element, attribute and text, but for CpyDplctInd."""
        return self._hash.hexdigest()

    def read(self, landmarks: list[Landmark]) -> list[Record]:
        """Takes the landmarks that the latest piece closed. Waits while the tree stops inside an entry."""
        self._waiting += landmarks
        last = landmarks[-1][0]
        whole = last is self.element
        if not (whole or self._is_item(last) or self._is_group(last)):
            return []
        if not self._started:
            self._start()
        valid = self._validate()
        records = self._records(valid=valid)
        self._runs = None
        self._valid_to = last if valid and self._group_tag and self._is_item(last) else None
        if whole:
            records += self._close()
        self._waiting = []
        if not whole:
            self._prune()
        self._parser.release()
        return records

    def read_run(self, piece: Piece) -> list[Record] | None:
        """Takes a piece of plain entries without growing the tree. None where the parser must be fed it as usual."""
        if self._waiting or self._valid_to is None or self._schema is None or not self._parser.is_run(piece):
            return None
        self._runs = self._runs or Runs(self.element, self._schema)
        if (statement := self._runs.parse(piece)) is None:
            return None
        self._parser.skip(piece)
        self._hash.update(canonical_entries(statement))
        reader, records = self._reader, []
        fields = [reader.layout.read(entry, "") for entry in statement]
        try:
            for found, (offset, length, _) in zip(fields, piece.spans, strict=True):
                records.append(reader.read_item(found, offset, length))
        except Undecodable as error:
            self._parser.point_at(statement[len(records)], error).path = path_of(self._valid_to)
            raise
        self._parser.release()
        return records

    def _start(self) -> None:
        self._started = True
        if not self.handled:
            self.warnings.add("UNHANDLED_TYPE", f"{self.version} messages are kept, but not read")
        if not self._reader.strict:
            return
        check_version(self.version, self.profile)
        namespace = self._namespace.decode()
        if schemas.version_in(namespace):
            self._schema = schemas.find(self.version, folder=self._options.schema_folder, sender=self.envelope.sender)
            if self._schema is None:
                self._tolerate(Reason.UNKNOWN_VERSION, f"No schema is installed for {self.version}")
            elif self._schema.namespace != namespace:
                self._schema = None
                self._tolerate(Reason.UNKNOWN_VERSION, f"No schema is installed for the namespace {namespace}")
        else:
            self._tolerate(Reason.MISSING_NAMESPACE, "The Document has no ISO 20022 namespace")
        if self._body.tag not in (self._qualifier + self._body_name, f"{self._qualifier}{self._body_name}V01"):
            raise self._refusal(Reason.SCHEMA_VIOLATION, f"{self.version} needs {self._body_name}", self._body)

    def _tolerate(self, reason: Reason, detail: str) -> None:
        if Tolerance[reason.name] not in self.profile.tolerances:
            raise self._refusal(reason, detail, self.element)
        self.warnings.add(reason.name, f"{detail}, so it was read without one")

    def _validate(self) -> bool:
        wide = self._parser.has_wide(self.element)
        violations = self._schema.violations(self.element, wide=wide) if self._schema else []
        for violation in violations:
            element = violation.element
            # A sound amount that is only misplaced among an entry's details books nothing.
            harmless = violation.misplaced and inside(element, "NtryDtls") is not None
            in_money = name_of(element).endswith(_MONEY) and not harmless
            # The dates' own reader decides on these, and leaves the warning.
            february_30 = not violation.misplaced and _FEBRUARY_30.fullmatch(element.text or "")
            if february_30 and Tolerance.FEBRUARY_30 in self.profile.tolerances:
                continue
            if _is_undated_balance(violation):
                continue
            if in_money or Tolerance.XSD_VIOLATIONS not in self.profile.tolerances:
                raise self._refusal(Reason.SCHEMA_VIOLATION, violation.message, element)
            self.warnings.add("XSD_VIOLATION", f"{path_of(element)}: {violation.message}")
        if violations or (self._reader.strict and self._schema is None):
            self._check_without_schema()
            return False
        return True

    def _check_without_schema(self) -> None:
        """A validator skips the rest of an element after a fault in it. These faults could hide or change money."""
        self._parser.check_depth(self.element)
        for element in self.element.iter():
            tag = str(element.tag)
            if len(element.text or "") > limits.FIELD_BYTES:
                raise self._refusal(Reason.LIMIT_EXCEEDED, f"A field is over {limits.FIELD_BYTES:,} bytes", element)
            if not tag.endswith(_MONEY) or inside(element, "Envlp") is not None:
                continue
            if len(element) and "".join(element.xpath("text()")).strip():
                raise self._refusal(Reason.SCHEMA_VIOLATION, f"{name_of(element)} mixes text and elements", element)
            if qualifier_of(element) != self._qualifier:
                raise self._refusal(Reason.SCHEMA_VIOLATION, f"{name_of(element)} is in another namespace", element)
            holder = element.getparent()
            if tag.endswith("CdtDbtInd") and holder is not None and name_of(holder) not in ("Ntry", "Bal"):
                level = holder.getparent()
                if self._is_group(holder) or (level is not None and self._is_group(level)):
                    raise self._refusal(Reason.SCHEMA_VIOLATION, "A credit or debit stands outside any Ntry", element)

    def _records(self, *, valid: bool) -> list[Record]:
        reader, streamed = self._reader, (self._reader.item, self._reader.group)
        records: list[Record] = []
        # One kind of work at a time is quicker, as its code stays in the processor's cache.
        items = [element for element, (_, _, plain) in self._waiting if plain or self._is_item(element)]
        fields = {item: reader.layout.read(item, self._qualifier) for item in items}
        hashed = {item: canonical(item, self._namespace) for item in items}
        for element, (offset, length, plain) in self._waiting:
            try:
                # In a valid document, a plain entry of the current group needs no further look.
                if (valid and plain and element.getparent() is self._group) or self._enters_item(element):
                    records.append(reader.read_item(fields[element], offset, length))
                    self._hash.update(hashed[element])
                    self._read_items.append(element)
                elif self._is_group(element):
                    self._enter(element)
                    records += reader.close_group(element, offset, length)
                    self._hash_children(element, but=self._item_tag)
                    self._read_groups.append(element)
                elif name_of(element) in streamed and inside(element, "Envlp") is None:
                    raise Undecodable(Reason.SCHEMA_VIOLATION, f"This {name_of(element)} is out of place")
            except Undecodable as error:
                raise self._parser.point_at(element, error) from None
        return records

    def _close(self) -> list[Record]:
        try:
            if self._reader.strict and len(self.element) > 1:
                raise Undecodable(Reason.SCHEMA_VIOLATION, "The Document holds more than one message")
            if self._group_tag and not self._read_groups:
                raise Undecodable(Reason.MISSING_FIELD, f"The message has no {self._reader.group}")
            records = list(self._reader.close(dict(self._waiting)))
        except Undecodable as error:
            raise self._parser.point_at(self._body, error) from None
        self._hash_children(self._body, but=self._group_tag or self._item_tag)
        return records

    def _is_item(self, element: Element) -> bool:
        if element.tag != self._item_tag:
            return False
        parent = element.getparent()
        return parent is self._group or (parent is not None and self._is_group(parent))

    def _enters_item(self, element: Element) -> bool:
        if is_item := self._is_item(element):
            self._enter(element.getparent())
        return is_item

    def _is_group(self, element: Element) -> bool:
        return element.tag == self._group_tag and element.getparent() is self._body

    def _enter(self, group: Element | None) -> None:
        if group is not self._group and group is not None:
            self._group = group
            self._reader.open_group(group)

    def _hash_children(self, parent: Element, *, but: str) -> None:
        duplicate_flag = self._qualifier + _DUPLICATE_FLAG
        for child in parent[:]:
            if (tag := child.tag) == duplicate_flag:
                self.envelope.possible_duplicate = True
            elif tag != but:
                self._hash.update(canonical(child, self._namespace))
        self._hash.update(b"\0")

    def _prune(self) -> None:
        # The last of each stays: the schema may require one, and the parser still points at it.
        for read in (self._read_items, self._read_groups):
            for element in read[:-1]:
                element.clear()
                if (parent := element.getparent()) is not None:
                    parent.remove(element)
            del read[:-1]
        in_last_item = sum(_COUNT_ELEMENTS(item) for item in self._read_items)
        if _COUNT_ELEMENTS(self.element) - in_last_item > _SURROUNDING_ELEMENTS:
            raise Undecodable(Reason.LIMIT_EXCEEDED, f"Over {_SURROUNDING_ELEMENTS:,} elements surround the entries")

    def _refusal(self, reason: Reason, detail: str, element: Element) -> Undecodable:
        return self._parser.point_at(element, Undecodable(reason, detail))
