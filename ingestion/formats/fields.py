"""Checks and conversions that every format needs: references, amounts, dates, warnings and rejections."""

import calendar
import re
from datetime import date
from decimal import Decimal
from typing import BinaryIO

from banks.money import MINOR_DIGITS, InvalidMoney, from_minor, to_minor
from banks.profile import Profile, Tolerance
from ingestion.formats import limits
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.records import Rejection, Warning

HEX_BYTES = 128
DETAIL_CHARACTERS = 500

# EREF, PREF, MARF and KREF+ stand in field 61 where the real reference is in field 86.
_PLACEHOLDER = re.compile(
    r"[\W_0]*+(?:NO[NT]?[\W_]?(?:REF(?:ERENCE)?|PROVIDED|AVAILABLE|SPECIFIED)|N[/.]?A|NONE|NULL|NIL|UNKNOWN|X{3,}+"
    r"|[EPKM]REF|MARF|BRAK|OHNE|KEINE)?[\W_]*+",
    re.IGNORECASE,
)
# Fewer than for references, as Nil, Null and Ohne are surnames.
_NO_NAME = frozenset({"NOTPROVIDED", "NOT PROVIDED", "NOTAVAILABLE", "NOT AVAILABLE", "UNKNOWN", "N/A", ".", "-"})
_ONE_TO_NINE = frozenset("123456789")
BIC = re.compile(r"[A-Z]{6}[A-Z0-9]{2}(?:[A-Z0-9]{3})?")
IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")
_SHORTEST_ACCOUNT = 6
# Below this, no sum comes near a limit in any currency.
_LARGE = 10**12
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_DECIMAL = re.compile(r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+")


def real_reference(value: str) -> str:
    """The reference, or "" where it only says that there is none: by a word, by zeros or by punctuation alone."""
    # No placeholder has a digit other than 0, and most references do.
    if not _ONE_TO_NINE.isdisjoint(value) or not _PLACEHOLDER.fullmatch(value):
        return value.strip()
    return ""


def real_name(value: str) -> str:
    """The name, or "" where it only says that there is none."""
    return "" if value.upper() in _NO_NAME else value


def same_account(one: str, other: str) -> bool:
    """Whether two spellings name one account: "DE02 1203 0000 0000 2020 51" and "12030000/202051" do."""
    if one == other:
        return bool(one)
    # Nearly always their last digits settle it.
    end, other_end = one[-3:], other[-3:]
    if end != other_end and (end + other_end).isdigit():
        return False
    return _is_spelt(_account_key(one), other) or _is_spelt(_account_key(other), one)


def _account_key(written: str) -> str:
    return written if written.isalnum() and written.isupper() else _NOT_ALPHANUMERIC.sub("", written).upper()


def _is_spelt(key: str, written: str) -> bool:
    """Whether `written` is this account with a currency after it, or the domestic number inside this IBAN."""
    whole = _account_key(written)
    if key[-4:] != whole[-4:] and key[-4:] != whole[-7:-3]:
        return False
    if key == whole or (key == whole[:-3] and whole[-3:] in MINOR_DIGITS):
        return bool(key)
    bank, _, number = written.rpartition("/")
    digits = _account_key(number).lstrip("0")
    domestic = digits.isdigit() and len(digits) >= _SHORTEST_ACCOUNT
    return domestic and bool(IBAN.fullmatch(key)) and key.endswith(digits) and _account_key(bank)[:8] in key


def same_name(one: str, other: str) -> bool:
    """Whatever the case, spacing and punctuation."""
    letters = _NOT_ALPHANUMERIC.sub("", one).casefold()
    return bool(letters) and letters == _NOT_ALPHANUMERIC.sub("", other).casefold()


def checked_currency(code: str, *, offset: int | None = None) -> str:
    if code not in MINOR_DIGITS:
        detail = f"{code[:10]!r} is not an ISO 4217 currency"
        raise Undecodable(Reason.INVALID_CURRENCY, detail, offset=offset, length=len(code) or 1)
    return code


def checked_amount(text: str, currency: str, *, offset: int | None = None) -> Decimal:
    """Unsigned digits with an optional decimal point, as an amount with the currency's own minor digits."""
    digits = MINOR_DIGITS.get(currency) or MINOR_DIGITS[checked_currency(currency, offset=offset)]
    if len(text) > 60 or not _DECIMAL.fullmatch(text):
        raise Undecodable(
            Reason.INVALID_AMOUNT, f"{text[:40]!r} is not an amount", offset=offset, length=len(text) or 1
        )
    if digits < len(text) < 17 and text[-digits - 1] == ".":
        return Decimal(text)
    if len(text) < 13 and text[-1] == ".":
        return Decimal(text + "0" * digits)
    try:
        return from_minor(to_minor(Decimal(text), currency), currency)
    except InvalidMoney as error:
        raise Undecodable(Reason.INVALID_AMOUNT, str(error), offset=offset, length=len(text)) from None


class Warnings:
    """The warnings of one message: each said once, and no more than the limit."""

    __slots__ = ("_found", "_overflow")

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], tuple[int, int] | None] = {}
        self._overflow = 0

    def add(self, code: str, detail: str, *, offset: int | None = None, length: int = 1) -> None:
        key = (code, detail[:DETAIL_CHARACTERS])
        if key in self._found:
            return
        # The first of each code is always kept, so that a flood of one kind cannot hide another.
        if len(self._found) >= limits.WARNINGS_PER_MESSAGE and any(code == seen for seen, _ in self._found):
            self._overflow += 1
        else:
            self._found[key] = None if offset is None else (offset, length)

    def records(self, *, source_format: str, format_version: str, offset: int, length: int) -> list[Warning]:
        """To yield before the `Message`. Warnings with no place of their own get the range given here."""
        if not self._found:
            return []
        found = dict(self._found)
        if self._overflow:
            found["MORE_WARNINGS", f"{self._overflow} further warnings are not shown"] = None
        return [
            Warning(
                source_format=source_format,
                format_version=format_version,
                offset=place[0] if place else offset,
                length=place[1] if place else length,
                code=code,
                detail=detail,
            )
            for (code, detail), place in found.items()
        ]


