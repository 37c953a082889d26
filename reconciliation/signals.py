"""Sent inside the transaction, under the accounts' locks, so that what a listener writes stands or falls with it."""

from django.dispatch import Signal

# days: set[(account id, date)] on which a movement appeared, changed or went; now
movements_changed = Signal()
# statements: list[Statement], whose entries all have their movement now; now
statements_reconciled = Signal()
# messages: list[OutboxMessage], the bank account entries that were just queued; now
movements_published = Signal()
