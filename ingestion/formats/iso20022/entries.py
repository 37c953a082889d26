"""One camt `Ntry` becomes one entry, with the amount and direction that the bank booked.

A batch keeps its parts in `details`, and borrows no reference, UETR or counterparty from any of them.
"""

from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from banks.profile import Tolerance
from ingestion.formats import limits
from ingestion.formats.fields import allowed_by
from ingestion.formats.iso20022.parties import PARTY_PATHS, Parties
from ingestion.formats.iso20022.reader import REASON, REMITTANCE, paths
from ingestion.formats.iso20022.scanner import too_many_parts
from ingestion.formats.iso20022.tree import REPEAT, Fields, Layout
from ingestion.formats.iso20022.values import SOURCE_FORMAT, Values, boolean, count, direction, money
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.records import Detail, Direction, Entry, Money, Status, entry_fields, make_entry

_AMOUNTS = {
    "instructed": "AmtDtls/InstdAmt/Amt",
    "charges": "Chrgs/Amt Chrgs/Rcrd/Amt",
    "total_charges": "Chrgs/TtlChrgsAndTaxAmt",
}
_PART = Layout(
    end_to_end_id="Refs/EndToEndId",
    instruction_id="Refs/InstrId",
    other_ids=paths("Refs", "TxId PmtInfId MsgId ChqNb ClrSysRef AcctOwnrTxId Prtry/Ref"),
    bank_reference="Refs/AcctSvcrRef",
    uetr="Refs/UETR",
    amount="Amt",
    transaction_amount="AmtDtls/TxAmt/Amt",
    direction="CdtDbtInd",
    remittance=REMITTANCE,
    document_references=paths("RmtInf/Strd", "RfrdDocInf/Nb CdtrRefInf/Ref CdtrRefInf/CdtrRef"),
    proprietary_references="Refs/Prtry/Ref",
    purpose="Purp/Cd Purp/Prtry",
    settlement_date="RltdDts/IntrBkSttlmDt",
    return_reason=paths("RtrInf", REASON + " RtrRsn/Cd"),
    note="AddtlTxInf",
    **PARTY_PATHS,
    **_AMOUNTS,
)
ENTRY = Layout(
    amount="Amt",
    direction="CdtDbtInd",
    reversal="RvslInd",
    status="Sts",
    booking_date="BookgDt",
    value_date="ValDt",
    bank_reference="AcctSvcrRef",
    entry_reference="NtryRef",
    code=paths("BkTxCd/Domn", "Cd Fmly/Cd Fmly/SubFmlyCd"),
    own_code="BkTxCd/Prtry/Cd",
    batch_id=paths("NtryDtls/Btch Btch", "PmtInfId"),
    batch_message_id=paths("NtryDtls/Btch Btch", "MsgId"),
    batch_size=paths("NtryDtls/Btch Btch", "NbOfTxs"),
    parts=("NtryDtls/TxDtls TxDtls", _PART),
    note="AddtlNtryInf",
    **_AMOUNTS,
)

_STATUSES: dict[str, Status] = {"BOOK": "booked", "PDNG": "pending", "FUTR": "pending", "INFO": "info"}
_OPPOSITE: dict[Direction, Direction] = {"credit": "debit", "debit": "credit"}
_RETURN_CODES = ("/RRTN", "/UPDD")
# The MT code of a returned item, which many banks keep at the start of their own.
_RETURNED_ITEM = "NRTI"
_NO_PART: Fields = {}
_BOOKING_FIELDS = ("direction", "reversal", "status", "booking_date", "value_date", "code", "own_code")
_BOOKINGS = 256
_RARE = {"other_ids", "document_references", "purpose", "return_reason", *_AMOUNTS}


class _Booking(NamedTuple):
    """What most entries of a statement share with many others, so that it is worked out once."""

    side: Direction
    inverted: bool
    # A reversal or a return.
    undoes: bool
    undated: bool
    # Fields of the entry, as they go into it.
    fields: dict[str, Any]


