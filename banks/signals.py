from typing import Any

from django.dispatch import Signal

from banks.models import Account

# Sent with `account`, inside the transaction, when an account is created or what it may send has changed.
account_saved = Signal()


def announce(account: Account, before: dict[str, Any]) -> None:
    """`before` is the account's audit snapshot, or empty for a new one."""
    if not before or any(before[name] != getattr(account, name) for name in ("blocked", "publish_from", "channels")):
        account_saved.send(sender=Account, account=account)
