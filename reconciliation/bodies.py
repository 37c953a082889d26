"""The bank account entry that the back office reads. Fields may be added, and never renamed or removed."""

import json

from banks.models import Account
from banks.money import from_minor
from reconciliation.rules.values import Entry

SCHEMA_VERSION = 1


def bank_account_entry(*, movement_id: str, entry: Entry, account: Account, category: str) -> str:
    """Only what the sending entry itself says: a twin may have been paired by chance."""
    body = {
        "schema_version": SCHEMA_VERSION,
        "id": movement_id,
        "account": account.number,
        "bank_bic": account.bank.bic,
        "currency": account.currency,
        "amount": f"{from_minor(entry.amount, account.currency):f}",
        "direction": entry.direction,
        "reversal": entry.reversal,
        "value_date": entry.value_date,
        "booking_date": entry.booking_date,
        "reference": entry.reference,
        "bank_reference": entry.bank_reference,
        "uetr": entry.uetr,
        "counterparty": entry.counterparty,
        "counterparty_account": entry.counterparty_account,
        "remittance": entry.remittance,
        "transaction_code": entry.transaction_code,
        "return_reason": entry.return_reason,
        "category": category,
        "source": entry.source,
        "channel": entry.channel,
    }
    # Escaped to ASCII, as SQS refuses some characters.
    return json.dumps(body, default=str, separators=(",", ":"))
