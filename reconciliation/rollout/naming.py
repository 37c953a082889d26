"""Which account a person means."""

import re

from access.errors import Refused
from banks.identifiers import bic11, normalise_account, normalise_bic
from banks.models import Account, BankProfile


def find_accounts(words: list[str]) -> list[Account]:
    """Refuses, naming every word that is not exactly one account."""
    # The shell splits an IBAN that was pasted with its spaces and no quotes.
    if len(words) > 1 and not all(map(_candidates, words)) and _candidates(" ".join(words)):
        words = [" ".join(words)]
    found = {typed: _candidates(typed) for typed in words}
    if problems := [_problem(typed, accounts) for typed, accounts in found.items() if len(accounts) != 1]:
        raise Refused("\n".join(problems))
    return [accounts[0] for accounts in found.values()]


def _candidates(typed: str) -> list[Account]:
    """Takes a number or an alias, narrowed if need be by a currency or a BIC after a colon. Pages write NUMBER EUR."""
    number, *narrowed = re.sub(r"[\s/]*\b([A-Za-z]{3})$", r":\1", typed.strip(" ,;")).split(":")
    narrowed = [normalise_bic(word) for word in narrowed if word]
    return _spelled(typed) or [account for account in _spelled(number) if all(_fits(account, w) for w in narrowed)]


def _problem(typed: str, found: list[Account]) -> str:
    if not found:
        return f"There is no account {typed}."
    by_currency = len({account.currency for account in found}) == len(found)
    names = (f"{a.number}:{a.currency}" + ("" if by_currency else f":{a.bank.bic}") for a in found)
    return f"{typed} could be {len(found)} accounts. Name one of: {', '.join(names)}"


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
    return word == account.currency or bic11(word) == bic11(account.bank.bic)
