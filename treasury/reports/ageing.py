"""What has been waiting, and for how long."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from django.db import models
from django.db.models import Count, F, Q, QuerySet, Value
from django.utils import timezone
from more_itertools import map_reduce

from banks.calendars import business_days
from banks.models import Bank
from exceptions.models import Case
from reconciliation.rollout.parity import statement_deadline
from treasury.proofs.values import Code
from treasury.reports import day_totals
from treasury.reports.question import Question
from treasury.reports.statements import findings_between

# Each with the age in days at which it starts.
BANDS = {"Under a day": 0, "1 to 2 days": 1, "3 to 7 days": 3, "8 to 30 days": 8, "Over 30 days": 31}


def band(age: timedelta) -> str:
    return [name for name, days in BANDS.items() if max(age.days, 0) >= days][-1]


def aged_breaks(question: Question) -> QuerySet[Case]:
    """Those that were open at the end of the day, the oldest first."""
    end = min(datetime.combine(question.day, time.max, timezone.get_current_timezone()), question.now)
    cases = Case.objects.filter(question.on_accounts(), kind=Case.Kind.BREAK, opened_at__lte=end)
    age = models.ExpressionWrapper(Value(end) - F("opened_at"), models.DurationField())
    return (
        cases.filter(Q(state=Case.State.OPEN) | Q(closed_at__gt=end))
        .annotate(age=age)
        .select_related("bank", "account", "owner")
        .order_by("opened_at")
    )


@dataclass(frozen=True, slots=True)
class Lateness:
    bank: Bank
    source: str
    received: int
    late: int
    worst: timedelta | None
    missing: int


def late_files(question: Question) -> list[Lateness]:
    banks, ours = Bank.objects.in_bulk(), question.on_accounts()
    arrived = map_reduce(day_totals.arrivals(question), lambda row: (row.bank, row.source))

    gaps = findings_between(question.first, question.day).filter(ours, code=Code.MISSING_STATEMENT)
    runs = gaps.standing(question.now).values_list("account__bank", "source", "day", "last_day").annotate(Count("pk"))
    missing: Counter[tuple[int, str]] = Counter()
    for key, source, first, last, accounts in runs:
        days = business_days(banks[key], max(first, question.first), min(last or question.day, question.day))
        missing[key, source] += accounts * sum(statement_deadline(banks[key], day) <= question.now for day in days)

    rows = []
    for key, source in {*arrived, *+missing}:
        own = arrived.get((key, source), ())
        received, late = sum(row.received for row in own), sum(row.late for row in own)
        worst = timedelta(seconds=max(row.worst_seconds for row in own)) if late else None
        rows.append(Lateness(banks[key], source, received, late, worst, missing[key, source]))
    return sorted(rows, key=lambda row: (-row.missing, -row.late, row.bank.name, row.source))
