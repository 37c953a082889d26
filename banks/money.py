"""Amounts: `Decimal` in code, integer minor units in the database, never rounded."""

from decimal import Decimal

from iso4217 import Currency

# Withdrawn currencies still turn up in archives, and in entries back-valued across a changeover.
_WITHDRAWN = {"ANG": 2, "BGN": 2, "DEM": 2, "FRF": 2, "HRK": 2, "LTL": 2, "LVL": 2, "NLG": 2, "SLL": 2, "ZWL": 2}
MINOR_DIGITS: dict[str, int] = _WITHDRAWN | {c.code: c.exponent for c in Currency if c.exponent is not None}

# Leaves room to sum many amounts in a 64-bit column.
MAX_MINOR_UNITS = 10**17


class InvalidMoney(ValueError):
    pass


def minor_digits(currency: str) -> int:
    try:
        return MINOR_DIGITS[currency]
    except KeyError:
        raise InvalidMoney(f"{currency[:10]!r} is not an ISO 4217 currency") from None


def to_minor(amount: Decimal, currency: str) -> int:
    if not amount.is_finite() or amount.adjusted() > 18:
        raise InvalidMoney("the amount is too large, or not a number")
    numerator, denominator = amount.as_integer_ratio() if amount.adjusted() > -30 else (int(amount != 0), 10**30)
    units, rest = divmod(numerator * 10 ** minor_digits(currency), denominator)
    if rest:
        raise InvalidMoney(f"{amount} has more decimals than {currency} allows")
    if abs(units) >= MAX_MINOR_UNITS:
        raise InvalidMoney(f"{amount} {currency} is too large")
    return units


def from_minor(units: int, currency: str) -> Decimal:
    """The amount with exactly the currency's own minor digits."""
    return Decimal(units).scaleb(-minor_digits(currency))


def display(units: int, currency: str) -> str:
    return f"{from_minor(units, currency):,f} {currency}"


def plain(units: int, currency: str) -> str:
    """For messages and JSON: a decimal string with no grouping."""
    return f"{from_minor(units, currency):f}"
