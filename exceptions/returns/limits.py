"""When a return from the API needs a second person. There is no exchange rate here, so each currency has its limit."""

import re
from decimal import Decimal

from django.core.exceptions import ImproperlyConfigured

from banks.money import MINOR_DIGITS

_LIMIT = re.compile(r"([A-Z]{3}) *[=: ] *([0-9]+(?:\.[0-9]+)?)")


def approval_limits(setting: str) -> dict[str, Decimal]:
    limits = {}
    for item in filter(None, map(str.strip, re.split("[,;]", setting.upper()))):
        found = _LIMIT.fullmatch(item)
        if not found or found[1] not in MINOR_DIGITS:
            raise ImproperlyConfigured(
                f"RECON_RETURN_APPROVAL_ABOVE: {item!r} is not a currency and an amount. Write EUR=10000,USD=12000."
            )
        limits[found[1]] = Decimal(found[2])
    return limits


def needs_approval(total: Decimal, currency: str, limits: dict[str, Decimal]) -> bool:
    """`total` is of all the credit's returns, so that splitting one does not get round the limit."""
    return bool(limits) and total > limits.get(currency, 0)
