"""Transaction codes and service classes."""

from typing import Literal, NamedTuple

from ingestion.formats.records import Direction

Purpose = Literal["return", "live", "prenote", "zero-dollar"]


class TransactionCode(NamedTuple):
    direction: Direction
    # A "return" code also serves a notification of change.
    purpose: Purpose


def _table(*rows: tuple[Direction, Purpose, str]) -> dict[str, TransactionCode]:
    return {code: TransactionCode(direction, purpose) for direction, purpose, codes in rows for code in codes.split()}


# Checking, savings, general ledger and loan accounts, in that order.
TRANSACTION_CODES = _table(
    ("credit", "return", "21 31 41 51"),
    ("credit", "live", "22 32 42 52"),
    ("credit", "prenote", "23 33 43 53"),
    ("credit", "zero-dollar", "24 34 44 54"),
    ("debit", "return", "26 36 46 56"),
    ("debit", "live", "27 37 47 55"),
    ("debit", "prenote", "28 38 48"),
    ("debit", "zero-dollar", "29 39 49"),
)
ADVICE_CODES = _table(("credit", "live", "81 83 85 87"), ("debit", "live", "82 84 86 88"))

# What a batch of each class may hold.
SERVICE_CLASSES: dict[str, tuple[Direction, ...]] = {
    "200": ("credit", "debit"),
    "220": ("credit",),
    "225": ("debit",),
    "280": ("credit", "debit"),
}
