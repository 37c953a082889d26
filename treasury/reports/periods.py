"""What the statements of a period add up to. Of an account's two sources, each day uses the one that counts."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from banks.models import Account
from database.sums import ExactSum
from ingestion.models import Entry
from treasury.models import Flow, Proof
from treasury.reports.question import Question


@dataclass(frozen=True, slots=True)
class Roll:
    account: Account
    opening: int | None
    credits: int
    debits: int
    closing: int | None
    # The statement that the closing balance comes from.
    closed_on: date | None
    back_valued: int
    back_valued_net: int

    @property
    def currency(self) -> str:
        return self.account.currency

    @property
    def unexplained(self) -> int | None:
        """What no entry accounts for: a statement or a page is missing, or does not add up."""
        if self.opening is None or self.closing is None:
            return None
        return self.closing - self.opening - self.credits + self.debits


def roll_forward(question: Question) -> list[Roll]:
    first, last, ours = question.first, question.day, question.on_accounts()
    within = Proof.objects.filter(ours, counts=True, day__range=(first, last))
    sums = within.values_list("account").annotate(into=ExactSum("credits"), out=ExactSum("debits"))
    turnover = {account: (credits, debits) for account, credits, debits in sums}
    closings = {
        row[0]: row[1:] for row in Proof.objects.closing_by(last).filter(ours).values_list("account", "closing", "day")
    }
    openings = _openings(question)
    shifts = _shifts(question)

    def roll(account: Account) -> Roll:
        shift, opening = shifts[account.pk], openings.get(account.pk)
        credits, debits = turnover.get(account.pk, (0, 0))
        closing, closed_on = closings.get(account.pk, (None, None))
        return Roll(
            account=account,
            opening=None if opening is None else opening + shift["opening"],
            credits=credits + shift["credits"],
            debits=debits + shift["debits"],
            closing=None if closing is None else closing + shift["closing"],
            closed_on=closed_on,
            back_valued=shift["back_valued"],
            back_valued_net=shift["back_valued_net"],
        )

    return [roll(account) for account in question.accounts()]


def _openings(question: Question) -> dict[int, int | None]:
    """The last closing balance before the period or, for an account that has none, its first opening."""
    its_own = Proof.objects.filter(account=OuterRef("pk"), counts=True)
    before = its_own.filter(day__lt=question.first, closing__isnull=False).order_by("-day").values("closing")
    first = its_own.filter(day__range=(question.first, question.day)).order_by("day").values("opening")
    accounts = Account.objects.filter(question.on_accounts("pk")).order_by()
    return dict(accounts.values_list("pk", Coalesce(Subquery(before[:1]), Subquery(first[:1]))))


def _shifted(question: Question) -> QuerySet[Flow]:
    """Flows dated otherwise than their statement, with some date on or after the start and some up to the end."""
    dates = ("day", "booking_date", "value_date")
    reaches_start = Q(*((f"{name}__gte", question.first) for name in dates), _connector=Q.OR)
    reaches_end = Q(*((f"{name}__lte", question.day) for name in dates), _connector=Q.OR)
    return Flow.objects.filter(
        reaches_start, reaches_end, question.on_accounts("proof__account"), shifted=True, proof__counts=True
    )


def _shifts(question: Question) -> dict[int, Counter[str]]:
    """Moves each such flow from its statement's day to its own date."""
    first, last = question.first, question.day
    shifts: dict[int, Counter[str]] = defaultdict(Counter)
    rows = _shifted(question).values_list(
        "proof__account", "day", "booking_date", "value_date", "credits", "debits", "entries"
    )
    for account, day, booked, valued, credits, debits, entries in rows:
        shift, own = shifts[account], booked if question.basis == "booking" else valued
        shift["opening"] += ((own < first) - (day < first)) * (credits - debits)
        shift["closing"] += ((own <= last) - (day <= last)) * (credits - debits)
        moved_in = (first <= own <= last) - (first <= day <= last)
        shift["credits"] += moved_in * credits
        shift["debits"] += moved_in * debits
        if valued < booked and valued <= last and booked >= first:
            shift["back_valued"] += entries
            shift["back_valued_net"] += credits - debits
    return shifts


def back_valued(question: Question) -> QuerySet[Entry]:
    """Entries with a value date before their booking date, which change some day of the period."""
    proofs = _shifted(question).filter(value_date__lt=F("booking_date")).values("proof")
    return (
        Entry.objects.filter(statement__proof_page__proof__in=proofs, statement__proof_page__superseded=False)
        .annotate(booked=Coalesce("booking_date", "statement__proof_page__proof__day"))
        .filter(status=Entry.Status.BOOKED, value_date__lt=F("booked"))
        .filter(value_date__lte=question.day, booked__gte=question.first)
        .select_related("statement__account__bank")
        .order_by("booked")
    )


@dataclass(frozen=True, slots=True)
class CategoryFlow:
    currency: str
    category: str
    credits: int
    debits: int
    entries: int

    @property
    def net(self) -> int:
        return self.credits - self.debits


def flows(question: Question) -> list[CategoryFlow]:
    rows = Flow.objects.filter(
        question.on_accounts("proof__account"), proof__counts=True, proof__day__range=(question.first, question.day)
    )
    grouping = ("proof__account__currency", "category")
    sums = rows.values_list(*grouping).order_by(*grouping)
    sums = sums.annotate(into=ExactSum("credits"), out=ExactSum("debits"), count=Sum("entries"))
    return [CategoryFlow(*row) for row in sums]


@dataclass(frozen=True, slots=True)
class DayBalance:
    currency: str
    day: date
    balance: int
    accounts: int


def balances(question: Question) -> list[DayBalance]:
    """Each currency's booked balance on the days of its statements. An account's last one is carried forward."""
    its_own = Proof.objects.filter(account=OuterRef("pk"), counts=True, closing__isnull=False)
    before = Subquery(its_own.filter(day__lt=question.first).order_by("-day").values("closing")[:1])
    accounts = list(Account.objects.filter(question.on_accounts("pk")).order_by().values_list("pk", "currency", before))
    currencies = {account: currency for account, currency, _ in accounts}
    held: dict[str, dict[int, int]] = defaultdict(dict)
    for account, currency, closing in accounts:
        if closing is not None:
            held[currency][account] = closing
    changes: dict[tuple[str, date], dict[int, int]] = defaultdict(dict)
    within = Proof.objects.filter(question.on_accounts(), counts=True, day__range=(question.first, question.day))
    for account, closing, day in within.values_list("account", "closing", "day"):
        if closing is not None and account in currencies:
            changes[currencies[account], day][account] = closing
    rows = []
    for (currency, day), closings in sorted(changes.items()):
        held[currency] |= closings
        rows.append(DayBalance(currency, day, sum(held[currency].values()), len(held[currency])))
    return rows


class Arrivals(NamedTuple):
    """The statements that came from one bank and source, for accounts in one currency."""

    bank: int
    source: str
    currency: str
    received: int
    late: int
    worst_seconds: float


def arrivals(question: Question) -> list[Arrivals]:
    proofs = Proof.objects.filter(question.on_accounts(), day__range=(question.first, question.day))
    groups = proofs.values_list("account__bank", "source", "account__currency")
    return [
        Arrivals(bank, source, currency, received, late, worst.total_seconds() if worst else 0)
        for bank, source, currency, received, late, worst in groups.annotate(Count("pk"), Count("delay"), Max("delay"))
    ]
