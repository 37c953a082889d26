"""Which account a person means."""

from access.errors import Refused
from banks.identifiers import normalise_account, normalise_bic
from banks.models import Account, BankProfile


def find_account(typed: str) -> Account:
    """Takes a number or an alias, narrowed if need be as NUMBER:CURRENCY, NUMBER:BIC or NUMBER:CURRENCY:BIC."""
    found = _spelled(typed)
    if not found:
        number, *narrowed = typed.split(":")
        found = [a for a in _spelled(number) if all(_fits(a, normalise_bic(word)) for word in narrowed)]
    if not found:
        raise Refused(f"There is no account {typed}.")
    if len(found) > 1:
        by_currency = len({account.currency for account in found}) == len(found)
        names = (f"{a.number}:{a.currency}" + ("" if by_currency else f":{a.bank.bic}") for a in found)
        raise Refused(f"{typed} could be {len(found)} accounts. Name one of: {', '.join(names)}")
    return found[0]


def _spelled(typed: str) -> list[Account]:
    """An account's own number wins over another's alias."""
    number, accounts = normalise_account(typed), Account.objects.select_related("bank")
    if found := list(accounts.filter(number=number)):
        return found
    found = [account for account in accounts.exclude(aliases="") if number in account.alias_list]
    for profile in BankProfile.objects.filter(state=BankProfile.State.ACTIVE):
        for alias, ours in profile.account_aliases.items():
            if normalise_account(alias) == number:
                found += accounts.filter(bank=profile.bank_id, number=normalise_account(ours))
    return list(dict.fromkeys(found))


def _fits(account: Account, word: str) -> bool:
    return word == account.currency or word.ljust(11, "X") == account.bank.bic.ljust(11, "X")
