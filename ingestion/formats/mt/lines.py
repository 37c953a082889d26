"""Field 61 and its narrative, as an entry."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

from banks.identifiers import is_iban
from banks.money import MINOR_DIGITS
from banks.profile import Tolerance
from ingestion.formats.fields import IBAN, allowed_by, checked_date, real_name, real_reference, same_account
from ingestion.formats.mt.body import Field
from ingestion.formats.mt.envelope import find_uetr
from ingestion.formats.mt.narrative import money, read_narrative
from ingestion.formats.mt.reading import AMOUNT, SOURCE_FORMAT, Reading, full_year, refusal
from ingestion.formats.mt.subfields import Narrative, unwrap
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.records import Entry, entry_fields, make_entry

# The two-letter marks come first: in CR and DR, the R is the third letter of EUR.
_LINE = re.compile(
    r"([0-9]{6}(?:[0-9]{4}| {4})?)([RE]?[CD])([A-Z]?)"
    + AMOUNT
    + r" ?([A-Z](?:[A-Z0-9 ]{3}|(?= *(?:\n|\Z))))(.*)\n?(?s:(.*))"
)
# A statement line whose tag, or the line break before it, was damaged.
LOST_ENTRY = re.compile(r"(?:\n.{0,5}?|:61:)[0-9]{6}(?:[0-9]{4}| {4})?[RE]?[CD][A-Z]?[0-9]{1,15},[0-9]{0,4}[NFS]")
_BEFORE_AMOUNT = re.compile(r"[0-9]{6}(?:[0-9]{4}| {4})?[RE]?[CD]")
_REST_OF_AMOUNT = re.compile(r"[A-Z0-9 ]{0,15},[0-9]*[NFS]")
# A reversed credit takes money out, and a reversed debit brings it back.
_CREDIT_MARKS = frozenset({"C", "RD", "EC"})
_ZERO = Decimal(0)
_REFERENCE_WIDTH = 16
_MONTH, _YEAR = 31, 372
_SHORTEST_ACCOUNT = 10
_RETURNED_ITEM = "NRTI"
_DUTCH_ACCOUNT = re.compile(r"[P0-9][0-9]{9}")
_RARE_PARTS = frozenset(
    {
        "batch_reference",
        "uncut_reference",
        "other_text",
        "uetr",
        "return_reason",
        "instructed",
        "charges",
        "ultimate_debtor",
        "ultimate_creditor",
    }
)


class LineReader:
    """Reads the entries of one statement, and keeps the counts and sums that prove it."""

    def __init__(self, reading: Reading, *, account: str, currency: str, span: tuple[int, int] | None) -> None:
        """`span` is the `day_number` of the first and the last day that the report covers, where it says."""
        self._span = span
        self._reading, self._account, self._currency = reading, account, currency
        self._digits = MINOR_DIGITS[currency]
        self._shared = entry_fields(
            source_format=SOURCE_FORMAT, format_version=reading.version, account=account, currency=currency
        )
        # By mark: C, D, RC, RD, EC or ED.
        self._counts: dict[str, int] = defaultdict(int)
        self._sums: dict[str, Decimal] = defaultdict(Decimal)

    @property
    def turnover(self) -> Decimal:
        return sum(self._sums.values(), _ZERO)

    def total(self, *marks: str) -> tuple[int, Decimal]:
        count, amount = 0, _ZERO
        for mark in marks:
            if mark in self._counts:
                count, amount = count + self._counts[mark], amount + self._sums[mark]
        return count, amount

    def entry(self, field: Field, text: str, end: int) -> Entry:
        """`text` is the narrative that followed the field, and `end` is where that stopped."""
        match = _LINE.match(field[1]) or self._join_broken_line(field)
        days, mark, funds_code, written, code, references, supplement = match.groups()
        value_date, booking_date = _real_dates(days, self._span) or self._read_dates(days, field)
        if funds_code and funds_code != self._currency[2]:
            self._check_funds_code(funds_code, field)
        if self._digits < len(written) < 17 and written[-self._digits - 1] == ",":
            amount = Decimal(written.replace(",", "."))
        else:
            amount = self._unusual_amount(written, code, references, field)
        self._counts[mark] += 1
        self._sums[mark] += amount

        credit = mark in _CREDIT_MARKS
        values = self._shared.copy()
        values["offset"], values["length"] = field[2], end - field[2]
        values["amount"], values["direction"] = amount, "credit" if credit else "debit"
        values["value_date"], values["booking_date"] = value_date, booking_date
        values["transaction_code"] = code.rstrip()
        if len(mark) == 2:
            values.update({"reversal": True} if mark[0] == "R" else {"status": "pending"})
        profile, undoes = self._reading.profile, mark[0] == "R" or code == _RETURNED_ITEM
        narrative = read_narrative(text, profile, credit=credit, undoes=undoes, account=self._account) if text else {}
        reference, _, bank_reference = references.partition("//")
        # An account starts with a country and two digits, or is all digits.
        if len(reference) > _REFERENCE_WIDTH or (len(reference) >= _SHORTEST_ACCOUNT and reference[2].isdigit()):
            reference, supplement = _without_party(reference, supplement, text, narrative)
        if supplement:
            if IBAN.fullmatch(supplement):
                narrative.setdefault("account", supplement)
            elif not text or "/" in supplement:
                # The bank's own layout is that of field 86, so it is not tried here.
                usual = replace(profile, layout=None) if profile.layout else profile
                narrative = read_narrative(supplement, usual, credit=credit, undoes=undoes) | narrative
        clean = self._reading.clean.for_parts_of((field[1] + text).replace("\n", ""))
        values["reference"] = real_reference(clean(reference))
        if bank_reference:
            values["bank_reference"] = real_reference(clean(bank_reference))
        self._describe(values, narrative, clean)
        return make_entry(values)

    def _join_broken_line(self, field: Field) -> re.Match[str]:
        reading, detail = self._reading, f"Field 61 is not a statement line: {field[1][:60]!r}"
        # An interim report has no balances that could prove the reading.
        if reading.version != "MT942" and (match := _LINE.match(field[1].replace("\n", "", 1))):
            if Tolerance.BROKEN_LINES in reading.profile.tolerances:
                reading.mended = field
                return match
            detail = f"Field 61 is broken over two lines: {field[1][:60]!r}{allowed_by(Tolerance.BROKEN_LINES)}"
        raise refusal(Reason.INVALID_AMOUNT if _BEFORE_AMOUNT.match(field[1]) else Reason.INVALID_FIELD, detail, field)

    def _describe(self, values: dict[str, Any], narrative: Narrative, clean: Callable[[str], str]) -> None:
        if remittance := narrative.get("remittance"):
            values["remittance"] = clean(_single_spaced(remittance) if "  " in remittance else remittance)
            if len(narrative) == 1:
                return
        account = narrative.get("account")
        # On returns and batches, some banks give the owner as the other party.
        if not (account and same_account(account, self._account)):
            if name := narrative.get("name"):
                name = self._reading.clean.name(_single_spaced(name) if "  " in name else name)
                values["counterparty"] = real_name(name)
            if account:
                values["counterparty_account"] = clean(account)
            if bic := narrative.get("bic"):
                values["counterparty_bic"] = clean(bic)
        if "reference" in narrative:
            _add_reference(values, clean(narrative["reference"]), account)
        if not _RARE_PARTS.isdisjoint(narrative):
            for key in ("batch_reference", "uncut_reference"):
                _add_reference(values, clean(narrative.get(key, "")), account)
            values["other_text"] = clean(narrative.get("other_text", ""))
            charge = money(narrative.get("charges", ""))
            values["uetr"] = find_uetr(narrative.get("uetr", ""))
            values["return_reason"] = clean(narrative.get("return_reason", ""))
            values["instructed"] = money(narrative.get("instructed", ""))
            values["charges"] = (charge,) if charge else ()
            for role in ("ultimate_debtor", "ultimate_creditor"):
                values[role] = self._reading.clean.name(_single_spaced(narrative.get(role, "")))

    def _unusual_amount(self, written: str, code: str, references: str, field: Field) -> Decimal:
        # With fewer decimals than usual, a letter among the digits would pass for the transaction type.
        if code[0] not in "NFS" or ("," not in written and _REST_OF_AMOUNT.match(references)):
            raise refusal(Reason.INVALID_AMOUNT, f"The amount in field 61 has no clear end: {field[1][:60]!r}", field)
        return self._reading.amount(written, self._currency, field)

    def _check_funds_code(self, funds_code: str, field: Field) -> None:
        detail = f"The funds code {funds_code} is not the third letter of {self._currency}"
        # Some banks write CR and DR whatever the currency.
        if funds_code != "R":
            raise refusal(Reason.CURRENCY_MISMATCH, detail, field)
        self._reading.warn("FUNDS_CODE", detail, field)

    def _read_dates(self, days: str, field: Field) -> tuple[date, date | None]:
        """Where one of them does not exist. The profile may allow 30 February."""
        try:
            value_date = self._reading.date(days, field[2])
            booking_date = self._booking_date(days[6:], value_date, field[2]) if days[6:].strip(" 0") else None
        except Undecodable as error:
            raise refusal(error.reason, error.detail, field) from None
        return value_date, booking_date

    def _booking_date(self, mmdd: str, value_date: date, offset: int) -> date:
        month, day, reading = int(mmdd[:2]), int(mmdd[2:]), self._reading
        year = _booking_year(month, day, value_date, self._span)
        return checked_date(year, month, day, profile=reading.profile, warnings=reading.warnings, offset=offset)


def day_number(year: int, month: int, day: int) -> int:
    """Counts 31 days to every month, which is near enough to compare by, and works for 30 February too."""
    return year * _YEAR + month * _MONTH + day


@lru_cache(maxsize=4096)
def _real_dates(days: str, span: tuple[int, int] | None) -> tuple[date, date | None] | None:
    """The value date and the booking date, if both exist. A day's messages all repeat the same few."""
    try:
        value_date = date(full_year(int(days[:2])), int(days[2:4]), int(days[4:6]))
        if not days[6:].strip(" 0"):
            return value_date, None
        month, day = int(days[6:8]), int(days[8:])
        return value_date, date(_booking_year(month, day, value_date, span), month, day)
    except ValueError:
        return None


