"""Which bank, account and profile a message means."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from banks.identifiers import is_iban, normalise_account
from banks.models import Account, Bank, BankProfile
from banks.profile import Profile

_DEFAULT_PROFILE = Profile()


class Listing(NamedTuple):
    id: int
    bank_id: int
    number: str
    currency: str


class Directory:
    """A snapshot of the configuration. `drafts` stand in for the active profiles that they would replace."""

    def __init__(self, *, drafts: Iterable[BankProfile] = ()) -> None:
        self._bics = {bank.pk: bank.sender_bic8s for bank in Bank.objects.all()}
        self._accounts: dict[str, set[Listing]] = defaultdict(set)
        for *fields, aliases in Account.objects.order_by().values_list(*Listing._fields, "aliases"):
            listing = Listing(*fields)
            for spelling in (listing.number, *(map(normalise_account, aliases.split(";")) if aliases else ())):
                self._accounts[spelling].add(listing)

        active = BankProfile.objects.filter(state=BankProfile.State.ACTIVE)
        rows = {(row.bank_id, row.branch_bic): row for row in (*active, *drafts)}
        self._profiles = {key: row.as_profile() for key, row in rows.items()}
        for row in rows.values():
            for alias, number in row.account_aliases.items():
                named = {a for a in self._accounts[normalise_account(number)] if a.bank_id == row.bank_id}
                self._accounts[normalise_account(alias)] |= named

    def account(self, number: str, currency: str, sender: str) -> Listing | None:
        """None unless exactly one account fits."""
        found = [a for a in self._spelled(number) if not currency or a.currency == currency]
        if sender:
            # An IBAN names one account worldwide. Any other number means something only at its own bank.
            found = self._sent_by(found, sender) or [a for a in found if is_iban(a.number)]
        return found[0] if len(found) == 1 else None

    def bank_id(self, sender: str, number: str = "") -> int | None:
        holders = {a.bank_id for a in self._spelled(number)}
        senders = {bank_id for bank_id, bics in self._bics.items() if sender[:8] in bics}
        found = (senders & holders) or senders or holders
        return next(iter(found)) if len(found) == 1 else None

    def profile(self, bank_id: int | None, sender: str) -> Profile:
        if bank_id is None:
            return _DEFAULT_PROFILE
        branch = self._profiles.get((bank_id, sender.ljust(11, "X")))
        return branch or self._profiles.get((bank_id, ""), _DEFAULT_PROFILE)

    def _spelled(self, written: str) -> set[Listing]:
        number = normalise_account(written)
        if found := self._accounts.get(number):
            return found
        # Field 25 often has the currency after the number, or the bank's BIC before it.
        bic, _, rest = number.partition("/")
        with_bic = {a for a in self._accounts.get(rest, ()) if bic[:8] in self._bics[a.bank_id]}
        return with_bic or {a for a in self._accounts.get(number[:-3].rstrip("/"), ()) if a.currency == number[-3:]}

    def _sent_by(self, accounts: list[Listing], sender: str) -> list[Listing]:
        return [a for a in accounts if sender[:8] in self._bics[a.bank_id]]
