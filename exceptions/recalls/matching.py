"""Which credit a recall is about. A UETR, or a reference with the amount, identifies one; amount and date only hint."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q

from exceptions.recalls.models import Recall
from ingestion.models import Direction, Entry
from reconciliation.models import Movement
from reconciliation.rules.evidence import MT_REFERENCE_LENGTH, WINDOW_DAYS, fold, is_cut

_AROUND_ITS_DATE = timedelta(days=10)
# Where the request gives no date.
_BEFORE_THE_REQUEST = timedelta(days=60)
_MOST_CANDIDATES = 20


class Candidate(NamedTuple):
    # Higher is better.
    weight: int
    credit: Movement
    why: str


_UETR, _REFERENCE_AND_AMOUNT, _REFERENCE, _AMOUNT = 3, 2, 1, 0


def candidates(recall: Recall) -> list[Candidate]:
    """The likeliest first."""
    credits = _credits(recall)
    entries = Entry.objects.filter(link__movement__in=credits).select_related("link")
    weighed = (
        _weigh(recall, credit, [entry for entry in entries if entry.link.movement_id == credit.pk])
        for credit in credits
    )
    return sorted(filter(None, weighed), key=lambda candidate: -candidate.weight)


def identified(found: list[Candidate]) -> Candidate | None:
    best = [candidate for candidate in found if candidate.weight == found[0].weight]
    return best[0] if len(best) == 1 and best[0].weight >= _REFERENCE_AND_AMOUNT else None


def _references(recall: Recall) -> set[str]:
    request = recall.request
    return {request.reference, request.original_instruction_id, request.original_transaction_id} - {""}


def _credits(recall: Recall) -> list[Movement]:
    request = recall.request
    # A date at the very end of the calendar would overflow.
    dated = request.value_date if request.value_date and 1 < request.value_date.year < 9999 else None
    day = dated or recall.received_at.date()
    first = day - (_AROUND_ITS_DATE if dated else _BEFORE_THE_REQUEST)
    credits = Movement.objects.filter(
        direction=Direction.CREDIT, reversal=False, day__range=(first, day + _AROUND_ITS_DATE)
    )
    if recall.bank_id:
        credits = credits.filter(account__bank=recall.bank_id)
    whole = _references(recall)
    references = whole | {cut for text in whole for cut in (text[:MT_REFERENCE_LENGTH], f"{text[:15]}+")}
    tests = [Q(uetr=request.uetr)] if request.uetr else []
    tests += [Q(reference__in=references) | Q(bank_reference__in=whole)] if whole else []
    tests += [Q(amount=recall.amount, currency=request.currency)] if request.amount is not None else []
    credits = credits.select_related("account__bank").order_by("-day", "-sequence")
    return list(dict.fromkeys(credit for test in tests for credit in credits.filter(test)[:_MOST_CANDIDATES]))


def _weigh(recall: Recall, credit: Movement, entries: list[Entry]) -> Candidate | None:
    request = recall.request
    extras = [entry.extra or {} for entry in entries]
    uetrs = {entry.uetr.lower() for entry in entries} - {""}
    theirs = {text for entry in entries for text in (entry.reference, entry.bank_reference) if text}
    theirs.update(text for extra in extras for text in extra.get("other_references", ()))
    shared = any(fold(a) == fold(b) or is_cut(a, b) for a in _references(recall) for b in theirs)
    same_amount = (credit.amount, credit.currency) == (recall.amount, request.currency)
    days = abs((credit.value_date - request.value_date).days) if request.value_date else None

    if request.uetr in uetrs:
        weight = _UETR
    elif request.uetr and uetrs:
        return None
    elif shared:
        # A payer may use one reference and amount every week.
        weight = _REFERENCE_AND_AMOUNT if same_amount and (days or 0) <= WINDOW_DAYS else _REFERENCE
    elif same_amount and (days or 0) <= WINDOW_DAYS:
        weight = _AMOUNT
    else:
        return None
    alike = {"UETR": weight == _UETR, "reference": shared, "amount": same_amount, "value date": days == 0}
    *first, last = (name for name, same in alike.items() if same)
    return Candidate(weight, credit, f"Same {', '.join(first)} and {last}" if first else f"Same {last}")
