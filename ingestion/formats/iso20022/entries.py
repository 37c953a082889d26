"""One camt `Ntry` becomes one entry, with the amount and direction that the bank booked.

A batch keeps its parts in `details`, and borrows no reference, UETR or counterparty from any of them.
"""

from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from banks.profile import Tolerance
from ingestion.formats.iso20022.reader import ACCOUNT, BIC, NAME, REASON, REMITTANCE, paths
from ingestion.formats.iso20022.tree import REPEAT, Fields, Layout
from ingestion.formats.iso20022.values import SOURCE_FORMAT, Values, bic, boolean, count, direction, first, money
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.records import Detail, Direction, Entry, Money, Status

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
    debtor=paths("RltdPties/Dbtr", NAME),
    debtor_account=paths("RltdPties/DbtrAcct", ACCOUNT),
    debtor_bic=paths("RltdAgts/DbtrAgt", BIC),
    creditor=paths("RltdPties/Cdtr", NAME),
    creditor_account=paths("RltdPties/CdtrAcct", ACCOUNT),
    creditor_bic=paths("RltdAgts/CdtrAgt", BIC),
    remittance=REMITTANCE,
    settlement_date="RltdDts/IntrBkSttlmDt",
    return_reason=paths("RtrInf", REASON + " RtrRsn/Cd"),
    note="AddtlTxInf",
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
_DEBTOR = ("debtor", "debtor_account", "debtor_bic")
_CREDITOR = ("creditor", "creditor_account", "creditor_bic")
_RETURN_CODES = ("/RRTN", "/UPDD")
_NO_PART: Fields = {}
_BOOKING_FIELDS = ("direction", "reversal", "status", "booking_date", "value_date", "code", "own_code")
_BOOKINGS = 256
_FURTHER_REFERENCES = {"instruction_id", "other_ids", "batch_id", "batch_message_id"}
_RARE = {"return_reason", *_AMOUNTS}
# What Entry(**fields) runs, without copying the fields twice on the way.
_validated = Entry.__pydantic_validator__.validate_python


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

    def __init__(self, values: Values, *, version: str, account: str, created: str | None) -> None:
        self._values, self._version, self._account, self._created = values, version, account, created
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
        entry["bank_reference"] = values.reference(get("bank_reference")) or values.reference(
            part.get("bank_reference")
        )
        entry["remittance"] = values.text(part.get("remittance") or part.get("note") or get("note"))
        entry["reference"] = values.reference(part.get("end_to_end_id"))
        if part:
            name, account, agent = self._counterparty(part, booking.side, booking.undoes)
            entry["counterparty"] = values.name(part.get(name))
            if account in part:
                entry["counterparty_account"] = values.text(part[account])
            if agent in part:
                entry["counterparty_bic"] = bic(part[agent])
            if "uetr" in part:
                entry["uetr"] = values.text(part["uetr"]).lower()
        if not (_FURTHER_REFERENCES.isdisjoint(part) and _FURTHER_REFERENCES.isdisjoint(fields)):
            entry["reference"], entry["other_references"] = self._references(entry["reference"], part, fields)
        if not (_RARE.isdisjoint(part) and _RARE.isdisjoint(fields)):
            entry["return_reason"] = values.text(part.get("return_reason"))
            entry["instructed"] = values.side_amount(get("instructed") or part.get("instructed"))
            entry["charges"] = self._charges(fields) or self._charges(part)
        own = part.get("amount") or part.get("transaction_amount")
        # An only part is kept where it has an amount of its own, such as the one before charges.
        if not whole or (own and own != fields["amount"] and not _equal(values.side_amount(own), amount, currency)):
            entry["details"] = tuple(self._detail(each, booking) for each in parts)
        if booking.undated:
            entry["value_date"] = settled = values.date(part.get("settlement_date"))
            entry["booking_date"] = None if settled else self._report_date(entry.get("status", "booked"))
        return _validated(entry)

    def _book(self, key: tuple[str | None, ...], fields: Fields) -> _Booking:
        values, get = self._values, fields.get
        reversal = "reversal" in fields and _reversal(fields["reversal"])
        inverted = reversal and values.profile.invert_reversals
        side = self._side(get("direction"), inverted)
        code = values.text(fields["code"].replace(REPEAT, "/") if "code" in fields else get("own_code"))
        booking_date, value_date = values.date(get("booking_date")), values.date(get("value_date"))
        shared: dict[str, Any] = {
            "source_format": SOURCE_FORMAT,
            "format_version": self._version,
            "account": self._account,
            "direction": side,
            "value_date": value_date,
            "booking_date": booking_date,
            "transaction_code": code,
        }
        # Fields that keep their default are left out, which spares their validation.
        if (status := self._status(get("status"))) != "booked":
            shared["status"] = status
        if reversal:
            shared["reversal"] = True
        if "T" in get("booking_date", ""):
            shared["booking_time"] = fields["booking_date"].strip()
        if len(self._bookings) >= _BOOKINGS:
            self._bookings.clear()
        undoes = reversal or code.endswith(_RETURN_CODES)
        booking = self._bookings[key] = _Booking(side, inverted, undoes, not (booking_date or value_date), shared)
        return booking

    def _detail(self, part: Fields, booking: _Booking) -> Detail:
        values = self._values
        own = values.side_amount(part.get("amount") or part.get("transaction_amount"))
        side = self._side(part["direction"], booking.inverted) if "direction" in part else None
        name, account, _ = self._counterparty(part, side or booking.side, booking.undoes)
        return Detail(
            amount=own.amount if own else None,
            currency=own.currency if own else "",
            direction=side,
            reference=values.reference(part.get("end_to_end_id")) or values.reference(part.get("instruction_id")),
            bank_reference=values.reference(part.get("bank_reference")),
            uetr=values.text(part.get("uetr")).lower(),
            counterparty=values.name(part.get(name)),
            counterparty_account=values.text(part.get(account)),
            remittance=values.text(part.get("remittance") or part.get("note")),
            instructed=values.side_amount(part.get("instructed")),
            charges=self._charges(part),
            return_reason=values.text(part.get("return_reason")),
        )

    def _side(self, written: str | None, inverted: bool) -> Direction:
        # CdtDbtInd is the real movement even on a reversal, unless the profile says that this bank differs.
        if not inverted:
            return direction(written)
        self._values.warnings.add("REVERSAL_INVERTED", "Reversals were turned round, as the bank's profile says")
        return _OPPOSITE[direction(written)]

    def _references(self, reference: str, part: Fields, entry: Fields) -> tuple[str, tuple[str, ...]]:
        """The owner's reference, and the others that an MT twin might carry in its place."""
        clean = self._values.reference
        others = [clean(other) for other in part["other_ids"].split(REPEAT)] if "other_ids" in part else []
        if "instruction_id" in part:
            others.insert(0, clean(part["instruction_id"]))
            reference = reference or others[0]
        for name in ("batch_id", "batch_message_id"):
            # An entry that books several batches is named by none of them.
            if name in entry and len(set(entry[name].split(REPEAT))) == 1:
                others.append(clean(first(entry[name])))
                reference = reference or others[-1]
        return reference, tuple(dict.fromkeys(o for o in others if o and o != reference)) if others else ()

    def _counterparty(self, part: Fields, side: Direction, undoes: bool) -> tuple[str, str, str]:
        """The fields with its name, account and BIC. On a reversal or return the parties keep their first roles."""
        undoes = undoes or "return_reason" in part
        party, other = (_DEBTOR, _CREDITOR) if (side == "credit") != undoes else (_CREDITOR, _DEBTOR)
        # Some banks swap the roles instead. Our own account among the parties gives that away.
        if undoes and part.get(other[1]) != self._account:
            absent = party[0] not in part and party[1] not in part
            party = other if absent or part.get(party[1]) == self._account else party
        return party

    def _charges(self, fields: Fields) -> tuple[Money, ...]:
        written = fields.get("charges") or fields.get("total_charges")
        return self._values.side_amounts(written) if written else ()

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
            raise Undecodable(Reason.MISSING_FIELD, "The entry has neither a booking date nor a value date")
        values.warnings.add("UNDATED_ENTRIES", f"Entries with no date were given their report's, {created}")
        return created


def _equal(own: Money | None, amount: Decimal, currency: str) -> bool:
    return own is not None and (own.amount, own.currency) == (amount, currency)


def _reversal(written: str) -> bool:
    flag = boolean(written)
    if flag is None:
        raise Undecodable(Reason.INVALID_FIELD, f"RvslInd is {written[:20]!r}, not true or false")
    return flag