def _booking_year(month: int, day: int, value_date: date, span: tuple[int, int] | None) -> int:
    """Field 61 gives the booking date no year. It is the year that puts it in or near the days of its report.

    So a refund that is valued on 15 April, and booked on 23 December in that day's statement, is of the same year.
    A booking that is near its value date and far from its report is in an old report that was made again.
    """
    value = day_number(value_date.year, value_date.month, value_date.day)
    # Nothing is valued over a year ahead, so a report date that says so is a dummy.
    first, last = span if span and value - span[1] < _YEAR else (value, value)

    def distance(year: int) -> tuple[int, int]:
        booked = day_number(year, month, day)
        from_report, from_value = max(first - booked, booked - last, 0), abs(booked - value)
        return min(from_report, _MONTH + 1) if from_value <= _MONTH else from_report, from_value

    if first <= day_number(value_date.year, month, day) <= last and last - first < _YEAR:
        return value_date.year
    return min({year + step for year in (value_date.year, last // _YEAR) for step in (-1, 0, 1)}, key=distance)


def _add_reference(values: dict[str, Any], written: str, their_account: str | None) -> None:
    """From field 86. It becomes the owner's reference where field 61 has none."""
    if written != their_account and written != values["reference"] and (reference := real_reference(written)):
        if not values["reference"]:
            values["reference"] = reference
        elif reference not in (others := values["other_references"]):
            values["other_references"] = (*others, reference)


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _without_party(reference: str, supplement: str, text: str, narrative: Narrative) -> tuple[str, str]:
    """Some banks put the other party where the reference goes. Moves it to `narrative`, and returns what is left."""
    if len(reference) > _REFERENCE_WIDTH and reference[_REFERENCE_WIDTH - 2 : _REFERENCE_WIDTH] == "  ":
        # An older Dutch layout pads the reference, or the other party's account, and puts the name after it.
        narrative.setdefault("name", reference[_REFERENCE_WIDTH:])
        reference = reference[:_REFERENCE_WIDTH].rstrip()
        if _DUTCH_ACCOUNT.fullmatch(reference):
            narrative["account"], reference = reference, ""
        return reference, supplement
    account = reference.strip()
    theirs = narrative.get("account", "")
    # Most IBANs are longer than the field, and are cut to fit it.
    if len(account) == _REFERENCE_WIDTH < len(theirs) and theirs.startswith(account) and IBAN.fullmatch(theirs):
        return "", supplement
    # ASN Bank and SNS give the name on the next line, and both again as the first line of field 86.
    repeated = bool(supplement) and text.startswith(f"{account} {supplement[:10]}")
    if not (repeated or account == theirs or (IBAN.fullmatch(account) and is_iban(account))):
        return reference, supplement
    narrative.setdefault("account", account)
    if repeated:
        narrative["remittance"] = unwrap(text.partition("\n")[2])
    if supplement and "name" not in narrative and "/" not in supplement:
        narrative["name"], supplement = supplement, ""
    return "", supplement
