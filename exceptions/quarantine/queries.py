"""An item is a standing rejection. Its case has the rejection's primary key as its key."""

from collections.abc import Iterable
from typing import Any

from django.db.models import CharField, Count, Exists, Max, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Cast

from exceptions.models import Case
from ingestion.formats.advice import ADVICE, Advice
from ingestion.formats.reasons import Reason
from ingestion.models import Rejection

KIND = Case.Kind.QUARANTINE


def advice_for(code: str) -> Advice:
    """A later release, running beside this one, may know more codes."""
    return ADVICE[Reason(code)] if code in Reason.__members__ else Advice(code, "", "")


def open_cases() -> QuerySet[Case]:
    return Case.objects.filter(kind=KIND, state=Case.State.OPEN)


def its_case() -> QuerySet[Case]:
    """A subquery, for a query of rejections."""
    return Case.objects.filter(kind=KIND, key=Cast(OuterRef("pk"), CharField()))


def live_items() -> QuerySet[Rejection]:
    """What may still be read or sent: all that is refused, but for what a person has resolved or dismissed."""
    return Rejection.objects.filter(~Exists(its_case().exclude(closed_by="")), cleared_at=None)


def replayable() -> QuerySet[Rejection]:
    """An unknown account's message has been read already, and waits only for its account."""
    return live_items().filter(statement=None, file__decoded_at__isnull=False)


def rejection_ids(cases: QuerySet[Case]) -> list[int]:
    return [int(key) for key in cases.filter(kind=KIND).values_list("key", flat=True)]


def groups() -> Iterable[dict[str, Any]]:
    """The open items by cause and bank, as one remedy mends a whole group."""
    figures = {
        "count": Count("pk"),
        "unowned": Count("pk", filter=Q(owner=None)),
        "oldest": Min("opened_at"),
        "newest": Max("opened_at"),
        "pressing": Max("urgency"),
        "first": Min("url"),
    }
    rows: Any = open_cases().values("cause", "bank", "bank__name").annotate(**figures)
    return [row | {"advice": advice_for(row["cause"])} for row in rows.order_by("-pressing", "oldest")]
