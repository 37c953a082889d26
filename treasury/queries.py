"""What other pages ask of treasury."""

from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import Count, Min, Q
from django.urls import reverse

from banks.models import Bank
from treasury.models import Finding, FindingQuerySet
from treasury.proofs.values import Code


@dataclass(frozen=True)
class Late:
    """One bank's statements that are past their deadline and have not come."""

    bank: Bank
    accounts: int
    # The earliest day that lacks one, and its deadline.
    day: date
    due_at: datetime

    @property
    def url(self) -> str:
        return grid_url(self.bank)


def grid_url(bank: Bank) -> str:
    return f"{reverse('statement_grid')}?bank={bank.pk}"


def overdue(now: datetime) -> FindingQuerySet:
    return Finding.objects.filter(code=Code.MISSING_STATEMENT, due_at__lte=now)


def late_statements(now: datetime) -> list[Late]:
    """By bank, the longest wait first, in two queries. It needs no worker to notice that a deadline has passed.

    Closing its case takes a gap in the past off this list, but never a silence that goes on.
    """
    rows = (
        overdue(now)
        .with_closed()
        .filter(Q(closed=False) | Q(last_day=None))
        .values_list("account__bank")
        .annotate(Count("account", distinct=True), Min("day"), first_due=Min("due_at"))
        .order_by("first_due", "account__bank")
    )
    banks = Bank.objects.in_bulk()
    return [Late(banks[bank], *rest) for bank, *rest in rows]
