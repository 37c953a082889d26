"""Cases open and close by themselves, as their causes come and go. Every call is harmless when repeated."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q
from more_itertools import chunked

from exceptions.models import Case, CaseEvent

CAUSE_GONE = "Its cause has gone."
REOPENED: dict[str, Any] = {"state": Case.State.OPEN, "closed_at": None, "closed_by": "", "closing_reason": ""}
_CHUNK = 500


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What a case is about. See `Case` for each field."""

    key: str
    cause: str
    title: str
    url: str
    bank_id: int | None = None
    account_id: int | None = None
    amount: int | None = None
    currency: str = ""
    due_at: datetime | None = None
    urgency: int = Case.Urgency.NORMAL
    # When the trouble began, if that was before now.
    since: datetime | None = None

    def columns(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "since"}
        return values | {"title": self.title[:200]}


@dataclass(frozen=True)
class Synced:
    opened: list[Case]
    closed: int


def open_cases(*, kind: str, facts: Iterable[Facts], now: datetime) -> list[Case]:
    """Returns the cases that are new, or that had closed by themselves and are open again.

    An open case takes on changed facts. One that a person closed is left alone.
    """
    chunks = chunked({item.key: item for item in facts}.values(), _CHUNK)
    return [case for chunk in chunks for case in _open(kind, {item.key: item for item in chunk}, now)]


def close_gone(*, kind: str, keys: Iterable[str], now: datetime, reason: str = CAUSE_GONE) -> int:
    """Resolves those of the cases that are open, and returns how many."""
    closed = 0
    for chunk in chunked(keys, _CHUNK):
        with transaction.atomic():
            still_open = Case.objects.filter(kind=kind, key__in=chunk, state=Case.State.OPEN)
            ids = list(still_open.select_for_update().order_by("pk").values_list("pk", flat=True))
            closed += Case.objects.filter(pk__in=ids).update(
                state=Case.State.RESOLVED, closed_at=now, closing_reason=reason
            )
            _note(ids, CaseEvent.Action.RESOLVED, reason, now)
    return closed


def sync(
    *, kind: str, facts: Iterable[Facts], now: datetime, within: Q | None = None, reason: str = CAUSE_GONE
) -> Synced:
    """For a kind that is derived from data: `facts` are all that is wrong now, so any other open case closes.

    Where only a part was examined, such as one account, `within` says which cases that covers.
    """
    wrong = {item.key: item for item in facts}
    open_keys = Case.objects.filter(within or Q(), kind=kind, state=Case.State.OPEN).values_list("key", flat=True)
    closed = close_gone(kind=kind, keys=set(open_keys) - wrong.keys(), now=now, reason=reason)
    return Synced(open_cases(kind=kind, facts=wrong.values(), now=now), closed)


@transaction.atomic
def _open(kind: str, facts: dict[str, Facts], now: datetime) -> list[Case]:
    known = {case.key: case for case in Case.objects.filter(kind=kind, key__in=facts)}
    new = [item for key, item in facts.items() if key not in known]
    rows = (Case(kind=kind, opened_at=item.since or now, **item.columns()) for item in new)
    Case.objects.bulk_create(rows, ignore_conflicts=True)
    opened = [item.key for item in new]
    for key, case in sorted(known.items(), key=lambda pair: pair[1].pk):
        if case.closed_by:
            continue
        changes = {name: value for name, value in facts[key].columns().items() if getattr(case, name) != value}
        # A person may have closed it since it was read.
        unchanged = Case.objects.filter(pk=case.pk, state=case.state, closed_by="")
        if case.is_open:
            if changes:
                unchanged.update(**changes)
        elif unchanged.update(**changes, **REOPENED):
            _note([case.pk], CaseEvent.Action.REOPENED, "Its cause has come back.", now)
            opened.append(key)
    return list(Case.objects.filter(kind=kind, key__in=opened).order_by("pk"))


def _note(ids: list[int], action: str, text: str, now: datetime) -> None:
    CaseEvent.objects.bulk_create(CaseEvent(case_id=pk, at=now, action=action, text=text) for pk in ids)
