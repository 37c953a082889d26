"""Each day's balances, flows and arrivals are stored, so that a month's report costs no more than a day's.

Every day with a statement is stored, up to some last day. What comes after that is added up when it is asked for.
"""

from collections import defaultdict
from dataclasses import astuple, replace
from datetime import date, datetime, timedelta

from django.db.models import Max, Min

from treasury.models import DayTotals, Proof
from treasury.reports import periods
from treasury.reports.periods import Arrivals, CategoryFlow, DayBalance
from treasury.reports.question import Question

_DAYS_PER_RUN = 40


def forget(since: date) -> None:
    """Call it in the transaction that changes that day. A balance is carried forward, so later days go too."""
    DayTotals.objects.filter(day__gte=since).delete()


def keep(now: datetime) -> None:
    if incomplete := DayTotals.objects.filter(arrivals__isnull=True).aggregate(first=Min("day"))["first"]:
        forget(incomplete)
    later = Proof.objects.filter(day__gt=DayTotals.objects.aggregate(last=Max("day"))["last"] or date.min)
    for day in later.order_by("day").values_list("day", flat=True).distinct()[:_DAYS_PER_RUN]:
        question = Question(day=day, since=day, now=now)
        DayTotals.objects.create(
            day=day,
            balances=[(row.currency, row.balance, row.accounts) for row in periods.balances(question)],
            flows=[astuple(row) for row in periods.flows(question)],
            arrivals=periods.arrivals(question),
        )


def balances(question: Question) -> list[DayBalance]:
    stored, rest = _stored(question)
    rows = [DayBalance(currency, each.day, *sums) for each in stored for currency, *sums in each.balances]
    rows += periods.balances(rest) if rest else []
    return sorted((row for row in rows if question.currency in ("", row.currency)), key=lambda r: (r.currency, r.day))


def flows(question: Question) -> list[CategoryFlow]:
    stored, rest = _stored(question)
    rows = [row for each in stored for row in each.flows] + [
        astuple(row) for row in (periods.flows(rest) if rest else ())
    ]
    by_category = defaultdict(list)
    for currency, category, *sums in rows:
        if question.currency in ("", currency):
            by_category[currency, category].append(sums)
    return [CategoryFlow(*key, *map(sum, zip(*sums, strict=True))) for key, sums in sorted(by_category.items())]


def arrivals(question: Question) -> list[Arrivals]:
    """A bank and source may have several rows."""
    stored, rest = _stored(question)
    if any(each.arrivals is None for each in stored):
        stored, rest = [], question
    rows = [Arrivals(*row) for each in stored for row in each.arrivals or ()] + (periods.arrivals(rest) if rest else [])
    return [row for row in rows if question.currency in ("", row.currency)]


def _stored(question: Question) -> tuple[list[DayTotals], Question | None]:
    """The stored days that answer it, and the question that is left, if any."""
    # Stored rows name their currency, but nothing else about their accounts.
    if replace(question, currency="").on_accounts():
        return [], question
    stored = list(DayTotals.objects.filter(day__range=(question.first, question.day)).order_by("day"))
    rest = replace(question, since=stored[-1].day + timedelta(days=1)) if stored else question
    return stored, rest if Proof.objects.filter(day__range=(rest.first, rest.day)).exists() else None