def checked_date(
    year: int, month: int, day: int, *, profile: Profile, warnings: Warnings, offset: int | None = None
) -> date:
    check_year(year, offset=offset)
    try:
        return date(year, month, day)
    except ValueError:
        written = f"{year:04}-{month:02}-{day:02}"
    # Banks that count interest in 30-day months also write the 29th in a common year.
    if month == 2 and day in (29, 30) and Tolerance.FEBRUARY_30 in profile.tolerances:
        last = date(year, 2, calendar.monthrange(year, 2)[1])
        warnings.add("FEBRUARY_30", f"{written} was read as {last}", offset=offset)
        return last
    raise Undecodable(Reason.INVALID_DATE, f"{written} is not a date", offset=offset)


def check_year(year: int, *, offset: int | None = None) -> None:
    if year not in limits.YEARS:
        detail = f"The year {year:04} is not between {limits.YEARS[0]} and {limits.YEARS[-1]}"
        raise Undecodable(Reason.INVALID_DATE, detail, offset=offset)


def check_turnover(total: Decimal | int, currency: str) -> None:
    """A statement's entries must add up to a sum that the database can hold."""
    if total >= _LARGE and total * 10 ** MINOR_DIGITS[currency] >= limits.TURNOVER_MINOR_UNITS:
        raise Undecodable(Reason.LIMIT_EXCEEDED, f"The statement's entries add up to {total} {currency}: too much")


def allowed_by(tolerance: Tolerance) -> str:
    """To end the detail of a refusal that a profile can lift."""
    return f". The tolerance {tolerance} in the bank's profile allows this"


def check_version(format_version: str, profile: Profile) -> None:
    if profile.allowed_versions and format_version not in profile.allowed_versions:
        raise Undecodable(Reason.VERSION_NOT_ALLOWED, f"The bank's profile does not allow {format_version}")


def rejection(
    error: Undecodable, stream: BinaryIO, *, source_format: str, format_version: str, offset: int, length: int
) -> Rejection:
    """Refuses the unit at `offset`. The stream is read for the unit's first bytes, and left where it was."""
    position = stream.tell()
    stream.seek(offset)
    head = stream.read(min(length, HEX_BYTES))
    stream.seek(position)
    return Rejection(
        source_format=source_format,
        format_version=format_version,
        offset=offset,
        length=length,
        exception_code=error.reason,
        # It may quote the file, and must be safe to store and print.
        detail="".join(c if c.isprintable() else "?" for c in error.detail[:DETAIL_CHARACTERS]),
        fault_offset=error.offset,
        fault_length=error.length,
        line=error.line,
        path=error.path,
        hex=head.hex(),
    )
