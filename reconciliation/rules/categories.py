"""Which kind of funds a movement is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from reconciliation.rules.category_signs import LearnedRule, Subject, is_return, plain_text
from reconciliation.rules.evidence import spelled_out, squash
from reconciliation.rules.values import Entry, Movement

BROKER, CLIENT, COMPANY = "Broker Funds", "Client Funds", "Company Funds"
CLIENT_PAYMENT, RETURN = "Client Payment Funds", "Return Funds"
CATEGORIES = (BROKER, CLIENT, COMPANY, CLIENT_PAYMENT, RETURN)

# These stand in the place of a rule's name.
BY_LEGACY = "The legacy service's own category"
BY_A_PERSON = "Corrected by a person"

_SPELLED = {squash(category): category for category in CATEGORIES}
_LONGEST_LABEL = 100
_CODES = ("transaction_code",)
_PARTIES = ("counterparty", "counterparty_account", "counterparty_bic")
_TEXTS = ("remittance", "reference")
_SPACED_IBAN = re.compile(r"[a-z]{2}\d\d( [a-z\d]{1,4})+")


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
        return self.holds_for(Subject([entry], account_id))

    def holds_for(self, subject: Subject) -> bool:
        """Each condition may be met by another entry: MX may name the counterparty that MT leaves out."""
        entries = subject.entries
        return (
            self.account_id in (None, subject.account_id)
            and self.direction in ("", subject.direction)
            and (not self.returns_only or any(map(is_return, entries)))
            and (not self.sender_bic or any(e.statement.sender.startswith(self.sender_bic.upper()) for e in entries))
            and (not self.transaction_code or _mentions(self.transaction_code, _CODES, entries))
            and (not self.counterparty or _mentions(self.counterparty, _PARTIES, entries))
            and (not self.text or _mentions(self.text, _TEXTS, entries))
        )


AnyRule = CategoryRule | LearnedRule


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


def categorise(entry: Entry, account_id: int, rules: Iterable[AnyRule], twins: Iterable[Entry] = ()) -> AnyRule:
    """`twins` are the movement's other entries."""
    return first_fit(Subject((entry, *twins), account_id), rules)


def first_fit(subject: Subject, rules: Iterable[AnyRule]) -> AnyRule:
    return next(rule for rule in (*rules, *DEFAULT_RULES) if rule.holds_for(subject))


def category_columns(
    movement: Movement,
    account_id: int,
    rules: Iterable[AnyRule],
    stored: Mapping[str, Any] | None,
    *,
    sending: Entry | None = None,
) -> dict[str, str]:
    """`stored` is its row so far. `sending` is the entry that would be sent, where none has been."""
    witnesses = movement.witnesses
    ours = first_fit(Subject(witnesses, account_id), rules)
    if stored and stored.get("published_entry"):
        category, rule = stored["category"], stored["category_rule"]
    elif stored and stored["corrected_category"]:
        category, rule = stored["corrected_category"], BY_A_PERSON
    elif label := legacy_label(sending or movement.lead):
        category, rule = label, BY_LEGACY
    else:
        category, rule = ours.category, ours.name
    legacy = next(filter(None, map(legacy_label, witnesses)), "")
    return {
        "category": category,
        "category_rule": rule,
        "own_category": ours.category,
        # "CLIENT_FUNDS" agrees with "Client Funds".
        "legacy_category": legacy and _SPELLED.get(squash(legacy), legacy),
    }


def legacy_label(entry: Entry) -> str:
    return entry.extra.get("category", "")[:_LONGEST_LABEL]


def _mentions(condition: str, fields: Sequence[str], entries: Iterable[Entry]) -> bool:
    text = _spellings("\n".join([getattr(entry, name) for entry in entries for name in fields]), between="\n")
    return _any_of(condition).search(text) is not None


def _spellings(text: str, *, between: str) -> str:
    """MT has no ü, so a bank writes Müller as MULLER or as MUELLER. A rule must hold when its account moves to MX."""
    if text.isascii():
        return text.lower()
    return f"{plain_text(text)}{between}{plain_text(spelled_out(text))}"


@lru_cache(maxsize=4096)
def _any_of(condition: str) -> re.Pattern[str]:
    wanted = list(filter(None, map(str.strip, _spellings(condition, between=";").split(";"))))
    wanted += [text.replace(" ", "") for text in wanted if _SPACED_IBAN.fullmatch(text)]
    # "(?!)" matches nothing.
    return re.compile("|".join(map(re.escape, wanted)) or "(?!)")
