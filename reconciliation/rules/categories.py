"""Which kind of funds an entry is."""

from collections.abc import Iterable
from dataclasses import dataclass

from reconciliation.rules.values import Entry

BROKER, CLIENT, COMPANY = "Broker Funds", "Client Funds", "Company Funds"
CLIENT_PAYMENT, RETURN = "Client Payment Funds", "Return Funds"
CATEGORIES = (BROKER, CLIENT, COMPANY, CLIENT_PAYMENT, RETURN)

_RETURN_CODES = ("RTI", "RRTN", "UPDD", "RPCR")


@dataclass(frozen=True, slots=True, kw_only=True)
class CategoryRule:
    """An empty condition always holds. A text condition may list alternatives, with semicolons between."""

    name: str
    category: str
    account_id: int | None = None
    sender_bic: str = ""
    direction: str = ""
    counterparty: str = ""
    transaction_code: str = ""
    text: str = ""
    returns_only: bool = False

    def fits(self, entry: Entry, account_id: int) -> bool:
        return (
            self.account_id in (None, account_id)
            and self.direction in ("", entry.direction)
            and entry.statement.sender.startswith(self.sender_bic.upper())
            and (not self.returns_only or is_return(entry))
            and _mentions(self.transaction_code, entry.transaction_code)
            and _mentions(self.counterparty, entry.counterparty, entry.counterparty_account, entry.counterparty_bic)
            and _mentions(self.text, entry.remittance, entry.reference)
        )


# Tried after the configured rules, so that every entry has a category.
DEFAULT_RULES = (
    CategoryRule(name="Default: returns and reversals", category=RETURN, returns_only=True),
    CategoryRule(
        name="Default: charges and interest",
        category=COMPANY,
        transaction_code="NCHG; NCOM; NINT; FCHG; FINT; CHRG; COMM; FEES; INTR",
    ),
    CategoryRule(name="Default: foreign exchange", category=BROKER, transaction_code="NFEX; FORX"),
    CategoryRule(name="Default: other credits", category=CLIENT, direction="credit"),
    CategoryRule(name="Default: other debits", category=CLIENT_PAYMENT, direction="debit"),
)


def categorise(entry: Entry, account_id: int, rules: Iterable[CategoryRule]) -> CategoryRule:
    return next(rule for rule in (*rules, *DEFAULT_RULES) if rule.fits(entry, account_id))


def is_return(entry: Entry) -> bool:
    """Banks differ on which of the three signals they set."""
    return entry.reversal or bool(entry.return_reason) or entry.transaction_code.endswith(_RETURN_CODES)


def _mentions(condition: str, *fields: str) -> bool:
    if not condition:
        return True
    text = "\n".join(fields).casefold()
    return any(wanted.strip() in text for wanted in condition.casefold().split(";") if wanted.strip())
