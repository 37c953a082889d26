"""What every decoder yields.

The records of one message come together, and its `Message` record comes last, because a streamed
message is known to be whole only at its end. A statement's entries come before its `StatementRecord`.
A `Rejection` voids every earlier record of its message that lies inside its byte range.
"""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ingestion.formats.reasons import Reason

# Raised whenever the same bytes and profile may decode differently. Recorded on messages and rejections.
DECODER_VERSION = "2"

Direction = Literal["credit", "debit"]
Status = Literal["booked", "pending", "info"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Located(Frozen):
    # "mt", "iso20022", "nacha", "fedwire", "legacy" or "zip"; "" for bytes of no known format.
    source_format: str
    format_version: str
    offset: int
    length: int


class Money(Frozen):
    amount: Decimal
    currency: str


class Particulars(Frozen):
    """What a bank says of one payment, whether that is a whole entry or a part of a batch."""

    # Placeholders, such as NONREF, are "".
    reference: str = ""
    bank_reference: str = ""
    uetr: str = ""
    counterparty: str = ""
    remittance: str = ""
    # Further references that name this same payment, such as InstrId and TxId, or :61: beside an EREF.
    other_references: tuple[str, ...] = ()
    # Ids of the bank's own making (Refs/Prtry). They are among `other_references` too.
    proprietary_references: tuple[str, ...] = ()
    # Invoice numbers and creditor references, from structured remittance.
    document_references: tuple[str, ...] = ()
    counterparty_account: str = ""
    counterparty_bic: str = ""
    counterparty_address: str = ""
    counterparty_country: str = ""
    counterparty_lei: str = ""
    ultimate_debtor: str = ""
    ultimate_creditor: str = ""
    # Our own side's account as the payment names it, where that is not the statement's: a virtual IBAN.
    virtual_account: str = ""
    purpose: str = ""
    return_reason: str = ""
    instructed: Money | None = None
    charges: tuple[Money, ...] = ()


class Detail(Particulars):
    """One part of a batch, with its own amount where the bank gave one."""

    amount: Decimal | None = None
    currency: str = ""
    direction: Direction | None = None


class Entry(Particulars, Located):
    """Amounts are unsigned and carry the currency's own minor digits."""

    record: Literal["entry"] = "entry"
    account: str
    amount: Decimal
    currency: str
    direction: Direction
    status: Status = "booked"
    reversal: bool = False
    # At least one of the two is set.
    value_date: date | None
    booking_date: date | None = None
    details: tuple[Detail, ...] = ()
    # "NTRF", or "PMNT/RCDT/RRTN".
    transaction_code: str = ""
    # As written, where the booking date came from a timestamp.
    booking_time: str = ""
    # NtryRef. At some banks it is only the entry's position in its report.
    entry_reference: str = ""
    # The legacy service's own.
    category: str = ""
    # The codes in field 86 that have no field here, with their values: "/TRCD/541".
    other_text: str = ""
    # A report on several currencies is closed by one statement for each. This entry's is the one at this position.
    statement_position: int = Field(default=0, exclude=True)


class Balance(Frozen):
    # Signed: an overdraft is negative.
    amount: Decimal
    date: date
    # Carried between pages (60M, 62M, INTM), or taken during the day (ITBD).
    interim: bool = False


class StatementRecord(Located):
    """One statement, report, notification or page. Every entry has one, MT900 and MT910 too."""

    record: Literal["statement"] = "statement"
    account: str
    # "" only where it has neither entries nor balances, and names no currency.
    currency: str
    # Field 20, or the camt Id.
    reference: str = ""
    number: int | None = None
    page: int | None = None
    # None where the message does not say.
    last_page: bool | None = None
    # Naive where the bank gave no offset.
    created: datetime | None = None
    # The span of time that it covers (FrToDt).
    period_start: datetime | None = None
    period_end: datetime | None = None
    opening: Balance | None = None
    closing: Balance | None = None
    available: Balance | None = None
    note: str = ""
    # False where its balances or its own totals contradict its entries: it is kept, and sends nothing.
    sound: bool = True


# Its earlier name, which programs may import.
Statement = StatementRecord


class Payment(Located):
    record: Literal["payment"] = "payment"
    reference: str = ""
    amount: Decimal
    currency: str
    counterparty: str = ""
    remittance: str = ""
    direction: Direction | None = None
    uetr: str = ""
    value_date: date | None = None
    counterparty_account: str = ""
    originator: str = ""
    # A return's or a notification of change's code.
    return_reason: str = ""
    # Further references that name it, such as the originator's own beside a trace number.
    other_references: tuple[str, ...] = ()
    # In NACHA, the trace number of the entry that this one returns or corrects.
    original_reference: str = ""
    # The bank's own words on why it came back.
    return_note: str = ""


# The `return_reason` of a payment that is marked as a return, and gives no code.
NO_RETURN_REASON = "NOTPROVIDED"


class AboutPayment(Located):
    """What a message that moves no money says of the payment that it is about."""

    # The sender's own reference for the matter.
    case_id: str = ""
    original_message_id: str = ""
    original_message_type: str = ""
    original_instruction_id: str = ""
    # The end-to-end id, or field 21.
    reference: str = ""
    original_transaction_id: str = ""
    uetr: str = ""
    reason_code: str = ""
    reason_text: str = ""


class Recall(AboutPayment):
    record: Literal["recall"] = "recall"
    cancellation_id: str = ""
    # BICs, or a name where the party is no bank.
    requester: str = ""
    assignee: str = ""
    amount: Decimal | None = None
    currency: str = ""
    value_date: date | None = None


class Resolution(AboutPayment):
    record: Literal["resolution"] = "resolution"
    status: str = ""


class Note(AboutPayment):
    """`reason_text` is what the sender wrote, with its line breaks."""

    amount: Decimal | None = None
    currency: str = ""
    value_date: date | None = None


class Query(Note):
    """Text for a person: MTn95, n96, n98 and n99, camt.110 and camt.111."""

    record: Literal["query"] = "query"
    purpose: Literal["query", "answer", "proprietary", "free_text"]
    # Such as CCNR: the creditor claims not to have been paid.
    investigation_type: str = ""


class PaymentStatus(Note):
    record: Literal["status"] = "status"
    # Such as RJCT or ACSC.
    status: str = ""
    # It is the status of all that the original message holds, not of one batch or payment in it.
    whole_message: bool = False


class Unread(Note):
    """A message of a type that we do not read: its text, and any reference that stands in the usual place."""

    record: Literal["unread"] = "unread"


class Receipt(Located):
    """The network's word on a message that we sent."""

    record: Literal["receipt"] = "receipt"
    # Our SenderReference, or the user reference or field 20 of a FIN message.
    reference: str
    outcome: Literal["ack", "nak", "delivered", "undelivered", "info"]
    reason_code: str = ""
    reason_text: str = ""


class Member(Located):
    """A file in a zip. `offset` and `length` are those of its packed bytes."""

    record: Literal["member"] = "member"
    name: str
    size: int
    sha256: str


class Warning(Located):
    record: Literal["warning"] = "warning"
    code: str
    detail: str


class Rejection(Located):
    """`offset` and `length` cover the refused unit; the `fault_` fields point inside it."""

    record: Literal["rejection"] = "rejection"
    exception_code: Reason
    detail: str
    fault_offset: int | None = None
    fault_length: int = 1
    line: int | None = None
    path: str = ""
    # The first bytes of the unit.
    hex: str = ""


class Message(Located):
    """Closes the records of one message, whether it was read or refused."""

    record: Literal["message"] = "message"
    # SHA-256 of the business content alone: the same whatever the file, envelope, line ends,
    # indentation, namespace prefix or duplicate flag. "" where the message was refused whole.
    content_hash: str = ""
    # BICs, or "" where the message does not say.
    sender: str = ""
    receiver: str = ""
    reference: str = ""
    # PDE, PDM, PssblDplct, CpyDplct and their kin.
    possible_duplicate: bool = False
    # Test and training traffic.
    test: bool = False
    # False for a well-formed message of a type that we do not read.
    handled: bool = True
    encoding: str = ""
    profile_id: int | None = None


_ENTRY_DEFAULTS = {name: field.default for name, field in Entry.model_fields.items()}
_ENTRY_FIELDS = set(_ENTRY_DEFAULTS)
# What pydantic keeps in each instance. Its own setters are quicker than `object.__setattr__`.
_set_values, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[name].__set__
    for name in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)


def entry_fields(**shared: Any) -> dict[str, Any]:
    """These, and the defaults of all others. Filling in a copy is the quickest way to `make_entry`."""
    return _ENTRY_DEFAULTS | shared


def make_entry(fields: dict[str, Any]) -> Entry:
    """`Entry.model_construct`, but quick. The decoders have checked every value, and a test validates their entries."""
    entry = object.__new__(Entry)
    _set_values(entry, fields if len(fields) == len(_ENTRY_FIELDS) else entry_fields(**fields))
    _set_given(entry, _ENTRY_FIELDS)
    _set_extra(entry, None)
    _set_private(entry, None)
    return entry


# What `StatementRecord(**fields)` and `Message(**fields)` run, without copying the fields twice on the way.
make_statement: Callable[[Mapping[str, Any]], StatementRecord] = StatementRecord.__pydantic_validator__.validate_python
make_message: Callable[[Mapping[str, Any]], Message] = Message.__pydantic_validator__.validate_python

# Each of these is stored as a `Notice`, which waits until it has been acted on.
Notice = Recall | Resolution | Receipt | Query | PaymentStatus | Unread
Record = Entry | StatementRecord | Payment | Notice | Member | Warning | Rejection | Message
