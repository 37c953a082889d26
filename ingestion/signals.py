"""Sent inside the transaction, so that what a higher layer writes stands or falls with the fact."""

from django.dispatch import Signal

# payments: list[Payment], now
payments_stored = Signal()