class Entries:
    """Builds the entries of one statement."""

    def __init__(self, values: Values, *, version: str, account: str, owner: str, created: str | None) -> None:
        self._parties = Parties(values, account=account, owner=owner)
        self._values, self._version, self._account, self._created = values, version, account, created
        # The latest booking date among them.
        self.last_day: date | None = None
        self._bookings: dict[tuple[str | None, ...], _Booking] = {}

    def build(self, fields: Fields, offset: int, length: int) -> Entry:
        values, get = self._values, fields.get
        amount, currency = money(get("amount"))
        key = tuple(map(get, _BOOKING_FIELDS))
        booking = self._bookings.get(key) or self._book(key, fields)
        parts = get("parts", ())
        whole = len(parts) == 1 and ("batch_size" not in fields or count(fields["batch_size"]) == 1)
        part = parts[0] if whole else _NO_PART

        entry = booking.fields.copy()
        entry["offset"], entry["length"], entry["amount"], entry["currency"] = offset, length, amount, currency
        if part:
            self._describe(entry, part, booking.side, booking.undoes)
        # What the entry says of itself wins over what its only part says.
        if bank_reference := values.reference(get("bank_reference")):
            entry["bank_reference"] = bank_reference
        if "entry_reference" in fields:
            entry["entry_reference"] = values.reference(fields["entry_reference"])
        if "note" in fields and not (part.get("remittance") or part.get("note")):
            entry["remittance"] = values.text(fields["note"])
        if "batch_id" in fields or "batch_message_id" in fields:
            # An entry that books several batches is named by none of them.
            named = (set(fields[name].split(REPEAT)) for name in ("batch_id", "batch_message_id") if name in fields)
            _add_references(entry, [values.reference(ids.pop()) for ids in named if len(ids) == 1])
        if not _AMOUNTS.keys().isdisjoint(fields):
            self._add_amounts(entry, fields)
        own = part.get("amount") or part.get("transaction_amount")
        # An only part is kept where it has an amount of its own, such as the one before charges.
        if not whole or (own and own != fields["amount"] and not _equal(values.side_amount(own), amount, currency)):
            if len(parts) > limits.ENTRY_PARTS:
                raise too_many_parts()
            entry["details"] = tuple(self._detail(each, booking) for each in parts)
        if booking.undated:
            entry["value_date"] = settled = values.date(part.get("settlement_date"))
            entry["booking_date"] = None if settled else self._report_date(entry["status"])
        return make_entry(entry)

    def _describe(self, found: Fields, part: Fields, side: Direction, undoes: bool) -> None:
        """Adds the fields of `Particulars` that this TxDtls gives."""
        values = self._values
        reference = values.reference(part.get("end_to_end_id"))
        found["reference"] = reference
        found["remittance"] = values.text(part.get("remittance") or part.get("note"))
        self._parties.describe(found, part, credit=side == "credit", undoes=undoes or "return_reason" in part)
        if reference and reference == found.get("counterparty_account"):
            found["reference"] = ""
        if "bank_reference" in part:
            found["bank_reference"] = values.reference(part["bank_reference"])
        if "uetr" in part:
            found["uetr"] = values.text(part["uetr"]).lower()
        if "instruction_id" in part:
            _add_references(found, [values.reference(part["instruction_id"])])
        if _RARE.isdisjoint(part):
            return
        if "other_ids" in part:
            others = (*found.get("other_references", ()), *values.references(part["other_ids"]))
            found["other_references"] = tuple(other for other in dict.fromkeys(others) if other != found["reference"])
        for name in ("proprietary_references", "document_references"):
            if name in part:
                found[name] = values.references(part[name])
        for name in ("purpose", "return_reason"):
            if name in part:
                found[name] = values.text(part[name])
        self._add_amounts(found, part)

    def _add_amounts(self, found: Fields, fields: Fields) -> None:
        if "instructed" in fields:
            found["instructed"] = self._values.side_amount(fields["instructed"])
        charges, total = (self._values.side_amounts(fields.get(name)) for name in ("charges", "total_charges"))
        # A record may be a refund, so the bank's total stands in for records that add up to more.
        if (
            len(total) == 1
            and sum(one.amount for one in charges if one.currency == total[0].currency) > total[0].amount
        ):
            charges = total
        if charges or total:
            found["charges"] = charges or total

    def _book(self, key: tuple[str | None, ...], fields: Fields) -> _Booking:
        values, get = self._values, fields.get
        reversal = "reversal" in fields and _reversal(fields["reversal"])
        inverted = reversal and values.profile.invert_reversals
        side = self._side(get("direction"), inverted)
        code = values.text(fields["code"].replace(REPEAT, "/") if "code" in fields else get("own_code"))
        booking_date, value_date = values.date(get("booking_date")), values.date(get("value_date"))
        if booking_date:
            self.last_day = max(booking_date, self.last_day or booking_date)
        shared = entry_fields(
            source_format=SOURCE_FORMAT,
            format_version=self._version,
            account=self._account,
            direction=side,
            status=self._status(get("status")),
            reversal=reversal,
            value_date=value_date,
            booking_date=booking_date,
            transaction_code=code,
        )
        if "T" in get("booking_date", ""):
            shared["booking_time"] = fields["booking_date"].strip()
        if len(self._bookings) >= _BOOKINGS:
            self._bookings.clear()
        undoes = reversal or code.endswith(_RETURN_CODES) or get("own_code", "").startswith(_RETURNED_ITEM)
        booking = self._bookings[key] = _Booking(side, inverted, undoes, not (booking_date or value_date), shared)
        return booking

    def _detail(self, part: Fields, booking: _Booking) -> Detail:
        values = self._values
        own = values.side_amount(part.get("amount") or part.get("transaction_amount"))
        side = self._side(part["direction"], booking.inverted) if "direction" in part else None
        found: Fields = {"amount": own.amount, "currency": own.currency} if own else {}
        self._describe(found, part, side or booking.side, booking.undoes)
        return Detail(**found, direction=side)

    def _side(self, written: str | None, inverted: bool) -> Direction:
        # CdtDbtInd is the real movement even on a reversal, unless the profile says that this bank differs.
        if not inverted:
            return direction(written)
        self._values.warnings.add("REVERSAL_INVERTED", "Reversals were turned round, as the bank's profile says")
        return _OPPOSITE[direction(written)]

    def _status(self, written: str | None) -> Status:
        if not written or REPEAT in written:
            raise Undecodable(Reason.MISSING_FIELD, "The entry has no single status")
        if known := _STATUSES.get(written.strip()):
            return known
        self._values.warnings.add("UNKNOWN_STATUS", f"Entries with the status {written[:35]!r} are shown, not sent")
        return "info"

    def _report_date(self, status: Status) -> date:
        values = self._values
        allowed = status != "booked" or Tolerance.UNDATED_ENTRIES in values.profile.tolerances
        created = values.date(self._created) if allowed else None
        if created is None:
            raise Undecodable(
                Reason.MISSING_FIELD,
                f"The entry has neither a booking date nor a value date{allowed_by(Tolerance.UNDATED_ENTRIES)}",
            )
        values.warnings.add("UNDATED_ENTRIES", f"Entries with no date were given their report's, {created}")
        return created


def _add_references(found: Fields, references: list[str]) -> None:
    """The first becomes the owner's reference if there is none yet. An MT twin may carry any of them."""
    own = found["reference"] = found.get("reference") or next(filter(None, references), "")
    others = (*found.get("other_references", ()), *references)
    found["other_references"] = tuple(other for other in dict.fromkeys(others) if other and other != own)


def _equal(own: Money | None, amount: Decimal, currency: str) -> bool:
    return own is not None and (own.amount, own.currency) == (amount, currency)


def _reversal(written: str) -> bool:
    flag = boolean(written)
    if flag is None:
        raise Undecodable(Reason.INVALID_FIELD, f"RvslInd is {written[:20]!r}, not true or false")
    return flag
